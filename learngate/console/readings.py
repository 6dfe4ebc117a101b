"""What a version's trial measured, as estimates with 95% intervals."""

import re
from collections.abc import Iterator
from math import isclose, sqrt
from typing import Literal, NamedTuple

from learngate.presentation.effects import Facts, facts_of
from learngate.transport.protocol import Document

# "gain" is the difference from the parent, which is all that engine 1 recorded of a suite.
Measure = Literal["score", "gain", "live"]

_Z = 1.96


class Estimate(NamedTuple):
    """A mean over `size` cases or runs. `error` is its standard error, if that is known."""

    mean: float
    size: int
    error: float | None = None
    is_share: bool = False

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's for a share, which stays wide at 0% and 100%, and otherwise Student's."""
        mean, size = self.mean, self.size
        if self.is_share and 0 <= mean <= 1:
            centre, half = size * mean + _Z**2 / 2, _Z * sqrt(size * mean * (1 - mean) + _Z**2 / 4)
            return max(0.0, (centre - half) / (size + _Z**2)), min(1.0, (centre + half) / (size + _Z**2))
        # With no spread to go by, a width of zero would claim certainty.
        if not self.error or size < 5:
            return None
        free = size - 1
        t = _Z + (_Z**3 + _Z) / (4 * free) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * free**2)
        return mean - t * self.error, mean + t * self.error


class Reading(NamedTuple):
    """One trial's result under one plan. Two readings are comparable only if they have the same `suite`."""

    plan: str
    measure: Measure
    suite: str
    better: str
    parent: Estimate | None
    candidate: Estimate


def readings(version: Document) -> Iterator[Reading]:
    """One for each plan that measured the version. An edit, a fix and a rejection on sight have none of their own."""
    on_cases = [check["facts"] for check in version["checks"] if check.get("facts", {}).get("cases")]
    longest = {facts.get("plan", version["plan"]): facts for facts in sorted(on_cases, key=lambda each: each["cases"])}
    for plan, facts in longest.items():
        parent, candidate = (
            Estimate(facts[arm], facts["cases"], facts[f"{arm}_error"], facts["is_share"])
            for arm in ("parent", "candidate")
        )
        yield Reading(plan, "score", facts["suite"], facts["better"], parent, candidate)
    if (live := version.get("live")) and live["parent"]["runs"] and live["candidate"]["runs"]:
        yield Reading(version["plan"], "live", version["id"], "higher", _arm(live, "parent"), _arm(live, "candidate"))
    if gain := _recorded_gain({check["rule"]: check for check in version["checks"] if "detail" in check}):
        yield Reading(version["plan"], "gain", str(gain.size), "higher", None, gain)


def pooled(estimates: list[Estimate]) -> Estimate:
    """Several measurements of one version. They repeat the same cases, so it is no surer than the largest alone."""
    mean = sum(each.mean * each.size for each in estimates) / sum(each.size for each in estimates)
    largest = max(estimates, key=lambda each: (each.size, each.error or 0.0))
    return largest._replace(mean=mean, is_share=all(each.is_share for each in estimates))


def _arm(live: Document, arm: str) -> Estimate:
    # A reward lies between 0 and 1, so it varies no more than a share does.
    reward = live["rewards"][arm] if "rewards" in live else live[arm]["accepted"]
    return Estimate(reward / live[arm]["runs"], live[arm]["runs"], is_share=True)


def _recorded_gain(checks: dict[str, Document]) -> Estimate | None:
    """The mean gain in engine 1's sentences. Its error follows from them only if each win and loss was a whole one."""
    facts: Facts = facts_of(checks["improves"]) if "improves" in checks else {}
    counted = re.match(r"all (\d+) cases", checks.get("evidence", {}).get("detail", ""))
    if "gain" not in facts or not counted:
        return None
    gain, cases, wins, losses = facts["gain"], int(counted[1]), facts["wins"], facts["losses"]
    if cases < 2 or not isclose(gain, (wins - losses) / cases, rel_tol=1e-3):
        return Estimate(gain, cases)
    return Estimate(gain, cases, sqrt(max(0.0, (wins + losses) / cases - gain**2) / (cases - 1)))
