"""Rounds of measurements, their ratios, and the table."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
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
    target: float | None = None
    at_most: bool = False

    @property
    def name(self) -> str:
        """What `--only` calls it, which is also the name of the measure that gives `ours`."""
        return self.ours.split()[0]


def needed(measures: Measures, rows: Sequence[Row]) -> Measures:
    names = {name for row in rows for name in (row.name, row.base)}
    return {name: measure for name, measure in measures.items() if name in names}


def interleave(measures: Measures, rounds: int) -> Samples:
    """Each measure once a round, forwards and backwards in turn, so that a drift favours nobody."""
    samples: Samples = defaultdict(list)
    for number in range(rounds):
        say(f"Round {number + 1} of {rounds}")
        for name in list(measures)[:: -1 if number % 2 else 1]:
            start, found = time.monotonic(), measures[name]()
            say(f"  {name}: {time.monotonic() - start:.1f} s")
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
    met = None
    if row.target is not None:
        met = ratio["median"] <= row.target if row.at_most else ratio["median"] >= row.target
    return row._asdict() | {"figure": _spread(ours), "base_figure": base and _spread(base), "ratio": ratio, "met": met}


def table(rows: list[dict[str, Any]], *, targets: bool) -> str:
    lines = []
    for row in rows:
        base, bound, target = row["base"], "≤" if row["at_most"] else "≥", row["target"]
        cells = {"Work": row["work"], "learngate": f"{_shown(row['figure'])} {row['unit']}"}
        if base:
            cells |= {"Against": f"{base}: {_shown(row['base_figure'])}", "Ratio": _shown(row["ratio"])}
        if targets and target is not None:
            cells["Target"] = f"{bound} {target:g} {'×' if base else row['unit']}"
            cells["Met"] = "yes" if row["met"] else "**no**"
        lines.append(cells)
    return _markdown(("Work", "learngate", "Against", "Ratio", "Target", "Met"), lines)


def breakdown(title: str, rows: Sequence[Row], columns: Sequence[str], samples: Samples) -> str:
    """A table of the parts of each row's figure, which are the samples named "OURS: COLUMN"."""
    lines: dict[str, dict[str, str]] = {}
    for row in rows:
        if cells := {
            each: _rounded(median(found)) for each in columns if (found := samples.get(f"{row.ours}: {each}"))
        }:
            lines.setdefault(row.ours, {title: row.work} | cells)
    return _markdown((title, *columns), list(lines.values())) if lines else ""


def _markdown(columns: Sequence[str], lines: Sequence[Mapping[str, str]]) -> str:
    """A table of those columns that any line fills."""
    filled = [column for column in columns if any(column in line for line in lines)]
    cells = [filled, ["---"] * len(filled), *([line.get(column, "") for column in filled] for line in lines)]
    return "\n".join(f"| {' | '.join(each)} |" for each in cells)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _spread(values: list[float]) -> dict[str, float]:
    return {"median": median(values), "least": min(values), "most": max(values)}


def _shown(spread: dict[str, float]) -> str:
    middle, least, most = map(_rounded, spread.values())
    return middle if least == most else f"{middle} ({least}–{most})"


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"
