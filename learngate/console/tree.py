"""A kind's lineage as it stood at some commit, laid out for drawing.

Versions are listed newest first, and each row draws its own part of the tree. So a row may have any height, and a
printed page may end between any two. The edges run in lanes, of which the first is for the active line.
"""

from collections.abc import Iterator
from typing import NamedTuple

from learngate.client.session import Session
from learngate.gate.history import standing_at
from learngate.presentation.lineage import Story, series_of
from learngate.presentation.times import with_iso_times
from learngate.projections import queries
from learngate.projections.queries import browsing

# In pixels: the height of a row's first line, which has the dot at its middle, and the width of a lane.
ROW, LANE = 40, 20
# More would leave no room for the labels on a phone.
_MOST_LANES = 5
# Below the end of any row, which clips what is drawn.
_BOTTOM = 9999


class Row(NamedTuple):
    """A version in the tree. `step` is its place in a series, or 0.

    Its dot is in `lane`. The lanes in `arriving` end at the dot, and those in `passing` go by. Its own edge continues
    in the lane `leaving`, which is None if no edge is drawn.
    """

    version: Story
    step: int
    lane: int
    arriving: list[int]
    passing: list[int]
    leaving: int | None

    @property
    def x(self) -> int:
        return _x(self.lane)

    @property
    def is_cut_off(self) -> bool:
        """Whether it has a parent to which no edge leads."""
        return self.leaving is None and bool(self.version["parent"]) and "no_parent" not in self.version["reasons"]

    def path(self, *, active_line: bool) -> str:
        """The SVG path of its edges: those of the active line, or all others."""
        x, y = self.x, ROW // 2
        edges = [(lane, f"M{_x(lane)} 0V{_BOTTOM}") for lane in self.passing]
        edges += [(lane, f"M{_x(lane)} 0Q{_x(lane)} {y} {x} {y}") for lane in self.arriving]
        if self.leaving is not None:
            to = _x(self.leaving)
            edges.append((self.lane or self.leaving, f"M{x} {y}C{x} {y + 20} {to} {y + 10} {to} {y + 30}V{_BOTTOM}"))
        return "".join(path for lane, path in edges if (lane == 0) == active_line)


class Tree(NamedTuple):
    """The drawing of one kind, newest on top. `older` is where the next page begins."""

    kind: str
    rows: list[Row]
    total: int
    older: int | None

    @property
    def width(self) -> int:
        return _x(max((row.lane for row in self.rows), default=0)) + LANE // 2


def tree(session: Session, kind: str, at: int | None = None, before: int | None = None, most: int = 0) -> Tree:
    """The latest `most` versions (0 is all) numbered below `before`, with their parents and the active version."""
    if at is None:
        active = session.read(queries.active_id, kind)
    else:
        active, _ = session.read(queries.activation_at, kind, "seq", at) or (None, None)
    versions, total, older = session.read(browsing.version_page, kind, at, before, most, active)
    if at is not None:
        versions = [standing_at(each, at, active or "") for each in versions]
    return Tree(kind, list(laid_out([with_iso_times(each) for each in versions])), total, older)


def laid_out(versions: list[Story]) -> Iterator[Row]:
    """The rows of one kind's versions, which are given oldest first."""
    origins = _origins(versions)
    in_series = {id for version in versions if series_of(version)[1:] for id in series_of(version)}
    line = {id for version in versions if version["status"] in ("active", "retired") for id in series_of(version)}
    leads_to: dict[int, str] = {}
    for version in reversed(versions):
        id, origin = version["id"], origins[version["id"]]
        arriving = sorted(lane for lane, target in leads_to.items() if target == id)
        leads_to = {lane: target for lane, target in leads_to.items() if target != id}
        passing = sorted(leads_to)
        free = [lane for lane in range(_MOST_LANES) if lane not in leads_to and (lane or id in line)]
        lane = 0 if free[0] == 0 else next((each for each in arriving if each), free[0])
        joined = next((each for each in passing if leads_to[each] == origin), None) if lane else None
        # The last lane is never left running, so that every row has a place for its dot.
        leaving = joined if joined is not None else lane if origin and lane < _MOST_LANES - 1 else None
        if origin and leaving is not None:
            leads_to[leaving] = origin
        yield Row(version, len(series_of(version)) if id in in_series else 0, lane, arriving, passing, leaving)


def _origins(versions: list[Story]) -> dict[str, str | None]:
    """By id, where each version's edge leads: to the step that it extends, or else its parent, if that is shown."""
    origins: dict[str, str | None] = {}
    for version in versions:
        origins[version["id"]] = next((id for id in (version.get("extends"), version["parent"]) if id in origins), None)
    return origins


def _x(lane: int) -> int:
    return LANE * lane + LANE // 2
