"""The table of what a trial on cases measured: each metric and slice, under the parent and the candidate."""

from math import isclose, sqrt
from typing import Any

from learngate.presentation.effects import amount, level
from learngate.presentation.lineage import Story

Row = dict[str, Any]

HEADINGS = ("plan", "measured", "role", "cases", "parent", "candidate", "difference", "95% interval", "result")

_ROLES = {"improves": "target", "margin": "margin", "guard": "guard"}
_COPIED = ("metric", "better", "is_share", "cases", "wins", "losses", "parent", "candidate", "gain", "error")
_Z = 1.96
_FEWEST_CASES = 5


def metric_rows(story: Story) -> list[Row]:
    """A row for each check that measured something. There are none for a reader who is not shown the counts."""
    return [
        {
            "plan": facts.get("plan", story["plan"]),
            "required": check["rule"] == "required",
            "role": _ROLES[facts.get("of", check["rule"])],
            "slice": facts.get("slice"),
            **{name: facts[name] for name in _COPIED},
            "difference": facts["candidate"] - facts["parent"],
            "interval": _interval(facts),
            "state": check["state"],
        }
        for check in story["checks"]
        if "metric" in (facts := check.get("facts") or {})
    ]


def cells(row: Row) -> list[str]:
    """A row as text, in the order of `HEADINGS`."""
    plan = row["plan"] + " (required)" * row["required"]
    measured = f"slice {row['slice']}" if row["slice"] else row["metric"]
    figures = [level(row, row["parent"]), level(row, row["candidate"]), _difference(row)] if row["cases"] else ["-"] * 3
    low, high = (_signed(row, end) for end in row["interval"] or (0, 0))
    interval = f"{low.removesuffix(' points')} to {high}" if row["interval"] else "-"
    return [plan, measured, row["role"], f"{row['cases']:,}", *figures, interval, row["state"]]


def interval_notes(story: Story) -> list[str]:
    """How far the table's intervals can be trusted."""
    if not any(row["interval"] for row in metric_rows(story)):
        return []
    notes = ["Each interval is approximate, and is for its own row alone. The result comes from the gate's test."]
    if any(check.get("facts", {}).get("code", "").startswith("race_") for check in story["checks"]):
        notes.append("A race stops once it has an answer, so its intervals lean towards that answer.")
    return notes


def _interval(facts: Row) -> list[float] | None:
    """Where the candidate's mean less the parent's probably lies. None if the cases show too little of their spread."""
    cases, gain, wins, losses = (facts[name] for name in ("cases", "gain", "wins", "losses"))
    if cases < _FEWEST_CASES:
        return None
    if facts["is_share"] and isclose(gain * cases, wins - losses, abs_tol=1e-9):
        # Agresti and Min's interval for paired shares, which keeps its width when nearly all cases tie.
        centre = (wins - losses) / (cases + 2)
        reach = _Z * sqrt(wins + losses + 1 - (wins - losses) * centre) / (cases + 2)
    elif facts["error"] > 1e-9 * abs(gain):
        centre, reach = gain, _student(cases - 1) * facts["error"]
    else:
        return None
    sign = 1 if facts["better"] == "higher" else -1
    ends = sorted(sign * end for end in (centre - reach, centre + reach))
    return [max(-1.0, min(1.0, end)) for end in ends] if facts["is_share"] else ends


def _student(degrees: int) -> float:
    """The 97.5th percentile of Student's t, by its series in the normal one. Within 0.5% from 4 degrees on."""
    return _Z + (_Z**3 + _Z) / (4 * degrees) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * degrees**2) + 2.56 / degrees**3


def _signed(row: Row, difference: float) -> str:
    return f"{'−' if difference < 0 else '+'}{amount(row, difference)}"


def _difference(row: Row) -> str:
    if not (difference := row["difference"]):
        return "none"
    direction = "better" if (difference > 0) == (row["better"] == "higher") else "worse"
    return f"{_signed(row, difference)}, {direction}"
