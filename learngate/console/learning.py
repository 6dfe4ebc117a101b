"""A kind's learning curve: its verdicts and rollbacks in order, and what each plan measured at them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from learngate.client.session import Session
from learngate.console.readings import Estimate, Measure, Reading, pooled, readings
from learngate.events.policy import Plan
from learngate.gate.gains import suite_digest
from learngate.projections.queries import browsing, learning
from learngate.transport.protocol import Document

VERSIONS_A_CURVE = 200

What = Literal["baseline", "promoted", "fix", "edit", "rollback", "rejected"]


class Moment(NamedTuple):
    """A verdict or a rollback, and what its trial cost. Its index among a curve's moments is its place in time."""

    seq: int
    what: What
    version: str
    parent: str | None = None
    reasons: tuple[str, ...] = ()
    readings: tuple[Reading, ...] = ()
    evaluations: int = 0
    reused: int = 0
    runs: int = 0


class Level(NamedTuple):
    """The score of one active version on one suite, from the trials in which it was the parent.

    It holds from the place `start` to the place `end`. `suite` counts the panel's breaks before it.
    """

    version: str
    estimate: Estimate
    trials: int
    start: float
    end: float
    suite: int


class Panel(NamedTuple):
    """What one plan measured: each trial by its place, the active versions' levels, and where the suite changed."""

    plan: str
    measure: Measure
    trials: list[tuple[int, Reading]]
    levels: list[Level]
    breaks: list[float]


class LearningCurve(NamedTuple):
    """`times` are those of the first and the last moment. `older` is where the page before it begins, if any."""

    kind: str
    moments: list[Moment]
    panels: list[Panel]
    times: list[str | None]
    older: int | None
    is_demo: bool


def learning_curve(
    session: Session, kind: str, before: int | None = None, most: int = VERSIONS_A_CURVE
) -> LearningCurve:
    """Over the latest `most` versions (0 is all) that have a verdict and a number below `before`."""
    versions = list(session.read(learning.decided, kind, before, most and most + 1))
    older = versions.pop()["number"] + 1 if most and len(versions) > most else None
    # A page has the rollbacks from its first version's verdict to the next page's, so each is on one page.
    since = versions[-1]["decided"] if older else 0
    until = session.read(learning.next_verdict, kind, before) if before else None
    moments = moments_of(versions, list(session.read(learning.rollbacks, kind, since, until, most)))
    times = session.read(browsing.commit_times, [moments[0].seq, moments[-1].seq]) if moments else []
    panels = panels_of(moments, {} if before else session.rules().policy.plans)
    is_demo = any(each["provenance"] == "demo-backed" for each in versions)
    return LearningCurve(kind, moments, panels, times, older, is_demo)


def moments_of(versions: list[Document], rollbacks: list[tuple[int, str]]) -> list[Moment]:
    """Oldest first. Within a commit the rejections come first, since they were tried against what was active before."""
    versions = sorted(versions, key=lambda each: each["number"])
    moments = [Moment(seq, "rollback", id) for seq, id in rollbacks]
    moments += [_verdict(each) for each in versions if each["status"] == "rejected" or _took_over(each)]
    return sorted(moments, key=lambda moment: (moment.seq, moment.what != "rejected"))


def panels_of(moments: list[Moment], plans: dict[str, Plan]) -> list[Panel]:
    """A panel for each plan and measure, the last used first. `plans` show whether a suite has changed since."""
    trials: defaultdict[tuple[str, Measure], list[tuple[int, Reading]]] = defaultdict(list)
    for place, moment in enumerate(moments):
        for reading in moment.readings:
            trials[reading.plan, reading.measure].append((place, reading))
    panels = []
    for (name, measure), own in trials.items():
        pairs = pairwise(own)
        breaks = [place - 0.5 for (_, old), (place, new) in pairs if measure != "live" and old.suite != new.suite]
        if measure == "score" and name in plans and suite_digest(plans[name]) != own[-1][1].suite:
            breaks.append(len(moments) - 0.5)
        panels.append(Panel(name, measure, own, _levels(moments, own, breaks), breaks))
    return sorted(panels, key=lambda panel: -panel.trials[-1][0])


def _levels(moments: list[Moment], trials: list[tuple[int, Reading]], breaks: list[float]) -> list[Level]:
    changes = [place for place, moment in enumerate(moments) if moment.what != "rejected"]
    edges = sorted([-0.5, *changes, *breaks, len(moments) - 0.5])
    measured = [(place, each, each.parent) for place, each in trials if each.parent]
    levels = []
    for (edge, version), group in groupby(
        measured, lambda trial: (bisect_left(edges, trial[0]), moments[trial[0]].parent)
    ):
        own = list(group)
        place, reading, _ = own[0]
        # Traffic changes, so a live trial says nothing of the time before or after it.
        start, end = (place - 0.4, place + 0.4) if reading.measure == "live" else (edges[edge - 1], edges[edge])
        estimate = pooled([parent for *_, parent in own])
        levels.append(Level(version or "", estimate, len(own), start, end, bisect_right(breaks, place)))
    return levels


def _took_over(version: Document) -> bool:
    """False for a baseline that only replaced an erased one, and waits for a rollback to reach it."""
    return any(each["cause"] != "rollback" for each in version["activations"])


def _verdict(version: Document) -> Moment:
    what: What = "fix" if version["design"] == "fix" else "promoted"
    if version["status"] == "rejected":
        what = "rejected"
    elif (cause := version["activations"][0]["cause"]) != "promoted":
        what = "edit" if cause == "edited" else "baseline"
    # Engine 1 kept no count of evaluations, so there it is the results that counted.
    counted = sum(each["amount"] for each in version["evidence"] if each["form"] == "results" and not each["why_not"])
    runs = sum(live[arm]["runs"] for arm in ("parent", "candidate")) if (live := version.get("live")) else 0
    found = (tuple(version["reasons"]), tuple(readings(version)))
    cost = (version.get("evaluations", counted), version.get("reused", 0), runs)
    return Moment(version["decided"], what, version["id"], version["parent"], *found, *cost)
