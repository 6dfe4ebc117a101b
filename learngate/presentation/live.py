"""Where a live trial stands now: its evidence for and against, each with its threshold."""

import re
from typing import Any

from learngate.gate import wager
from learngate.presentation.effects import Facts, effect, facts_of
from learngate.presentation.lineage import Story
from learngate.presentation.wording import figure

Row = dict[str, Any]

# Engine 1 recorded sentences and no facts, and gave the evidence of a loss only once it had rejected a trial.
_RECORDED = {
    "live_gain": re.compile(r"; E = (?P<e>[^,]+), at best "),
    "live_worse": re.compile(r"evidence of a loss E = (?P<e>\S+) reached (?P<odds>\S+)"),
    "live_errors": re.compile(r"evidence of more errors E = (?P<e>[^,]+), must stay below (?P<odds>\S+)"),
    "live_more_interruptions": re.compile(r"that it does not, E = (?P<nuisance>[^,]+), must stay below (?P<odds>\S+)"),
}


def evidence_rows(story: Story) -> list[Row]:
    """The latest evidence of a gain, of a loss, and of any other harm that has shown. What is not known is None."""
    if not (trial := story.get("live")):
        return []
    facts = _facts_by_code(story)
    gain, errors = facts.get("live_gain", {}), facts.get("live_errors", {})
    odds = next((each["odds"] for each in facts.values() if "odds" in each), None)
    # The trial's own `e` is the best that it ever was. Its curve ends at the latest step.
    latest = trial["e"] if trial.get("test") == "bet" or not trial["steps"] else (trial.get("curve") or [None])[-1]
    against = {"a loss": facts["live_worse"]["e"] if "live_worse" in facts else gain.get("loss_e")}
    harms = {
        "more errors": errors.get("e", 0),
        "more silent runs": errors.get("silence_e", 0),
        "interruptions that do not pay": facts.get("live_more_interruptions", {}).get("nuisance", 0),
    }
    against |= {harm: e for harm, e in harms.items() if e > 1}  # Each starts at 1, which says nothing.
    rows = [{"of": "a gain", "side": "for", "e": gain.get("e", latest), "threshold": trial["critical"]}]
    return rows + [{"of": harm, "side": "against", "e": e, "threshold": odds} for harm, e in against.items()]


def evidence_notes(story: Story) -> list[str]:
    """What a reader needs besides the rows, to tell how the trial will end."""
    if not (rows := evidence_rows(story)):
        return []
    trial, (gain, loss, *_), is_old = story["live"], rows, "engine" not in story
    notes = []
    if trial.get("test") == "bet":
        notes.append(f"The trial gives up if the evidence of a gain falls below {wager.on_runs(1, 1).stop:g}.")
    elif trial["e"] >= trial["critical"] > (gain["e"] or 0):
        condition = "whatever came after" if is_old else "provided that the version is not behind its parent"
        notes.append(f"The evidence of a gain once reached {figure(trial['e'])}. That counts, {condition}.")
    if loss["e"] is None and is_old:
        notes.append(
            "Engine 1 shows the evidence of a loss only when it rejects a trial, so that may be close. "
            "Trials that start after the pod is upgraded show it all along."
            if story["status"] == "candidate"
            else "Engine 1 kept the evidence of a loss only if that rejected the trial."
        )
    return notes


def standing(story: Story) -> str:
    """For a trial that is running, who leads and how near each verdict is. Empty until both arms have runs."""
    trial = story.get("live")
    if not trial or trial["ended"] or not trial["steps"]:
        return ""
    rewards = trial.get("rewards") or {arm: trial[arm]["accepted"] for arm in ("candidate", "parent")}
    new, old = (rewards[arm] / trial[arm]["runs"] for arm in ("candidate", "parent"))
    place = "ahead of" if new > old else "behind" if new < old else "level with"
    rates = next(filter(None, (effect(facts_of(each)) for each in story["checks"] if each["rule"] == "improves")), None)
    told = [_in_words(row) for row in evidence_rows(story) if row["e"] is not None]
    return " ".join([f"So far it is {place} its parent{f': {rates}' if rates else ''}.", *told])


def _in_words(row: Row) -> str:
    limit = "promotion needs" if row["side"] == "for" else "it would be rejected at"
    return f"The evidence of {row['of']} is {figure(row['e'])}, and {limit} {figure(row['threshold'])}."


def _facts_by_code(story: Story) -> dict[str, Facts]:
    found: dict[str, Facts] = {}
    for check in story["checks"]:
        for code, pattern in _RECORDED.items():
            if check.get("facts", {}).get("code") == code:
                found[code] = check["facts"]
            elif "facts" not in check and (match := pattern.search(check["detail"])):
                found[code] = {name: float(text) for name, text in match.groupdict().items()}
    return found
