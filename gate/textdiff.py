"""The difference between two texts, by lines and by words, at a cost bounded whatever they hold."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import compress, count
from operator import ne
from typing import Literal, NamedTuple

from learngate.events.work import remembered, spend

# Scripts that are written without spaces count a character as a word. The ranges are spelt out
# because the meaning of \w changes with Python's Unicode tables.
_TOKEN = re.compile("[ \t\n]+|[^ \t\n\u0e00-\u0eff\u2e80-\U0010ffff]+|.", re.DOTALL)

# Characters that show nothing, and those that show as a space.
_INVISIBLE = "\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_SPACES = "\t\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
BLANKS = f"\n{_SPACES}{_INVISIBLE}"
_PLAIN_SPACES = dict.fromkeys(_INVISIBLE, "") | dict.fromkeys(_SPACES, " ")
_SPACE_RUN = re.compile("  +")


class Piece(NamedTuple):
    side: Literal["same", "removed", "added"]
    text: str


def normalise(text: str) -> str:
    """The text with its line endings aside, the last one included."""
    if "\r" in text:
        spend(len(text) / 100 + text.count("\r") / 30)
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\n")


@remembered
def without_spacing(text: str) -> str:
    """The text with single spaces between the words of each line, and none around them."""
    for blank, plain in _PLAIN_SPACES.items():
        if blank != plain and blank in text:
            spend(len(text) / 100)
            text = text.replace(blank, plain)
    if "  " in text:
        text, runs = _SPACE_RUN.subn(" ", text)
        spend(len(text) / 80 + runs / 4)
    spend(5 + len(text) / 120)
    return text.replace(" \n", "\n").replace("\n ", "\n").strip(" ")


def is_one_run(old: str, new: str) -> bool:
    """Whether the lines that differ are adjacent: between the first and the last of them, no line survives."""
    before, after = old.split("\n"), new.split("\n")
    spend((len(old) + len(new)) / 500 + (len(before) + len(after)) / 4)
    start, end = common_ends(before, after)
    return set(before[start : len(before) - end]).isdisjoint(after[start : len(after) - end])


def word_diff(old: str, new: str, most: int) -> list[Piece] | None:
    """A shortest edit by words, or None if it takes more than `most` of them."""
    head, tail = _shared_words(old, new)
    before, after = (_words(text[len(head) : len(text) - len(tail)]) for text in (old, new))
    start, end = common_ends(before, after)
    removed, added = before[start : len(before) - end], after[start : len(after) - end]
    if not removed or not added:
        middle: list[Piece] | None = [Piece("removed", "".join(removed)), Piece("added", "".join(added))]
    else:
        middle = _shortest_edit(removed, added, most)
    if middle is None:
        return None
    head, tail = head + "".join(before[:start]), "".join(before[len(before) - end :]) + tail
    return [piece for piece in (Piece("same", head), *middle, Piece("same", tail)) if piece.text]


def characters_lost(old: str, new: str) -> int:
    """The length of the words that `new` has fewer of than `old`, wherever they stand. It takes linear time."""
    head, tail = _shared_words(old, new)
    before, after = (Counter(_words(text[len(head) : len(text) - len(tail)])) for text in (old, new))
    lost = before - after
    return sum(len(word) * times for word, times in lost.items())


def common_ends(before: Sequence[object], after: Sequence[object]) -> tuple[int, int]:
    """How many items the two share at their start, and how many more at their end."""
    shorter = min(len(before), len(after))
    start = next(compress(count(), map(ne, before, after)), shorter)
    rest = shorter - start
    return start, next(compress(range(rest), map(ne, reversed(before), reversed(after))), rest)


def _words(text: str) -> list[str]:
    words = _TOKEN.findall(text)
    spend(5 + len(text) / 50 + len(words) * 0.7)
    return words


def _shared_words(old: str, new: str) -> tuple[str, str]:
    """Whole words that both texts start with, and end with. Most of a long text then need not be split into words."""
    shorter = min(len(old), len(new))
    spend(10 + shorter / 200)
    start = bisect_left(range(1, shorter + 1), True, key=lambda size: not new.startswith(old[:size]))
    end = bisect_left(range(1, shorter - start + 1), True, key=lambda size: not new.endswith(old[-size:]))
    head, tail = old[:start], old[len(old) - end :]
    return head.rpartition(" ")[0].rstrip(" \t\n"), tail.partition(" ")[2].lstrip(" \t\n")


def _shortest_edit(before: list[str], after: list[str], most: int) -> list[Piece] | None:
    """Myers' greedy algorithm. A path is a linked list of its stretches of equal words: (x, y, length, rest)."""
    surplus = Counter(before)
    surplus.subtract(Counter(after))
    if sum(map(abs, surplus.values())) > most:
        return None
    # One character a word, so that a long equal stretch is compared in C.
    codes: dict[str, str] = {}
    a, b = ("".join([codes.setdefault(word, chr(len(codes))) for word in words]) for words in (before, after))
    furthest: dict[int, tuple[int, _Path]] = {1: (0, None)}
    for edits in range(most + 1):
        spend(edits * 1.6)
        for diagonal in range(-edits, edits + 1, 2):
            if diagonal == -edits or (diagonal != edits and furthest[diagonal - 1][0] < furthest[diagonal + 1][0]):
                x, path = furthest[diagonal + 1]
            else:
                x, path = furthest[diagonal - 1]
                x += 1
            y = x - diagonal
            if x < len(a) and y < len(b) and a[x] == b[y]:
                length = _equal_stretch(a, x, b, y)
                path = (x, y, length, path)
                x, y = x + length, y + length
            if x >= len(a) and y >= len(b):
                return _pieces(before, after, path)
            furthest[diagonal] = (x, path)
    return None


_Path = tuple[int, int, int, "_Path"] | None


def _equal_stretch(a: str, x: int, b: str, y: int) -> int:
    length, stride = 1, 1
    while stride:
        part = a[x + length : x + length + stride]
        if len(part) == stride and b.startswith(part, y + length):
            length, stride = length + stride, stride * 2
        else:
            stride //= 2
    spend(2 + length.bit_length() + length / 500)
    return length


def _pieces(before: list[str], after: list[str], path: _Path) -> list[Piece]:
    stretches = [(len(before), len(after), 0)]
    while path:
        x, y, length, path = path
        # A space that two rewritten phrases happen to share is not something that survived.
        if length > 1 or before[x].strip(" \t\n"):
            stretches.append((x, y, length))
    pieces, old, new = [], 0, 0
    for x, y, length in reversed(stretches):
        pieces += [Piece("removed", "".join(before[old:x])), Piece("added", "".join(after[new:y]))]
        pieces.append(Piece("same", "".join(before[x : x + length])))
        old, new = x + length, y + length
    return pieces
