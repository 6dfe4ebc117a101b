"""The `live` design: what an experiment's evidence means for a candidate, and for a version under watch."""

from learngate.events.decided import Check, Reason, Rule
from learngate.events.errors import some
from learngate.events.policy import Plan
from learngate.gate.experiment import CANDIDATE, PARENT, Experiment
from learngate.gate.state import Candidate
from learngate.gate.suite import failed_smoke, missing


def awaits_smoke(candidate: Candidate, plan: Plan) -> list[str]:
    return list(missing(candidate, plan.smoke, "candidate"))


def unserved_checks(candidate: Candidate, plan: Plan, waits_for: str) -> list[Check]:
    """Before any exposure."""
    if lacking := awaits_smoke(candidate, plan):
        stability = Check.pending(Rule.STABILITY, f"its smoke cases must pass first; it lacks {some(lacking)}")
    else:
        stability = Check.pending(Rule.STABILITY, "judged on live runs")
    return [
        Check.pending(Rule.EVIDENCE, f"not served yet: it waits for {waits_for}"),
        Check.pending(Rule.IMPROVES, "judged on live runs"),
        failed_smoke(candidate, plan) or stability,
    ]


def trial_checks(trial: Experiment) -> list[Check]:
    plan = trial.plan
    progress = f"{trial.bets.steps} steps of at least {plan.min_steps}, in {trial.runs} runs of at most {plan.max_runs}"
    if waiting := sum(trial.served) - trial.runs:
        progress += f"; {waiting} later runs wait for an outcome or a timeout" if not trial.ended else ""
    evidence = Check.passed(Rule.EVIDENCE, progress) if trial.ended else Check.pending(Rule.EVIDENCE, progress)
    return [evidence, _improves(trial), _is_stable(trial), _interruptions_pay(trial), _voice_is_rare(trial)]


def rates(experiment: Experiment) -> str:
    parent, candidate = experiment.totals[PARENT], experiment.totals[CANDIDATE]
    return f"accepted {candidate.accepted} of {candidate.runs}, against the parent's {parent.accepted} of {parent.runs}"


def watch_evidence(watch: Experiment) -> str:
    bets = watch.bets
    return f"{rates(watch)}; evidence of a loss E = {bets.loss.e:.4g} reached {watch.critical:g} in {bets.steps} steps"


def _improves(trial: Experiment) -> Check:
    bets = trial.bets
    if trial.regressed:
        detail = f"{rates(trial)}; evidence of a loss E = {bets.loss.e:.4g} reached {trial.plan.harm_odds:g}"
        return Check.failed(Rule.IMPROVES, Reason.REGRESSED, detail)
    detail = f"{rates(trial)}; E = {bets.gain.e:.4g}, at best {bets.best_gain:.4g}, needs {trial.critical:.4g}"
    if trial.improves:
        return Check.passed(Rule.IMPROVES, detail)
    if trial.ended and not _stopped_by_harm(trial):
        return Check.failed(Rule.IMPROVES, Reason.INCONCLUSIVE, detail)
    return Check.pending(Rule.IMPROVES, detail)


def _is_stable(trial: Experiment) -> Check:
    detail = f"errors moved by {trial.error_rise:+.4f} a run, at most {trial.plan.error_tolerance:g}"
    detail += f"; evidence of more errors E = {trial.bets.crashes.e:.4g}, must stay below {trial.plan.harm_odds:g}"
    return _guardrail(trial, Rule.STABILITY, Reason.STABILITY, trial.crashes, trial.is_stable, detail)


def _interruptions_pay(trial: Experiment) -> Check:
    bets, plan = trial.bets, trial.plan
    detail = f"the share of runs that interrupt moved by {bets.interruptions / max(1, bets.steps):+.4f}"
    if bets.interruptions > 0:
        detail += f"; evidence that it pays E = {bets.best_payoff:.4g}, needs {plan.payoff_odds:g}"
        detail += f"; that it does not, E = {bets.nuisance.e:.4g}, must stay below {plan.harm_odds:g}"
    return _guardrail(trial, Rule.INTERRUPTIONS, Reason.INTERRUPTIONS, trial.annoys, trial.pays_off, detail)


def _voice_is_rare(trial: Experiment) -> Check:
    arm, most = trial.totals[CANDIDATE], trial.plan.max_intrusive_share
    detail = f"{arm.intrusive} of its {arm.runs} runs used an intrusive channel; at most {most:.0%} may"
    if not trial.ended:
        return Check.pending(Rule.VOICE_SHARE, detail)
    if arm.intrusive > most * arm.runs:
        return Check.failed(Rule.VOICE_SHARE, Reason.VOICE_DEFAULT, detail)
    return Check.passed(Rule.VOICE_SHARE, detail)


def _guardrail(trial: Experiment, rule: Rule, reason: Reason, harmful: bool, holds: bool, detail: str) -> Check:
    held_it_back = trial.ended and trial.improves and not holds and not _stopped_by_harm(trial)
    if harmful or held_it_back:
        return Check.failed(rule, reason, detail)
    return Check.passed(rule, detail) if trial.ended and holds else Check.pending(rule, detail)


def _stopped_by_harm(trial: Experiment) -> bool:
    return trial.regressed or trial.crashes or trial.annoys
