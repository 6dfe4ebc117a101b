"""Lays a kind's versions out as a tree: which goes on which line, behind which guides."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

# A version's fields, as `Version.to_dict` or `explanation.explained` gives them.
Story = dict[str, Any]

_DEEPEST = 16


class Node(NamedTuple):
    """One version in the tree. `guides` go before it, and `margin` before any further lines that it takes.

    `above` is the id of the version that it hangs from, and `step` its place in a series, or 0.
    """

    version: Story
    guides: str
    margin: str
    above: str | None
    step: int


def nodes(versions: list[Story]) -> Iterator[Node]:
    """One kind's versions, given oldest first. Promotions and series run straight down, and never drift right."""
    children: defaultdict[str | None, list[Story]] = defaultdict(list)
    above: dict[str, str | None] = {}
    for version in versions:
        above[version["id"]] = next((id for id in (version.get("extends"), version["parent"]) if id in above), None)
        children[above[version["id"]]].append(version)
    in_series = {id for version in versions if len(series_of(version)) > 1 for id in series_of(version)}
    promoted = {id: version for version in versions if version["activations"] for id in series_of(version)}
    # A stack, since a chain may be longer than Python's recursion allows.
    stack = [(root, "", "") for root in reversed(children[None])]
    while stack:
        version, own, inherited = stack.pop()
        below = children[version["id"]]
        step = len(series_of(version)) if version["id"] in in_series else 0
        yield Node(version, _clipped(own), _clipped(inherited + ("│ " if below else "  ")), above[version["id"]], step)
        successor = _successor(version, below, promoted)
        branches = [child for child in below if child is not successor]
        stack += [(successor, inherited, inherited)] if successor else []
        for child in reversed(branches):
            last = successor is None and child is branches[-1]
            stack.append((child, inherited + ("└─" if last else "├─"), inherited + ("  " if last else "│ ")))


def series_of(version: Story) -> list[str]:
    """The ids of its steps, itself last. Engine 1 has no series."""
    return version.get("series") or [version["id"]]


def _successor(version: Story, children: list[Story], promoted: dict[str, Story]) -> Story | None:
    """The child that continues the line. A rollback ends a line, so what was undone branches off.

    `promoted` gives, for each step that led to a promotion, the version that was promoted.
    """
    successor = next((child for child in reversed(children) if child["id"] in promoted), None)
    if not version["activations"]:
        return successor or next((child for child in reversed(children) if child.get("extends") == version["id"]), None)
    undone = successor and promoted[successor["id"]]["status"] == "rolled_back"
    return None if undone and version["status"] != "rolled_back" else successor


def _clipped(guides: str) -> str:
    return guides if len(guides) <= _DEEPEST else "… " + guides[2 - _DEEPEST :]
