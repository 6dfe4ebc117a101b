"""The evidence of a live trial or a watch, step by step, laid out for drawing."""

from math import ceil, floor, log10
from typing import NamedTuple

from learngate.presentation.lineage import Story
from learngate.presentation.wording import figure

__all__ = ["curve", "figure"]

WIDTH, HEIGHT = 600, 200
_MOST_POINTS = 400


class Curve(NamedTuple):
    """An SVG line's points, the threshold's height, and the height and label of each gridline."""

    points: str
    threshold: float
    ticks: list[tuple[float, str]]


def curve(experiment: Story) -> Curve:
    """Lay the evidence out on a logarithmic scale, since it multiplies."""
    values = [log10(max(e, 0.001)) for e in (1 if experiment["max_runs"] else 0.5, *experiment["curve"])]
    low, high = floor(min(*values, -0.01)), ceil(max(*values, log10(experiment["critical"])) + 0.01)

    def height(value: float) -> float:
        return round(HEIGHT * (high - value) / (high - low), 1)

    last = len(values) - 1
    # The peak is what a verdict rests on, so thinning never drops it.
    steps = sorted({*range(0, last, last // _MOST_POINTS + 1), last, values.index(max(values))})
    points = " ".join(f"{WIDTH * step / max(last, 1):.1f},{height(values[step])}" for step in steps)
    ticks = [(height(power), figure(10.0**power)) for power in range(low, high + 1, (high - low) // 6 + 1)]
    return Curve(points, height(log10(experiment["critical"])), ticks)
