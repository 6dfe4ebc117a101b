"""A version's verdict in plain words: what was found, how large it was, and what would help.

It says only what the version's fields hold, so a proposer that is shown no counts reads no size here either.
"""

from typing import Any

from learngate.events.errors import some
from learngate.presentation.checks import worded
from learngate.presentation.effects import Facts, amount, change, effect, facts_of, silence, subject_of
from learngate.presentation.lineage import Story
from learngate.presentation.live import standing
from learngate.presentation.wording import count

Check = dict[str, Any]

WORN_TRIALS = 50

# For the checks whose own sentence is a statistic, or is hidden.
_FAILURES = {
    "stability": "it had more errors than its plan allows",
    "interruptions": "no gain was shown to pay for its extra interruptions",
    "evidence": "its evidence was not complete by the deadline",
}
# These say no more than the state of the rule, which a proposer is shown.
_HIDDEN_FAILURES = {
    "stability": "it failed a smoke case, or had more errors than its plan allows",
    "guard": "a guarded metric or slice got worse",
    "margin": "the score was not proven to be within its margin",
    "required": "it did not pass a required plan",
}
_BESIDE_THE_TARGET = ("guard", "margin", "required")
_WORSE = ("suite_worse", "fix_broke", "live_worse")
_FAILURES_TOLD = 4
_WAITS = {"evidence": "results", "approval": "approval", "unfrozen": "the pod to be unfrozen"}


def verdict(story: Story) -> str:
    """A few sentences on where a version stands. The checks have the statistics behind them."""
    checks = [worded(check) for check in story["checks"]]
    if rollback := story.get("rollback"):
        return f"Rolled back: {_why_undone(worded(rollback))}."
    if story["parent"] is None and story["status"] != "rejected":
        return "A baseline: it had no trial." if story["id"] else "A default: the ledger has not answered."
    if story["provenance"] == "manual" and story["status"] != "rejected":
        made = f"A manual edit by {story['author']}: it {'had' if story['activations'] else 'needs'} no trial."
        return f"{made} {_waiting(story, checks)}" if story["status"] == "candidate" else made
    sentences = [finding(checks, story["reasons"], len(story.get("series", ())))]
    if story["status"] == "candidate":
        # Until a required plan is in, "Better" would be a misleading first word.
        sentences.insert(0 if _with_state(checks, "pending", "required") else 1, _waiting(story, checks))
    elif story["reasons"] == ["inconclusive"] and not _with_state(checks, "fail", "improves"):
        sentences.append("Try a change that loses less, or ask an operator for more cases or a wider margin.")
    elif story["reasons"] == ["inconclusive"]:
        sentences.append(_way_forward(story, facts_of(_named(checks, "improves") or {"facts": {}})))
    return " ".join(filter(None, sentences))


def finding(checks: list[Check], reasons: list[str], steps: int = 1) -> str:
    """What worded checks found of a version that ends a series of so many `steps`. Empty if nothing is known yet."""
    improves = _named(checks, "improves")
    failed = [_failure(check) for check in checks if check["state"] == "fail" and check is not improves]
    failures = "; ".join(failed[:_FAILURES_TOLD])
    if rest := failed[_FAILURES_TOLD:]:
        failures += f"; {count(len(rest), 'more check')} failed"
    if improves is None or improves["state"] == "pending":
        return failures and f"Rejected: {failures}."
    # The reason `regressed` may come from one of these, and not from the target.
    beside = _with_state(checks, "fail", *_BESIDE_THE_TARGET)
    is_worse = facts_of(improves).get("code") in _WORSE if beside else "regressed" in reasons
    word = "Better" if improves["state"] == "pass" else "Worse" if is_worse else "Not proven"
    seen = _seen(improves, word, steps) + "".join(map(_as_good, _with_state(checks, "pass", "margin")))
    caution = _caution(facts_of(improves), facts_of(_named(checks, "evidence") or {"facts": {}}), word)
    if failures and word == "Better":
        return f"Rejected: {failures}. Otherwise it did better: {seen}.{caution}"
    if beside:
        return f"Rejected: {failures}. On its target it was {word.lower()}: {seen}.{caution}"
    return f"{word}: {seen}.{caution}" + (failures and f" Also, {failures}.")


def trial_notes(story: Story) -> list[str]:
    """What a trial on cases has cost, and how worn its plan was. Empty for a reader who is not shown the counts."""
    if "evaluations" not in story or not story["trial"] or story["design"] == "live":
        return []
    notes = [f"Evaluations: {story['evaluations']:,} run, {story['reused']:,} reused."]
    if (race := race_progress(story)) and race["saved"]:
        notes.append(f"By stopping early, the race saved at least {count(race['saved'], 'evaluation')}.")
    return notes + [f"This is trial {story['wear']:,} on the cases of plan {story['plan']}."] * bool(story["wear"])


def race_progress(story: Story) -> Facts | None:
    """How many of its `cases` a race has `read`, and the evaluations that it `saved`. None if that is not shown."""
    facts = facts_of(_named(story["checks"], "evidence") or {"facts": {}})
    if facts.get("code") not in ("race_running", "race_ended"):
        return None
    read, cases, ended = facts["read"], facts["cases"], facts["code"] == "race_ended"
    # A verifier may have run cases that the race never read. With repeats or required plans, more was saved than this.
    saved = min(2 * (cases - read), 2 * cases - story["evaluations"] - story["reused"]) if ended else 0
    return {"read": read, "cases": cases, "ended": ended, "saved": max(saved, 0)}


def wear_warning(story: Story) -> str | None:
    """A warning for people, once a plan's cases have served so many trials that changes may have come to fit them."""
    if "evaluations" not in story or story["wear"] < WORN_TRIALS:
        return None
    return (
        f"The cases of plan {story['plan']} have served {count(story['wear'], 'trial')}. Each verdict tells a "
        "proposer a little about them, so a gain on them may not hold elsewhere. Replace them with fresh cases."
    )


def _named(checks: list[Check], rule: str) -> Check | None:
    return next((check for check in checks if check["rule"] == rule), None)


def _with_state(checks: list[Check], state: str, *rules: str) -> list[Check]:
    return [check for check in checks if check["state"] == state and check["rule"] in rules]


def _as_good(margin: Check) -> str:
    facts = facts_of(margin)
    size = f" of {amount(facts, facts['left'])}" if "left" in facts else ""
    return f", and the score is as good, within the margin{size}"


def _failure(check: Check) -> str:
    rule, detail, facts = check["rule"], str(check["detail"]), facts_of(check)
    if "of" in facts:
        plain_facts = {name: value for name, value in facts.items() if name != "of"}
        own = worded(check | {"rule": facts["of"], "facts": plain_facts})
        return f"on the required plan {facts['plan']}, {_failure(own)}"
    if facts.get("code") == "hidden" and rule in _HIDDEN_FAILURES:
        return "a required plan was not complete by the deadline" if facts.get("expired") else _HIDDEN_FAILURES[rule]
    if facts.get("code") in ("guard_unseen", "margin_unseen"):
        return detail
    if rule == "guard" and "max_losses" in facts:
        return f"{subject_of(facts)} lost {count(facts['lost'], 'case')}, and may lose {facts['max_losses'] or 'none'}"
    if rule == "guard":
        return f"{change(facts)}, on {count(facts['cases'], 'case')}"
    if rule == "margin":
        found = "which is more than" if facts["code"] == "margin_lost" else "and is not proven to be within"
        return f"{change(facts)}, {found} the margin of {amount(facts, facts['left'])}"
    if rule == "stability" and facts.get("silent", {}).get("candidate", [0])[0]:
        return f"it had more errors or silent runs than its plan allows: {silence(facts)}"
    # By the sentence and not the code, which engine 1 did not record.
    if rule == "approval" and detail.startswith("the deadline passed"):
        return "nobody approved it by the deadline"
    return detail if detail.startswith("every smoke case") else _FAILURES.get(rule, detail)


def _why_undone(rollback: Check) -> str:
    facts = facts_of(rollback)
    if facts.get("code") == "hidden":  # Only what a verifier saw is hidden.
        return "it failed a smoke case"
    return f"it did worse after its promotion: {seen}" if (seen := effect(facts)) else rollback["detail"]


def _seen(improves: Check, word: str, steps: int) -> str:
    facts = facts_of(improves)
    if facts.get("code") == "hidden":
        return {
            "Better": "the results show a gain",
            "Worse": "the results show a loss",
            "Not proven": "the results do not show enough of a gain",
        }[word]
    return effect(facts, f"its {steps} steps together" if steps > 1 else "it") or improves["detail"]


def _caution(facts: Facts, progress: Facts, word: str) -> str:
    """A test that stops as soon as it has an answer tends to stop on a lucky, or an unlucky, stretch."""
    if "runs" in facts and word != "Not proven":
        return " A live trial stops once it has an answer, so the true effect may be smaller."
    if progress.get("code") != "race_ended" or progress["read"] == progress["cases"]:
        return ""
    bias = "the true gain is probably smaller" if facts["code"] != "race_not_proven" else "this size is rough"
    return f" The race stopped after {progress['read']:,} of {count(progress['cases'], 'case')}, so {bias}."


def _waiting(story: Story, checks: list[Check]) -> str:
    pending = {check["rule"]: check for check in checks if check["state"] == "pending"}
    names = _WAITS | ({"evidence": "live runs"} if story["design"] == "live" else {})
    plans = [facts_of(check).get("plan", "") for check in _with_state(checks, "pending", "required")]
    required = f"the required plan{'s' * (len(plans) > 1)} {some(plans)}" if all(plans) else "a required plan"
    waits = [name for rule, name in ({"required": required} | names).items() if rule in pending]
    detail = pending["evidence"]["detail"] if "evidence" in pending else ""
    # By the sentence and not the code, which engine 1 did not record.
    progress = f"{detail[0].upper()}{detail[1:]}." if detail.startswith(("the race", "not served")) else standing(story)
    return f"Waiting for {' and for '.join(waits) or 'its checks'}. {progress}".rstrip()


def _way_forward(story: Story, facts: Facts) -> str:
    if story["design"] == "fix":
        return "Each case that it names must fail on the parent and pass on the candidate."
    if story.get("is_tip") and facts.get("gain", 0) < 0:
        return "It can be extended, but the next step would have to make up for this one."
    ways = []
    if "min_gain" in facts:
        ways.append(f"Its plan asks for a mean gain of at least {facts['min_gain']:g}.")
    if needed := facts.get("needed"):
        ways.append(f"If a gain of this size is real, proving it needs about {_rounded_up(needed):,} cases.")
    if story.get("is_tip"):
        ways.append("Extend it with another small step: a series is tried as a whole.")
    if not ways and facts.get("gain", 1) <= 0:
        return "It showed no gain, so try another change."
    more = "runs" if story["design"] == "live" else "cases"
    return " ".join(ways) or f"Try a change with a larger effect, or ask an operator for a plan with more {more}."


def _rounded_up(number: int) -> int:
    """To two digits, since it is an estimate. Rounding down could name a size that the plan already has."""
    unit = int(10 ** max(len(str(number)) - 2, 0))
    return -(-number // unit) * unit
