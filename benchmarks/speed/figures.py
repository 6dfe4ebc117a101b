"""Rounds of measurements, their ratios, and the table."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any, NamedTuple

Samples = dict[str, list[float]]
Measures = Mapping[str, Callable[[], float | dict[str, float]]]


class Row(NamedTuple):
    """`ours / base` is held to `target`: at least that, or with `at_most`, no more. With no base, `ours` is."""

    work: str
    ours: str
    base: str | None
    unit: str
    target: float
    at_most: bool = False


def interleave(measures: Measures, rounds: int) -> Samples:
    """Each measure once a round, forwards and backwards in turn, so that a drift favours nobody."""
    samples: Samples = defaultdict(list)
    for number in range(rounds):
        say(f"Round {number + 1} of {rounds}")
        for name in list(measures)[:: -1 if number % 2 else 1]:
            found = measures[name]()
            for key, value in found.items() if isinstance(found, dict) else [(name, found)]:
                samples[key].append(value)
    return samples


def per_call(call: Callable[[], object]) -> float:
    """Microseconds a call, in the quickest of 30 short spells: on a shared machine the rest measure its neighbours."""
    return min(_spell(call, 0.05) for _ in range(30))


def _spell(call: Callable[[], object], seconds: float) -> float:
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        for _ in range(more := calls // 4 + 1):
            call()
        calls += more
    return elapsed / calls * 1e6


def judge(row: Row, samples: Samples) -> dict[str, Any]:
    """The ratio is taken within each round, and its median is judged."""
    ours, base = samples[row.ours], samples[row.base] if row.base else None
    ratio = _spread([a / b for a, b in zip(ours, base, strict=True)] if base else ours)
    met = ratio["median"] <= row.target if row.at_most else ratio["median"] >= row.target
    return row._asdict() | {"figure": _spread(ours), "base_figure": base and _spread(base), "ratio": ratio, "met": met}


def table(rows: list[dict[str, Any]]) -> str:
    lines = ["| Work | learngate | Against | Ratio | Target | Met |", "| --- " * 6 + "|"]
    for row in rows:
        base, bound = row["base"], "≤" if row["at_most"] else "≥"
        cells = (
            row["work"],
            f"{_shown(row['figure'])} {row['unit']}",
            f"{base}: {_shown(row['base_figure'])}" if base else "",
            _shown(row["ratio"]) if base else "",
            f"{bound} {row['target']:g} {'×' if base else row['unit']}",
            "yes" if row["met"] else "**no**",
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _spread(values: list[float]) -> dict[str, float]:
    return {"median": median(values), "least": min(values), "most": max(values)}


def _shown(spread: dict[str, float]) -> str:
    middle, least, most = (f"{float(f'{value:.3g}'):,.10g}" for value in spread.values())
    return middle if least == most else f"{middle} ({least}–{most})"
