"""Every check on a candidate, as things stand. One failure rejects it; it is promoted when all pass."""

from learngate.events.decided import Check, Reason, Rule, sample
from learngate.events.policy import SCORE, Plan
from learngate.gate import live
from learngate.gate.exams import case_checks, required_checks
from learngate.gate.series import steps_of
from learngate.gate.state import Candidate, State, Version


def checks_of(state: State, id: str) -> list[Check]:
    version, candidate = state.versions[id], state.candidates[id]
    planned = has_plan(state, version, candidate)
    checks = [has_parent(state, version), planned, holds_nothing_private(version), *candidate.content_checks]
    checks += [candidate.series_check] if candidate.series_check else []
    if planned.state == "fail" or (version.trial is None and any_failed(checks)):
        return checks
    if version.manual:
        return [*checks, is_approved(state, version, candidate), *_holds(state, version, candidate)]
    if version.design != "live":
        checks += case_checks(version, candidate.exams[0])
    elif trial := state.experiments.get(id):
        checks += live.trial_checks(trial)
    else:
        checks += live.unserved_checks(candidate.exams[0], blocks_exposure(state, id) or "turn")
    checks += required_checks(version, candidate.exams[1:])
    return [*checks, is_approved(state, version, candidate), *_holds(state, version, candidate)]


def any_failed(checks: list[Check]) -> bool:
    return any(check.state == "fail" for check in checks)


def has_parent(state: State, version: Version) -> Check:
    active = state.slot(version.kind).active
    if active is None:
        return Check.failed(Rule.PARENT, Reason.NO_PARENT, "no_baseline", kind=version.kind)
    if version.parent == active:
        return Check.passed(Rule.PARENT, "parent_active", active=active)
    parent = state.versions.get(version.parent or "")
    once_active = parent and parent.kind == version.kind and parent.activations
    reason = Reason.SUPERSEDED if once_active else Reason.NO_PARENT
    return Check.failed(Rule.PARENT, reason, "parent_not_active", active=active)


def has_plan(state: State, version: Version, candidate: Candidate) -> Check:
    if candidate.outdated:
        return Check.failed(Rule.PLAN, Reason.SUPERSEDED, "policy_changed", plan=version.plan, kind=version.kind)
    if version.manual:
        return Check.passed(Rule.PLAN, "manual")
    if (plan := state.plan_of(version)) is None:
        fitting = sorted(name for name, plan in state.policy.plans.items() if plan.covers(version.kind))
        return Check.failed(Rule.PLAN, Reason.NO_PLAN, "no_plan", kind=version.kind, names=sample(fitting))
    if (plan.design == "fix") != bool(version.fixes):
        return Check.failed(Rule.PLAN, Reason.NO_PLAN, "fixes_misplaced")
    if strays := [case for case in version.fixes if case not in plan.registered]:
        return Check.failed(Rule.PLAN, Reason.NO_PLAN, "fixes_unregistered", plan=version.plan, names=sample(strays))
    if version.target != SCORE and (version.target not in plan.metrics or plan.margin is None):
        code = "no_margin" if version.target in plan.metrics else "unknown_target"
        return Check.failed(Rule.PLAN, Reason.NO_PLAN, code, plan=version.plan, names=sample(sorted(plan.metrics)))
    return Check.passed(Rule.PLAN, "plan", plan=version.plan, design=plan.design)


def holds_nothing_private(version: Version) -> Check:
    if version.withheld:
        return Check.failed(Rule.PRIVACY, Reason.PRIVACY, "withheld", rule=version.withheld)
    return Check.passed(Rule.PRIVACY, "screened")


def is_approved(state: State, version: Version, candidate: Candidate) -> Check:
    if candidate.vetoed_by:
        return Check.failed(Rule.APPROVAL, Reason.VETOED, "vetoed", by=candidate.vetoed_by)
    grounds = list(version.grounds)
    if state.policy.kinds[version.kind].approval:
        grounds.append(f"kind {version.kind}")
    if any((version.kind, mark) in state.undone for mark in _prints(state, version)):
        grounds.append("rolled_back")
    if any(exam.plan.judge for exam in candidate.exams):
        grounds.append("judge")
    if not grounds:
        return Check.passed(Rule.APPROVAL, "approval_not_needed")
    if candidate.approved_by:
        return Check.passed(Rule.APPROVAL, "approved", by=candidate.approved_by, grounds=grounds)
    return Check.pending(Rule.APPROVAL, "approval_needed", grounds=grounds)


def marks(state: State, version: Version) -> list[str]:
    """What a rollback or a veto of this version leaves on record, so that its content needs approval to come back."""
    return _prints(state, version) if version.status == "rolled_back" or Reason.VETOED in version.reasons else []


def _prints(state: State, version: Version) -> list[str]:
    return [mark for step in steps_of(state, version) for mark in (step.fingerprint, step.likeness) if mark]


def outdates(old: Plan | None, new: Plan | None) -> bool:
    """Whether a change to a plan closes its candidates. With cases only added, they finish on those they began with."""
    if old is None or new is None or old == new:
        return old != new
    return not (old.registered <= new.registered and old == Plan.model_construct(**{**dict(new), "cases": old.cases}))


def blocks_exposure(state: State, id: str) -> str | None:
    """What a live candidate whose checks on sight have passed still waits for before anyone is served it."""
    version, candidate = state.versions[id], state.candidates[id]
    if live.awaits_smoke(candidate.exams[0]):
        return "smoke"
    if version.trial is None and any(check.state != "pass" for check in required_checks(version, candidate.exams[1:])):
        return "required"
    if is_approved(state, version, candidate).state != "pass":
        return "approval"
    if state.policy.frozen:
        return "thaw"
    serving = state.slot(version.kind).serving
    return f"trial {serving}" if serving else None


def at_deadline(state: State, id: str) -> list[Check]:
    """The checks of a candidate whose time is up: what it still waits for has failed."""
    version = state.versions[id]
    # A live candidate that only lacked approval never had the chance to gather evidence.
    excused = version.design == "live" and version.trial is None and blocks_exposure(state, id) == "approval"
    reasons = {Rule.APPROVAL: Reason.APPROVAL_MISSING, Rule.REQUIRED: Reason.EVIDENCE_MISSING}
    reasons |= {} if excused else {Rule.EVIDENCE: Reason.EVIDENCE_MISSING}
    return [
        Check(rule=check.rule, state="fail", reason=reasons[check.rule], facts={**(check.facts or {}), "expired": True})
        if check.state == "pending" and check.rule in reasons
        else check
        for check in checks_of(state, id)
    ]


def _holds(state: State, version: Version, candidate: Candidate) -> list[Check]:
    if candidate.revoked:
        return [Check.failed(Rule.STANDING, Reason.WITHDRAWN, "proposer_revoked")]
    if candidate.withdrawn or not version.readable:
        return [Check.failed(Rule.STANDING, Reason.WITHDRAWN, "withdrawn" if candidate.withdrawn else "erased")]
    return [Check.pending(Rule.UNFROZEN, "frozen")] * state.policy.frozen
