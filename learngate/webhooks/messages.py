"""Which messages a commit, a near deadline or a halt causes.

They are made of names, ids and codes. A summary, a note or a check's facts may quote a prompt, so none is used.
"""

from collections.abc import Iterator
from typing import Any, Literal

from learngate.events.checkpoint import Checkpoint
from learngate.events.commit import Entry, as_iso
from learngate.events.decided import VersionPromoted, VersionRejected, VersionRolledBack
from learngate.events.fields import Record
from learngate.events.submitted import EngineSet, KeySet, PolicySet, RollbackRequested
from learngate.gate.rules import is_approved
from learngate.gate.state import State

Type = Literal[
    "version.awaiting_approval",
    "version.deadline_near",
    "version.promoted",
    "version.rejected",
    "version.rolled_back",
    "policy.changed",
    "key.changed",
    "pod.halted",
]

_MOST_WARNING_MILLISECONDS = 86_400_000


class Message(Record):
    """One thing to tell. `key` is the same whenever this message is made again.

    `texts` has the source and the digest of a rollback's reason, and then of the two contents that it may not quote.
    They are read only when it is sent, so that an erasure reaches a message that is waiting.
    """

    key: str
    type: Type
    time: int
    data: dict[str, Any]
    checkpoint: Checkpoint
    texts: tuple[tuple[str, str], ...] = ()


def of_commit(before: State, entry: Entry, after: State) -> list[Message]:
    found = [*_settings(entry, after), *_verdicts(entry, after), *_approvals(before, after)]
    return [
        Message(
            key=f"{entry.hash} {nth}",
            type=type,
            time=after.time,
            data=data,
            checkpoint=Checkpoint.of(entry),
            texts=texts,
        )
        for nth, (type, data, texts) in enumerate(found)
    ]


def warning_times(state: State) -> dict[str, float]:
    """By candidate, when it is close to its deadline: in the last quarter of its time, and within a day of the end."""
    deadlines = {id: each.deadline for id, each in state.candidates.items() if each.paused is None}
    return {
        id: deadline - min((deadline - state.versions[id].time) / 4, _MOST_WARNING_MILLISECONDS)
        for id, deadline in sorted(deadlines.items())
    }


def deadline_warning(state: State, id: str, checkpoint: Checkpoint, now: int) -> Message:
    data = _about_candidate(state, id) | {"awaits_approval": _awaits_approval(state, id)}
    return Message(key=f"deadline {id}", type="version.deadline_near", time=now, data=data, checkpoint=checkpoint)


def halt_notice(why: str, key: str, checkpoint: Checkpoint, now: int) -> Message:
    return Message(key=f"halted {key}", type="pod.halted", time=now, data={"why": why[:1000]}, checkpoint=checkpoint)


_Found = Iterator[tuple[Type, dict[str, Any], tuple[tuple[str, str], ...]]]


def _settings(entry: Entry, after: State) -> _Found:
    if entry.commit.source is None or not entry.events:
        return
    by = {"by": after.keys[entry.commit.source.author].name}
    if any(isinstance(event, PolicySet | EngineSet) for event in entry.events):
        yield "policy.changed", by | {"engine": after.engine, "frozen": after.policy.frozen}, ()
    for event in entry.events:
        if isinstance(event, KeySet):
            yield "key.changed", by | event.model_dump(include={"name", "key", "role", "revoked"}), ()


def _verdicts(entry: Entry, after: State) -> _Found:
    for decision in entry.commit.decisions:
        if isinstance(decision, VersionPromoted):
            provenance = after.versions[decision.version].provenance
            yield "version.promoted", _about(after, decision.version) | {"provenance": provenance}, ()
        elif isinstance(decision, VersionRejected):
            reasons = [str(reason) for reason in decision.reasons]
            yield "version.rejected", _about(after, decision.version) | {"reasons": reasons}, ()
        elif isinstance(decision, VersionRolledBack):
            rollback = after.versions[decision.version].rollback
            data = {"to": decision.to, "cause": decision.cause, "by": rollback and rollback.by, "reason": None}
            yield "version.rolled_back", _about(after, decision.version) | data, _reason(entry, after, decision)


def _reason(entry: Entry, after: State, decision: VersionRolledBack) -> tuple[tuple[str, str], ...]:
    versions = (after.versions[decision.version], after.versions[decision.to])
    for event in entry.events:
        if isinstance(event, RollbackRequested) and event.version == decision.version and entry.commit.source:
            return (entry.commit.source.digest, event.reason), *((each.source, each.content) for each in versions)
    return ()


def _approvals(before: State, after: State) -> _Found:
    if any(getattr(before, part) is not getattr(after, part) for part in ("candidates", "policy", "undone")):
        new = [id for id in after.candidates if _awaits_approval(after, id) and not _awaits_approval(before, id)]
        for id in sorted(new, key=lambda id: after.versions[id].number):
            yield "version.awaiting_approval", _about_candidate(after, id), ()


def _awaits_approval(state: State, id: str) -> bool:
    candidate = state.candidates.get(id)
    return candidate is not None and is_approved(state, state.versions[id], candidate).state == "pending"


def _about(state: State, id: str) -> dict[str, Any]:
    version = state.versions[id]
    return {"kind": version.kind, "version": id, "author": state.keys[version.author].name}


def _about_candidate(state: State, id: str) -> dict[str, Any]:
    candidate = state.candidates[id]
    return _about(state, id) | {"deadline": as_iso(candidate.deadline) if candidate.paused is None else None}
