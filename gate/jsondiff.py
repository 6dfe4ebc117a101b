"""The difference between two JSON documents, as changed leaves and list items."""

from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple

ABSENT: Any = object()

Path = tuple[str, ...]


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


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def canonical(value: Any) -> Any:
    """One spelling for all documents with no `changes` between them, given sorted keys."""
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _comparable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    return Truth(value) if isinstance(value, bool) else value


def _changes(old: Any, new: Any, path: Path) -> Iterator[Change]:
    if old == new:
        return
    before, after = _opened(old, new), _opened(new, old)
    if isinstance(before, dict) and isinstance(after, dict) and (before or after):
        for key in sorted(before.keys() | after.keys()):
            yield from _changes(before.get(key, ABSENT), after.get(key, ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list) and (before or after):
        yield from (Change(path, *pair) for pair in _changed_items(before, after))
    else:
        # Another type took its place: as many changes as the larger side has parts.
        sides = [list(_changes(old, ABSENT, path)), list(_changes(ABSENT, new, path))] if _both(old, new) else []
        yield Change(path, old, new)
        yield from max(sides, key=len, default=[])[1:]


def _leaves(old: Any, new: Any, path: Path) -> Iterator[Change]:
    if old == new:
        return
    before, after = _opened(old, new), _opened(new, old)
    if isinstance(before, dict) and isinstance(after, dict) and (before or after):
        for key in sorted(before.keys() | after.keys()):
            yield from _leaves(before.get(key, ABSENT), after.get(key, ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list) and (before or after):
        for pair in _changed_items(before, after):
            yield from _leaves(*pair, path)
    elif _both(old, new) and (isinstance(old, dict | list) or isinstance(new, dict | list)):
        yield from _leaves(old, ABSENT, path)
        yield from _leaves(ABSENT, new, path)
    else:
        yield Change(path, old, new)


def _both(old: Any, new: Any) -> bool:
    return old is not ABSENT and new is not ABSENT


def _opened(value: Any, other: Any) -> Any:
    """An absent value stands for an empty one of the other's type."""
    return type(other)() if value is ABSENT and isinstance(other, dict | list) else value


def _changed_items(before: list[Any], after: list[Any]) -> Iterator[tuple[Any, Any]]:
    end, shorter = 0, min(len(before), len(after))
    start = next((i for i in range(shorter) if before[i] != after[i]), shorter)
    while end < shorter - start and before[-1 - end] == after[-1 - end]:
        end += 1
    before, after = before[start : len(before) - end], after[start : len(after) - end]
    for i in range(max(len(before), len(after))):
        old, new = (items[i] if i < len(items) else ABSENT for items in (before, after))
        if old != new:
            yield old, new
