"""The difference between two JSON documents, as changed leaves and list items."""

from collections.abc import Callable, Iterator
from enum import Enum
from itertools import zip_longest
from typing import Any, NamedTuple

from learngate.events.work import remembered, spend
from learngate.gate.textdiff import common_ends

ABSENT: Any = object()

Path = tuple[str, ...]

_NESTED = (dict, list)


class Truth(Enum):
    """Stands for a boolean, which Python takes to equal 0 or 1. Then `==` compares whole documents, and in C."""

    FALSE = False
    TRUE = True


class Change(NamedTuple):
    """One leaf or list item. `old` or `new` is ABSENT where it was added or removed. A boolean is a Truth."""

    path: Path
    old: Any
    new: Any


def changes(old: Any, new: Any) -> Iterator[Change]:
    """What differs after parsing: 1 is 1.0, but it is not true."""
    return _changes(_comparable(old), _comparable(new), ())


def leaves(old: Any, new: Any) -> Iterator[Change]:
    """Every scalar that differs, however deep inside a changed list item or a replaced value."""
    return _leaves(_comparable(old), _comparable(new), ())


def reorders(old: Any, new: Any) -> list[Path]:
    """The objects in which keys that both documents have stand in another order."""
    found: list[Path] = []
    stack: list[tuple[Path, Any, Any]] = [((), old, new)]
    while stack:
        path, old, new = stack.pop()
        spend(8)
        if isinstance(old, dict) and isinstance(new, dict):
            shared = [key for key in old if key in new]
            found += [path] * (shared != [key for key in new if key in old])
            stack += [((*path, key), old[key], new[key]) for key in shared if type(old[key]) in _NESTED]
        elif isinstance(old, list) and isinstance(new, list):
            # Items that were added or removed must not shift the ones after them.
            end = common_ends(old, new)[1]
            pairs = [
                *zip(old[: len(old) - end], new[: len(new) - end], strict=False),
                *zip(old[::-1][:end], new[::-1], strict=False),
            ]
            stack += [(path, was, now) for was, now in pairs if type(was) in _NESTED]
    return found


def at(value: Any, dotted: str) -> Iterator[Any]:
    """The values at a dotted path from the top. A number picks a list's item, and * stands for any one key or item."""
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in parts:
        spend(1.5)
        # A key may have dots of its own.
        for name in dict.fromkeys((str(key), "*")):
            if dotted == name:
                yield item
            elif dotted.startswith(f"{name}."):
                yield from at(item, dotted[len(name) + 1 :])


def strings(value: Any) -> Iterator[str]:
    stack = [value]
    while stack:
        if isinstance(value := stack.pop(), str):
            yield value
        elif isinstance(value, _NESTED):
            spend(0.5 + len(value) / 4)
            stack += reversed(value.values() if isinstance(value, dict) else value)


@remembered
def text_by_path(value: Any) -> dict[Path, str]:
    """The strings under each path of keys, one a line. A list's items share its path."""
    found: dict[Path, list[str]] = {}
    for path, _, leaf in leaves(ABSENT, value):
        if isinstance(leaf, str):
            found.setdefault(path, []).append(leaf)
    return {path: "\n".join(texts) for path, texts in found.items()}


def canonical(value: Any) -> Any:
    """One spelling for all documents with no `changes` between them, given sorted keys."""
    return _converted(value, float, lambda number: int(number) if number.is_integer() else number)


@remembered
def _comparable(value: Any) -> Any:
    return _converted(value, bool, {False: Truth.FALSE, True: Truth.TRUE}.get)


def _converted(value: Any, scalar: type, convert: Callable[[Any], Any]) -> Any:
    """A copy in which each value of the type `scalar` is converted."""
    visited = (dict, list, scalar)

    def copy(value: Any) -> Any:
        if type(value) is dict:
            spend(1 + len(value) / 4)
            return {key: copy(item) if type(item) in visited else item for key, item in value.items()}
        if type(value) is list:
            spend(1.5 + len(value) / 10)
            return [copy(item) if type(item) in visited else item for item in value]
        return convert(value) if type(value) is scalar else value

    return copy(value)


# The two walks keep their own stacks: nested generators would hand each change up through every level.


def _changes(old: Any, new: Any, path: Path) -> Iterator[Change]:
    stack = [(path, old, new)]
    while stack:
        path, old, new = stack.pop()
        if old == new:
            continue
        spend(8)
        before, after = _opened(old, new), _opened(new, old)
        if isinstance(before, dict) and isinstance(after, dict) and (before or after):
            stack += _members(before, after, path)
        elif isinstance(before, list) and isinstance(after, list) and (before or after):
            for pair in _changed_items(before, after):
                spend(1)
                yield Change(path, *pair)
        else:
            # Another type took its place: as many changes as the larger side has parts.
            yield Change(path, old, new)
            if _both(old, new):
                yield from max(list(_changes(old, ABSENT, path)), list(_changes(ABSENT, new, path)), key=len)[1:]


def _leaves(old: Any, new: Any, path: Path) -> Iterator[Change]:
    stack = [(path, old, new)]
    while stack:
        path, old, new = stack.pop()
        if old == new:
            continue
        spend(6 + len(path) / 10)
        if type(old) not in _NESTED and type(new) not in _NESTED:
            yield Change(path, old, new)
            continue
        before, after = _opened(old, new), _opened(new, old)
        if isinstance(before, dict) and isinstance(after, dict) and (before or after):
            stack += _members(before, after, path)
        elif isinstance(before, list) and isinstance(after, list) and (before or after):
            stack += [(path, was, now) for was, now in reversed(_changed_items(before, after))]
        elif _both(old, new):
            stack += [(path, ABSENT, new), (path, old, ABSENT)]
        else:
            yield Change(path, old, new)


def _members(before: dict[str, Any], after: dict[str, Any], path: Path) -> list[tuple[Path, Any, Any]]:
    """Last key first, as a stack needs them."""
    spend((len(before) + len(after)) * (1.2 + len(path) / 20))
    keys = sorted(before.keys() | after.keys(), reverse=True)
    return [((*path, key), before.get(key, ABSENT), after.get(key, ABSENT)) for key in keys]


def _both(old: Any, new: Any) -> bool:
    return old is not ABSENT and new is not ABSENT


def _opened(value: Any, other: Any) -> Any:
    """An absent value stands for an empty one of the other's type."""
    return type(other)() if value is ABSENT and isinstance(other, _NESTED) else value


def _changed_items(before: list[Any], after: list[Any]) -> list[tuple[Any, Any]]:
    spend((len(before) + len(after)) / 4)
    if not before or not after:
        return list(zip_longest(before, after, fillvalue=ABSENT))
    start, end = common_ends(before, after)
    before, after = before[start : len(before) - end], after[start : len(after) - end]
    return [(old, new) for old, new in zip_longest(before, after, fillvalue=ABSENT) if old != new]
