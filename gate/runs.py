"""Served runs, from the moment they are logged to their outcome or their timeout."""

from collections import Counter

from learngate.events.policy import Plan
from learngate.events.submitted import KeySet, OutcomeRecorded, RunServed
from learngate.gate.content import is_intrusive
from learngate.gate.experiment import SILENCE, Counts
from learngate.gate.state import Run, State, Ticket
from learngate.gate.weighing import WhyNot, tallied

_DEFAULT_TIMEOUT: float = Plan.model_fields["outcome_timeout"].default


def serve(draft: State, event: RunServed, key: KeySet, time: int) -> str:
    """Open a run. Returns why it does not count, or ""."""
    if key.role != "app":
        return WhyNot.NOT_AN_APP
    if event.run in draft.runs:
        return WhyNot.REPEATED
    version = draft.versions.get(event.version)
    if version is None:
        return WhyNot.UNKNOWN_VERSION
    timeout, tickets = None, []
    for mode, drawn in (("watch", event.watch), ("trial", event.trial)):
        experiment = draft.experiments.get(drawn) if drawn else None
        if experiment is None or experiment.mode != mode or (arm := experiment.arm_of(version.id)) is None:
            continue
        if served := experiment.serve(arm, event.unit):
            tickets.append(Ticket(experiment.version, mode, sum(experiment.served), arm))
            draft.experiments = draft.experiments.insert(experiment.version, served)
            timeout = experiment.plan.outcome_timeout
            if mode == "trial":
                draft.put(tallied(draft.versions[experiment.version], key, "runs", Counter([""])))
    expires = _expiry(time, timeout or _usual_timeout(draft, version.kind))
    draft.runs = draft.runs.insert(event.run, Run(version.id, event.situation, expires, tuple(tickets)))
    if draft.runs_due is None or expires < draft.runs_due or len(draft.runs) == 1:
        draft.runs_due = expires
    return ""


def answer(draft: State, event: OutcomeRecorded, key: KeySet) -> Run | str:
    """Close a run. Returns it, or why the outcome does not count."""
    if key.role != "app":
        return WhyNot.NOT_AN_APP
    run = draft.runs.get(event.run)
    if run is None:
        return WhyNot.NO_OPEN_RUN
    draft.runs = draft.runs.remove(event.run)
    if run.tickets:
        intrusive = is_intrusive(event.channel, draft.policy.kinds[draft.versions[run.version].kind])
        _observe(draft, run, Counts(1, event.reaction == "accepted", event.error, event.interruptions > 0, intrusive))
    for ticket in run.tickets if key.demo else ():
        if ticket.experiment in draft.candidates:
            draft.put(draft.versions[ticket.experiment]._replace(demo=True))
    return run


def overdue(state: State, time: int) -> list[str]:
    return [id for id, run in state.runs.items() if run.expires <= time]


def time_out(draft: State, time: int) -> None:
    # In any order: an experiment sorts its outcomes by ticket.
    for id in overdue(draft, time):
        _observe(draft, draft.runs[id], SILENCE)
        draft.runs = draft.runs.remove(id)
    draft.runs_due = min((run.expires for run in draft.runs.values()), default=None)


def _observe(draft: State, run: Run, outcome: Counts) -> None:
    for id, mode, place, arm in run.tickets:
        # The mode keeps a trial's straggler out of the watch that follows it.
        if (experiment := draft.experiments.get(id)) and experiment.mode == mode:
            draft.experiments = draft.experiments.insert(id, experiment.observe(place, arm, outcome))


def _usual_timeout(state: State, kind: str) -> float:
    plans = state.policy.plans.values()
    return max([p.outcome_timeout for p in plans if p.design == "live" and p.covers(kind)], default=_DEFAULT_TIMEOUT)


def _expiry(time: int, seconds: float) -> int:
    # Rounded up to a sixtieth of the timeout, so that a steady stream of silent runs takes few commits to expire.
    timeout = int(seconds * 1000)
    grain = max(100, timeout // 60)
    return -(-(time + timeout) // grain) * grain
