"""A learning curve laid out for drawing. Across, positions are percentages, so that it fits any width."""

from itertools import accumulate
from math import ceil, floor, log10
from typing import NamedTuple

from learngate.console.learning import LearningCurve, Panel
from learngate.console.readings import Estimate

HEIGHT = 180


class Scale(NamedTuple):
    """A panel's vertical axis. `ticks` go from its bottom to its top."""

    ticks: list[float]
    is_share: bool
    is_signed: bool

    def y(self, value: float) -> float:
        return round(HEIGHT * (self.ticks[-1] - value) / (self.ticks[-1] - self.ticks[0]), 1)

    def label(self, value: float) -> str:
        text = f"{round(100 * value, 1):g}%" if self.is_share else f"{float(f'{value:.4g}'):,g}"
        return ("+" if self.is_signed and value > 0 else "") + text.replace("-", "−", value < 0)

    def text(self, estimate: Estimate) -> str:
        """Such as "80% (58.4% to 91.9%)"."""
        interval = " to ".join(map(self.label, estimate.interval)) if estimate.interval else "no interval"
        return f"{self.label(estimate.mean)} ({interval})"


def scale_of(panel: Panel) -> Scale:
    """Round ticks that take in every estimate with its interval, and for a gain zero too."""
    estimates = [reading.candidate for _, reading in panel.trials] + [level.estimate for level in panel.levels]
    values = [value for each in estimates for value in (each.mean, *(each.interval or ()))]
    values += [0.0] if panel.measure == "gain" else []
    low, high = min(values), max(values)
    span = max(high - low, abs(high) / 100) if max(high, -low) > 1e-100 else 1.0
    power = 10.0 ** floor(log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * 5 >= span)
    first, last = floor(low / step + 1e-9), ceil(high / step - 1e-9)
    ticks = [step * each for each in range(first - (first == last), last + 1)]
    return Scale(ticks, all(each.is_share for each in estimates), panel.measure == "gain")


def across(curve: LearningCurve, place: float) -> float:
    return round(100 * (place + 0.5) / len(curve.moments), 2)


def spending(curve: LearningCurve) -> str:
    """An SVG path of the evaluations so far, in a box that is a unit wide for each moment and 100 high."""
    totals = list(accumulate(moment.evaluations for moment in curve.moments))
    rises = (place for place, moment in enumerate(curve.moments) if moment.evaluations)
    steps = "".join(f"H{place + 0.5}V{100 - 100 * totals[place] / totals[-1]:.1f}" for place in rises)
    return f"M0 100{steps}H{len(totals)}V100Z"
