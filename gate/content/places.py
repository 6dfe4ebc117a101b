"""Counting the separate places in a text that a change touches."""

from learngate.events.work import spend
from learngate.gate.textdiff import Piece, common_ends, is_one_run, without_spacing, word_diff


def count_places(old: str, new: str, most: int) -> int:
    """Changes are in one place unless a whole line survives between them. The same replacement throughout is one.

    A line whose blanks alone have changed survives. Past `most` changed words, the count is only a lower bound.
    """
    old, new = without_spacing(old), without_spacing(new)
    if is_one_run(old, new):
        return 1
    pieces = word_diff(old, new, most)
    if pieces is None:
        return 2
    places: list[set[tuple[str, str]]] = [set()]
    change = {"removed": "", "added": ""}
    for side, text in [*pieces, Piece("same", "")]:
        if side != "same":
            change[side] += text
            continue
        if any(change.values()):
            places[-1].add(_replacement(change["removed"], change["added"]))
        if text.count("\n") + (change["removed"] + change["added"]).endswith("\n") > 1:
            places.append(set())
        change = {"removed": "", "added": ""}
    distinct = {frozenset(place) for place in places if place}
    # A line survives somewhere between the changes, so only one replacement throughout can count as one place.
    return 1 if len(frozenset().union(*distinct)) == 1 else max(2, len(distinct))


def _replacement(removed: str, added: str) -> tuple[str, str]:
    """Without the punctuation that happens to stand around a word."""
    start, end = common_ends(removed, added)
    spend(3 + (start + end) / 20)
    return removed[start : len(removed) - end], added[start : len(added) - end]
