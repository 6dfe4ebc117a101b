"""Which evidence counts. Its strength comes from the key that signed it, never from its label."""

from collections import Counter
from enum import StrEnum

from learngate.events.policy import Plan
from learngate.events.submitted import EvidenceRecorded, KeySet, Result
from learngate.gate.state import Candidate, Cell, Moment, Score, State, Tally, Version


class WhyNot(StrEnum):
    """Why a piece of evidence is kept but not counted."""

    OPINION = "an opinion counts for nothing"
    TRACE = "a trace is rationale only"
    NOT_A_VERIFIER = "not signed by a verifier"
    LATE = "came after the verdict"
    UNREGISTERED = "not a case of the plan"
    REPEATED = "repeats an earlier result"
    DISAGREES = "disagrees with the first result, which counts"
    EXTRA = "a repeat beyond the plan's"
    NO_INTERRUPTIONS = "lacks interruptions"
    NO_SCORE = "has no score, and the metric has no worst value"
    NO_OPEN_RUN = "its run is unknown, timed out or has an outcome"
    UNKNOWN_VERSION = "its version is unknown"
    NOT_AN_APP = "not signed by an app"


def strength(event: EvidenceRecorded, key: KeySet) -> str:
    if event.form == "trace":
        return "medium"
    return "strong" if event.form == "results" and key.role == "verifier" else "weak"


def weigh(draft: State, event: EvidenceRecorded, key: KeySet, moment: Moment) -> list[str]:
    """Take in what counts. Returns, for each result or for the one note, why it does not, or ""."""
    version, candidate = draft.versions[event.version], draft.candidates.get(event.version)
    plan, results = draft.plan_of(version), event.results or []
    if event.form != "results":
        reasons: list[str] = [WhyNot.OPINION if event.form == "opinion" else WhyNot.TRACE]
    elif key.role != "verifier":
        reasons = [WhyNot.NOT_A_VERIFIER] * len(results)
    elif candidate is None or plan is None:
        reasons = [WhyNot.LATE] * len(results)
    else:
        required = draft.policy.needs_interruptions(version.kind, plan)
        candidate, reasons = _count(candidate, event, plan, required, moment.seq)
        draft.put_candidate(version.id, candidate)
    draft.put(tallied(version, key, event.form, Counter(reasons)))
    return reasons


def tallied(version: Version, key: KeySet, form: str, amounts: Counter[str]) -> Version:
    totals = {tally[:3]: tally.amount for tally in version.evidence}
    for why_not, amount in amounts.items():
        group = (key.key, form, str(why_not))
        totals[group] = totals.get(group, 0) + amount
    evidence = tuple(Tally(*group, amount) for group, amount in totals.items())
    return version._replace(evidence=evidence, demo=version.demo or (key.demo and "" in amounts))


def _count(
    candidate: Candidate, event: EvidenceRecorded, plan: Plan, required: bool, seq: int
) -> tuple[Candidate, list[str]]:
    cells, closed, reasons = candidate.cells, candidate.closed, []
    arm, repeat = event.arm or "candidate", event.repeat or 1
    for result in event.results or []:
        cell = cells.get((arm, result.case)) or Cell()
        score = Score(repeat, result.score, result.mark, result.interruptions)
        if result.case not in plan.registered or (plan.design == "live" and arm == "parent"):
            why_not: str = WhyNot.UNREGISTERED
        else:
            why_not = _why_not(cell, score, plan, seq) or _incomplete(result, plan, required)
        if why_not == WhyNot.NO_SCORE and result.mark == "error":
            cells = cells.insert((arm, result.case), cell._replace(crashed=True))
        elif not why_not:
            scores = (*cell.scores, score)
            closes = cell.closed is None and len(scores) == plan.repeats
            cells = cells.insert((arm, result.case), Cell(scores, seq if closes else cell.closed, cell.crashed))
            closed += closes
        reasons.append(why_not)
    return candidate._replace(cells=cells, closed=closed), reasons


def _why_not(cell: Cell, score: Score, plan: Plan, seq: int) -> str:
    for first in cell.scores:
        if first.repeat == score.repeat:
            return WhyNot.REPEATED if first == score else WhyNot.DISAGREES
    # Further repeats count only if they come with the last one needed, so nobody can look first and then add more.
    return WhyNot.EXTRA if score.repeat > plan.repeats and cell.closed != seq else ""


def _incomplete(result: Result, plan: Plan, required: bool) -> str:
    if result.mark in ("error", "skipped"):
        # A live plan's cases are only smoke, where a crash needs no score to be a failure.
        return WhyNot.NO_SCORE if plan.worst == "none" and plan.design != "live" else ""
    return WhyNot.NO_INTERRUPTIONS if required and result.interruptions is None else ""
