"""What an audit found."""

from dataclasses import asdict, dataclass, field
from typing import Any

_MOST_PROBLEMS = 100


@dataclass(frozen=True)
class Problem:
    seq: int | None
    message: str


@dataclass
class Report:
    """`attested` counts what rests on the worker's word alone, because its text is rightly gone."""

    pod: str = ""
    commits: int = 0
    head: str = ""
    root: str = ""
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    verdicts: int = 0
    attested: dict[str, int] = field(default_factory=lambda: {"erased": 0, "withheld": 0, "refusals": 0})

    @property
    def ok(self) -> bool:
        return not self.problems

    def add(self, seq: int | None, message: str) -> None:
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(Problem(seq, message))

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}
