"""The `suite` and `fix` designs: registered cases under both versions, judged once when all are in."""

from collections.abc import Iterator
from itertools import islice
from math import fsum

from learngate.events.decided import Check, Reason, Rule
from learngate.events.errors import some
from learngate.events.policy import Plan
from learngate.events.submitted import Arm, Result
from learngate.gate.state import Candidate, Cell, Score, State, Version
from learngate.gate.statistics import cases_needed, mean, z

ARMS: tuple[Arm, Arm] = ("parent", "candidate")

Pair = tuple[Cell, Cell]


def passes(value: float | None, mark: str | None, plan: Plan) -> bool:
    if value is None or mark in ("error", "skipped"):
        return False
    return value >= plan.pass_score if plan.better == "higher" else value <= plan.pass_score


def missing(candidate: Candidate, cases: list[str], arm: Arm) -> Iterator[str]:
    return (case for case in cases if (candidate.cells.get((arm, case)) or Cell()).closed is None)


def failed_smoke(candidate: Candidate, plan: Plan) -> Check | None:
    cells = ((case, candidate.cells.get(("candidate", case)) or Cell()) for case in plan.smoke)
    if failing := [case for case, cell in cells if not _is_green(cell, plan)]:
        return Check.failed(Rule.STABILITY, Reason.STABILITY, f"every smoke case must pass; not so {some(failing)}")
    return None


def failed_smoke_in_service(state: State, version: Version, results: list[Result]) -> list[str]:
    """The smoke cases, of any plan for its kind, that these results show an active version to fail."""
    own = state.plan_of(version)
    failing = set()
    for plan in state.policy.plans.values():
        if plan.covers(version.kind):
            # Its own plan alone reads the cases that it registers. Else sending again the very results
            # that promoted it could undo that, under another plan's metric.
            smoke = set(plan.smoke) - (own.registered if own and own is not plan else set())
            ran = (result for result in results if result.case in smoke and result.mark != "skipped")
            failing |= {result.case for result in ran if not passes(result.score, result.mark, plan)}
    return sorted(failing)


def suite_checks(version: Version, candidate: Candidate, plan: Plan) -> list[Check]:
    smoke = failed_smoke(candidate, plan)
    if candidate.closed < 2 * len(plan.cases) or version.trial is None:
        waiting = "judged once every case is in"
        return [
            _incomplete(candidate, plan),
            Check.pending(Rule.IMPROVES, waiting),
            smoke or Check.pending(Rule.STABILITY, waiting),
            Check.pending(Rule.INTERRUPTIONS, waiting),
        ]
    pairs = {case: (candidate.cells["parent", case], candidate.cells["candidate", case]) for case in sorted(plan.cases)}
    gains = gains_of(list(pairs.values()), plan)
    return [
        Check.passed(Rule.EVIDENCE, f"all {len(pairs)} cases are in, in both arms"),
        _fixes(version, pairs, plan) if plan.design == "fix" else _improves(gains, version.trial.critical, plan),
        smoke or _is_stable([_error_rate(new) - _error_rate(old) for old, new in pairs.values()], plan),
        _interruptions_pay(list(pairs.values()), gains, plan),
    ]


def _incomplete(candidate: Candidate, plan: Plan) -> Check:
    needed = 2 * len(plan.cases)
    each = f", {plan.repeats} repeats each" if plan.repeats > 1 else ""
    detail = f"{candidate.closed} of {needed} results are in ({len(plan.cases)} cases, both arms{each})"
    for arm in ARMS:
        if names := list(islice(missing(candidate, plan.cases, arm), 6)):
            detail += f"; the {arm} lacks {', '.join(names[:5])}{' and more' if names[5:] else ''}"
    return Check.pending(Rule.EVIDENCE, detail)


def gains_of(pairs: list[Pair], plan: Plan) -> list[float]:
    """Candidate minus parent, case by case, signed so that more is better."""
    sign = 1.0 if plan.better == "higher" else -1.0
    scores = (score for pair in pairs for cell in pair for score in cell.scores)
    scored = [sign * score.value for score in scores if score.value is not None and not _is_void(score)]
    # No crash may score above a result that was really reached, whatever the plan calls worst.
    worst = min([*scored, sign * plan.worst]) if plan.worst != "none" else 0.0

    def level(cell: Cell) -> float:
        values = [worst if s.value is None or _is_void(s) else sign * s.value for s in cell.scores]
        # Three times 0.1 averages to a hair more than 0.1, and z would take that hair, on every case, for a gain.
        return values[0] if len(set(values)) == 1 else mean(values)

    gains = []
    for old, new in pairs:
        gain = level(new) - level(old)
        # A case that the parent never ran shows nothing that the candidate does better.
        gains.append(min(gain, 0.0) if any(score.mark == "skipped" for score in old.scores) else gain)
    return gains


def _improves(gains: list[float], critical: float, plan: Plan) -> Check:
    wins, losses = sum(x > 0 for x in gains), sum(x < 0 for x in gains)
    up, down, gain = z(gains), z([-x for x in gains]), mean(gains)
    seen = f"{wins} wins, {losses} losses, mean gain {gain:+.4g}; z = {up:.4f}"
    if down >= plan.harm_z:
        detail = f"{seen}; for a loss, z = {down:.4f}, which must stay below {plan.harm_z:g}"
        return Check.failed(Rule.IMPROVES, Reason.REGRESSED, detail)
    seen += f", needs {critical:.4f}"
    if up < critical:
        needed = cases_needed(gains, critical)
        more = f"; a gain of this size needs about {max(needed, len(gains) + 1):,} cases" if needed else ""
        return Check.failed(Rule.IMPROVES, Reason.INCONCLUSIVE, seen + more)
    if gain < plan.min_gain:
        return Check.failed(Rule.IMPROVES, Reason.INCONCLUSIVE, f"{seen}; the gain must be at least {plan.min_gain:g}")
    return Check.passed(Rule.IMPROVES, seen)


def _fixes(version: Version, pairs: dict[str, Pair], plan: Plan) -> Check:
    broken = [case for case, (old, new) in pairs.items() if _always_passes(old, plan) and not _is_green(new, plan)]
    if broken:
        return Check.failed(Rule.IMPROVES, Reason.REGRESSED, f"no passing case may stop passing; {some(broken)} did")
    for case in version.fixes:
        old, new = pairs[case]
        if any(score.mark == "skipped" or passes(score.value, score.mark, plan) for score in old.scores):
            return Check.failed(Rule.IMPROVES, Reason.INCONCLUSIVE, f"{case} must fail in every repeat on the parent")
        if not _is_green(new, plan) or any(score.mark == "flaky" for score in new.scores):
            detail = f"{case} must pass in every repeat on the candidate, with no skip and no retry"
            return Check.failed(Rule.IMPROVES, Reason.INCONCLUSIVE, detail)
    detail = f"{some(version.fixes)} went from red to green in all {plan.repeats} repeats, and no other case broke"
    return Check.passed(Rule.IMPROVES, detail)


def _is_stable(rises: list[float], plan: Plan) -> Check:
    rise, evidence = mean(rises), z(rises)
    detail = f"errors moved by {rise:+.4f} a case, at most {plan.error_tolerance:g}; z = {evidence:.4f}"
    detail += f", must stay below {plan.harm_z:g}" + (f"; all {len(plan.smoke)} smoke cases pass" if plan.smoke else "")
    if rise > plan.error_tolerance or evidence >= plan.harm_z:
        return Check.failed(Rule.STABILITY, Reason.STABILITY, detail)
    return Check.passed(Rule.STABILITY, detail)


def _interruptions_pay(pairs: list[Pair], gains: list[float], plan: Plan) -> Check:
    reported = [(_interruptions(old), _interruptions(new)) for old, new in pairs]
    if not any(new for _, new in reported):
        return Check.passed(Rule.INTERRUPTIONS, "none were reported")
    rises = [mean(new) - mean(old) if new else 0.0 for old, new in reported]
    if (rise := fsum(rises)) <= 0:
        return Check.passed(Rule.INTERRUPTIONS, f"they did not rise ({rise:+.4g})")
    net = fsum(x - plan.interruption_cost * h for x, h in zip(gains, rises, strict=True))
    detail = f"{rise:.4g} more, at a cost of {plan.interruption_cost:g} each, leave a gain of {net:.4g}; needs above 0"
    if net <= 0:
        return Check.failed(Rule.INTERRUPTIONS, Reason.INTERRUPTIONS, detail)
    return Check.passed(Rule.INTERRUPTIONS, detail)


def _is_void(score: Score) -> bool:
    return score.mark in ("error", "skipped")


def _always_passes(cell: Cell, plan: Plan) -> bool:
    return all(passes(score.value, score.mark, plan) for score in cell.scores)


def _is_green(cell: Cell, plan: Plan) -> bool:
    """A pass that took the place of a crash is a retry, which proves nothing for a candidate."""
    return not cell.crashed and _always_passes(cell, plan)


def _error_rate(cell: Cell) -> float:
    return 1.0 if cell.crashed else mean([score.mark == "error" for score in cell.scores])


def _interruptions(cell: Cell) -> list[float]:
    return [score.interruptions for score in cell.scores if score.interruptions is not None]
