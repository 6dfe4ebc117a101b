"""What a person is shown of one version: how it differs from its parent, and what it waits for."""

import difflib
import json
from collections.abc import Sequence
from typing import Any

from learngate.gate.jsondiff import reorders
from learngate.gate.textdiff import Piece, normalise, word_diff
from learngate.presentation.live import evidence_notes, evidence_rows
from learngate.presentation.locks import locked_parts
from learngate.presentation.metrics import interval_notes, metric_rows
from learngate.presentation.parts import Part, changed_pairs
from learngate.presentation.paths import MOST_PATHS, changed_paths
from learngate.presentation.times import with_iso_times
from learngate.presentation.verdicts import race_progress

_MOST_EDITS = 400
_MOST_LINES = 1_000
_WAITED_FOR = ("evidence", "required", "approval", "unfrozen")
_DECISIONS = ("approve", "veto", "withdraw", "rollback", "erase")


def explained(
    version: dict[str, Any],
    parent_content: Any,
    trail: list[dict[str, Any]],
    steps: Sequence[dict[str, Any]] = (),
    locked_paths: Sequence[str] = (),
) -> dict[str, Any]:
    """A version's fields, with those of its `difference` from its parent, and the `trail` of what keys said.

    `steps` is the series that it ends, first step first. The fields named `step_…` hold its difference from the step
    that it extends.
    """
    content, format = version["content"], version.get("format")
    last_step = difference(steps[-2]["content"] if steps[1:] else None, content, format)
    return version | {
        **difference(parent_content, content, format),
        **{f"step_{name}": value for name, value in last_step.items()},
        "steps": [{name: step[name] for name in ("id", "summary", "status", "reasons")} for step in steps],
        # Engine 1 has no locks, so there a mark is only text.
        "locked": locked_parts(content, format, locked_paths) if "engine" in version else [],
        "metrics": metric_rows(version),
        "metric_notes": interval_notes(version),
        "race": race_progress(version),
        "live_evidence": evidence_rows(version),
        "live_notes": evidence_notes(version),
        "trail": [item | {"is_decision": item["form"] in _DECISIONS} for item in with_iso_times(trail)],
        "waits_for": waits_for(version),
    }


def difference(old: Any, new: Any, format: str | None) -> dict[str, Any]:
    """How two contents of one format differ. Every field is empty if either is None.

    `parts` has a diff for each file or message that differs, and `diff` is that of the whole, which a folder lacks.
    `paths` names the first places that changed in a JSON content, and `more_paths` is whether there are others.
    `reordered` has the dotted path of each JSON object whose keys changed places, and "" for the document itself.
    """
    is_folder = format == "files"
    parts = [_part(*pair, is_folder) for pair in changed_pairs(old, new, format)]
    paths = [] if is_folder else changed_paths(old, new, is_chat=bool(parts))
    return {
        "diff": [] if is_folder else _pieces(old, new),
        "parts": parts,
        "paths": paths[:MOST_PATHS],
        "more_paths": len(paths) > MOST_PATHS,
        "reordered": [] if is_folder else sorted({".".join(path) for path in reorders(old, new)}),
    }


def _pieces(*contents: Any) -> list[dict[str, Any]]:
    return [] if None in contents else [piece._asdict() for piece in diff(*map(as_text, contents))]


def _part(old: Part | None, new: Part | None, is_file: bool) -> dict[str, Any]:
    """How one file or message changed. `was` is its earlier name, if that differs."""
    if old and new:
        was = old.name if old.name != new.name else None
        if was and is_file:
            return {"name": new.name, "change": "moved", "was": was, "diff": []}
        return {"name": new.name, "change": "changed", "was": was, "diff": _pieces(old.text, new.text)}
    (part,), side = filter(None, (old, new)), "added" if new else "removed"
    pieces = [{"side": side, "text": text}] if (text := normalise(part.text)) else []
    return {"name": part.name, "change": side, "was": None, "diff": pieces}


def part_change(part: dict[str, Any]) -> str:
    """What happened to a file or message, in a few words."""
    if part["was"]:
        return f"{part['change']} from {part['was']}"
    if any(piece["side"] != "same" for piece in part["diff"]):
        return str(part["change"])
    return "changed, in line endings only" if part["change"] == "changed" else f"{part['change']}, empty"


def reorder_notes(story: dict[str, Any]) -> list[str]:
    """A sentence for each reordered object, since a diff of moved lines is easily taken for no change."""
    return [f"The keys {f'of {path}' if path else 'at the top'} are in another order." for path in story["reordered"]]


def waits_for(version: dict[str, Any]) -> list[str]:
    """What a candidate still needs before it can be promoted."""
    pending = [check for check in version["checks"] if check["state"] == "pending" and check["rule"] in _WAITED_FOR]
    return [check["detail"] for check in pending] if version["status"] == "candidate" else []


def mean_rewards(experiment: dict[str, Any]) -> dict[str, float]:
    """Each arm's mean reward in a live trial or a watch. Empty if the rewards only repeat what was accepted."""
    rewards = experiment.get("rewards", {})
    if all(total == experiment[arm]["accepted"] for arm, total in rewards.items()):
        return {}
    return {arm: total / max(1, experiment[arm]["runs"]) for arm, total in rewards.items()}


def as_text(content: Any) -> str:
    return normalise(content) if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False)


def diff(old: str, new: str) -> list[Piece]:
    """The difference by words, or where the change is too wide for that, by lines."""
    if (pieces := word_diff(old, new, _MOST_EDITS)) is not None:
        return pieces
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    if max(len(before), len(after)) > _MOST_LINES:
        return [Piece("removed", old + "\n"), Piece("added", new)]
    pieces = []
    for tag, i, j, k, m in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            pieces.append(Piece("same", "".join(before[i:j])))
        else:
            pieces += [Piece("removed", "".join(before[i:j])), Piece("added", "".join(after[k:m]))]
    return [piece for piece in pieces if piece.text]


def abridge(text: str, *, first: bool, last: bool, lines: int = 2, characters: int = 200) -> str:
    """An unchanged stretch of a diff, cut down to what stands next to a change."""
    head = "" if first else "".join(text[:characters].splitlines(keepends=True)[: lines + 1])
    tail = "" if last else "".join(text[-characters:].splitlines(keepends=True)[-lines - 1 :])
    if len(head) + len(tail) + 20 >= len(text):
        return text
    return head + "…" + ("\n" if tail and (not head or head.endswith("\n")) else "") + tail
