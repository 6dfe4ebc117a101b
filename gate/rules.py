"""Every check on a candidate, as things stand. One failure rejects it; it is promoted when all pass."""

from learngate.events.decided import Check, Reason, Rule
from learngate.events.errors import some
from learngate.events.policy import Plan
from learngate.gate import live
from learngate.gate.state import Candidate, State, Version
from learngate.gate.suite import suite_checks


def checks_of(state: State, id: str) -> list[Check]:
    version, candidate = state.versions[id], state.candidates[id]
    plan, planned = state.plan_of(version), has_plan(state, version, candidate)
    checks = [has_parent(state, version), planned, holds_nothing_private(version), *candidate.content_checks]
    if plan is None or planned.state == "fail" or (version.trial is None and any_failed(checks)):
        return checks
    approval = is_approved(state, version, candidate, plan)
    if plan.design != "live":
        checks += suite_checks(version, candidate, plan)
    elif trial := state.experiments.get(id):
        checks += live.trial_checks(trial)
    else:
        checks += live.unserved_checks(candidate, plan, blocks_exposure(state, id) or "its turn")
    return [*checks, approval, *_holds(state, version, candidate)]


def any_failed(checks: list[Check]) -> bool:
    return any(check.state == "fail" for check in checks)


def has_parent(state: State, version: Version) -> Check:
    active = state.slot(version.kind).active
    if active is None:
        return Check.failed(Rule.PARENT, Reason.NO_PARENT, f"{version.kind} has no baseline; an operator seeds one")
    if version.parent == active:
        return Check.passed(Rule.PARENT, f"its parent is the active version, {active}")
    parent = state.versions.get(version.parent or "")
    once_active = parent and parent.kind == version.kind and parent.activations
    reason = Reason.SUPERSEDED if once_active else Reason.NO_PARENT
    return Check.failed(Rule.PARENT, reason, f"its parent must be the active version, {active}")


def has_plan(state: State, version: Version, candidate: Candidate) -> Check:
    if candidate.outdated:
        return Check.failed(Rule.PLAN, Reason.SUPERSEDED, f"the policy for {version.plan} or {version.kind} changed")
    if (plan := state.plan_of(version)) is None:
        fitting = sorted(name for name, plan in state.policy.plans.items() if plan.covers(version.kind))
        choices = some(fitting) if fitting else "an operator must add one"
        return Check.failed(Rule.PLAN, Reason.NO_PLAN, f"it must name a plan that covers {version.kind}: {choices}")
    if (plan.design == "fix") != bool(version.fixes):
        detail = "under a fix plan, and only there, a proposal names the cases that it fixes"
        return Check.failed(Rule.PLAN, Reason.NO_PLAN, detail)
    if strays := [case for case in version.fixes if case not in plan.registered]:
        return Check.failed(Rule.PLAN, Reason.NO_PLAN, f"plan {version.plan} does not register {some(strays)}")
    return Check.passed(Rule.PLAN, f"{version.plan}, a {plan.design} plan")


def holds_nothing_private(version: Version) -> Check:
    if version.withheld:
        return Check.failed(Rule.PRIVACY, Reason.PRIVACY, f"the screen found {version.withheld}; that text is not kept")
    return Check.passed(Rule.PRIVACY, "the screen found nothing")


def is_approved(state: State, version: Version, candidate: Candidate, plan: Plan) -> Check:
    if candidate.vetoed_by:
        return Check.failed(Rule.APPROVAL, Reason.VETOED, f"vetoed by {candidate.vetoed_by}")
    grounds = list(candidate.approvals)
    if state.policy.kinds[version.kind].approval:
        grounds.append(f"every change to {version.kind} does")
    if (version.kind, version.fingerprint) in state.undone:
        grounds.append("this content was rolled back before")
    if plan.judge:
        grounds.append("a model judges its plan")
    if not grounds:
        return Check.passed(Rule.APPROVAL, "not needed")
    if candidate.approved_by:
        return Check.passed(Rule.APPROVAL, f"approved by {candidate.approved_by}; needed as {', '.join(grounds)}")
    return Check.pending(Rule.APPROVAL, f"it needs a reviewer's approval: {', '.join(grounds)}")


def blocks_exposure(state: State, id: str) -> str | None:
    """What a live candidate whose checks on sight have passed still waits for before anyone is served it."""
    version, candidate = state.versions[id], state.candidates[id]
    plan = state.policy.plans[version.plan or ""]
    if live.awaits_smoke(candidate, plan):
        return "its smoke cases"
    if is_approved(state, version, candidate, plan).state != "pass":
        return "approval"
    if state.policy.frozen:
        return "the pod to thaw"
    serving = state.slot(version.kind).serving
    return f"the trial of {serving} to end" if serving else None


def at_deadline(state: State, id: str) -> list[Check]:
    """The checks of a candidate whose time is up: what it still waits for has failed."""
    version = state.versions[id]
    # A live candidate that only lacked approval never had the chance to gather evidence.
    excused = version.design == "live" and version.trial is None and blocks_exposure(state, id) == "approval"
    reasons = {Rule.APPROVAL: Reason.APPROVAL_MISSING} | ({} if excused else {Rule.EVIDENCE: Reason.EVIDENCE_MISSING})
    return [
        Check.failed(check.rule, reasons[check.rule], f"the deadline passed; {check.detail}")
        if check.state == "pending" and check.rule in reasons
        else check
        for check in checks_of(state, id)
    ]


def _holds(state: State, version: Version, candidate: Candidate) -> list[Check]:
    if candidate.withdrawn or not version.readable:
        how = "its proposer withdrew it" if candidate.withdrawn else "its text was erased"
        return [Check.failed(Rule.STANDING, Reason.WITHDRAWN, how)]
    return [Check.pending(Rule.UNFROZEN, "the pod is frozen, which holds every promotion")] * state.policy.frozen
