"""Live trials, watches and recall, drawn for a person at a terminal."""

from collections.abc import Iterator
from math import log

from rich.console import Group, RenderableType
from rich.text import Text

from learngate.cli.layout import row, section, table
from learngate.presentation.explanation import mean_rewards
from learngate.presentation.lineage import Story
from learngate.presentation.wording import figure, plain

_BAR = 20


def experiments(story: Story) -> Iterator[RenderableType]:
    if trial := story["live"]:
        running = story["status"] == "candidate" and not trial["ended"]
        parts = [_arms(trial), *([] if running else [Text(_difference(story))]), Text(""), _progress(story, running)]
        parts += [Text(note, "dim") for note in story["live_notes"]]
        yield section("Live trial" if running else "Did it help?", Group(*parts))
    if watch := story["watch"]:
        state = "over" if watch["ended"] else f"step {watch['steps']} of {watch['steps_needed']}"
        alarm = f"Evidence of a loss: E = {watch['e']:.3g}. At {watch['critical']:g} it is rolled back."
        yield section(f"The watch since its promotion ({state})", Group(_arms(watch), Text(alarm)))
    for warning in story["warnings"]:
        yield Text(f"\nWarning: {warning}", "yellow")


def recall(found: Story) -> RenderableType:
    if found["match"] == "exact":
        counts = f"{found['accepted']} accepted, {found['dismissed']} dismissed, confidence {found['confidence']}"
        tried = table("", "", "")
        for each in found["tried"]:
            row(tried, each["id"], " ".join([each["status"], *each["reasons"]]), each["summary"] or "")
        verdict = "It is suppressed." if found["suppressed"] else "It is not suppressed."
        return Group(Text(f"Exact match: {counts}. {verdict}"), section("Tried here", tried))
    if found["match"] == "none":
        return Text(plain(f"No match. {found['note'] or ''}"))
    similar = table("similarity", "", "")
    for each in found["similar"]:
        if each["version"]:
            known = " ".join(["proposal", each["version"], each["status"], *each["reasons"]])
        else:
            known = f"{each['accepted']} accepted, {each['dismissed']} dismissed"
        row(similar, f"{each['score']:.2f}", each["text"], known)
    return Group(Text("No exact match."), section("Similar in meaning (advice only; it suppresses nothing)", similar))


def _arms(experiment: Story) -> RenderableType:
    rewards, silent = mean_rewards(experiment), experiment.get("silent", {})
    arms = table(
        "", "runs", *["silent"] * bool(silent), "accepted", "errors", "interrupted", *["mean reward"] * bool(rewards)
    )
    for name, label in (("candidate", "this version"), ("parent", "its parent")):
        arm = experiment[name]
        rates = (
            f"{arm[what] / arm['runs']:.1%}" if arm["runs"] else "-" for what in ("accepted", "errors", "interrupted")
        )
        counts = [arm["runs"], *([silent[name]] if silent else [])]
        row(arms, label, *counts, *rates, *([f"{rewards[name]:.3f}"] if rewards else []))
    return arms


def _difference(story: Story) -> str:
    trial = story["live"]
    new, old = (trial[arm]["accepted"] / max(1, trial[arm]["runs"]) for arm in ("candidate", "parent"))
    moved = f"Accepts moved by {100 * (new - old):+.1f} points"
    if rewards := mean_rewards(trial):
        moved = f"The mean reward moved by {rewards['candidate'] - rewards['parent']:+.3f}"
    passed = any(check["rule"] == "improves" and check["state"] == "pass" for check in story["checks"])
    proven = "a gain is proven" if passed else "no gain is proven"
    return f"{moved}; {proven}."


def _progress(story: Story, running: bool) -> RenderableType:
    trial, bars = story["live"], table("", "", "")
    for each in story["live_evidence"]:
        e, threshold = each["e"], each["threshold"]
        # Evidence multiplies, so its bar is logarithmic.
        bar = _bar(log(max(1, e)) / log(threshold)) if e is not None and threshold > 1 else ""
        limit = "promotion needs" if each["side"] == "for" else "rejected at"
        seen = ["not known" if e is None else figure(e), *([f"{limit} {figure(threshold)}"] if threshold else [])]
        row(bars, f"evidence of {each['of']}", bar, "; ".join(seen))
    if running:
        runs = trial["candidate"]["runs"] + trial["parent"]["runs"]
        row(bars, "steps", _bar(trial["steps"] / trial["steps_needed"]), f"{trial['steps']} of {trial['steps_needed']}")
        row(bars, "runs used", _bar(runs / trial["max_runs"]), f"{runs} of {trial['max_runs']}")
    return bars


def _bar(share: float) -> str:
    filled = int(min(1, share) * _BAR)
    return "█" * filled + "░" * (_BAR - filled)
