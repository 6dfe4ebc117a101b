"""The difference between two JSON documents, as changed leaves and list items."""

from collections.abc import Iterator
from typing import Any, NamedTuple

ABSENT: Any = object()

Path = tuple[str, ...]


class Change(NamedTuple):
    """One leaf or list item. `old` or `new` is ABSENT where it was added or removed."""

    path: Path
    old: Any
    new: Any


def same(old: Any, new: Any) -> bool:
    """Equal after parsing: 1 is 1.0, but it is not true."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same, old, new))
    return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)


def changes(old: Any, new: Any, path: Path = ()) -> Iterator[Change]:
    if same(old, new):
        return
    before, after = _opened(old, new), _opened(new, old)
    if isinstance(before, dict) and isinstance(after, dict) and (before or after):
        for key in sorted(before.keys() | after.keys()):
            yield from changes(before.get(key, ABSENT), after.get(key, ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list) and (before or after):
        yield from (Change(path, *pair) for pair in _changed_items(before, after))
    else:
        # Another type took its place: as many changes as the larger side has parts.
        sides = [list(changes(old, ABSENT, path)), list(changes(ABSENT, new, path))] if _both(old, new) else []
        yield Change(path, old, new)
        yield from max(sides, key=len, default=[])[1:]


def leaves(old: Any, new: Any, path: Path = ()) -> Iterator[Change]:
    """Every scalar that differs, however deep inside a changed list item or a replaced value."""
    if same(old, new):
        return
    before, after = _opened(old, new), _opened(new, old)
    if isinstance(before, dict) and isinstance(after, dict) and (before or after):
        for key in sorted(before.keys() | after.keys()):
            yield from leaves(before.get(key, ABSENT), after.get(key, ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list) and (before or after):
        for pair in _changed_items(before, after):
            yield from leaves(*pair, path)
    elif _both(old, new) and (isinstance(old, dict | list) or isinstance(new, dict | list)):
        yield from leaves(old, ABSENT, path)
        yield from leaves(ABSENT, new, path)
    else:
        yield Change(path, old, new)


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def canonical(value: Any) -> Any:
    """One spelling for all documents that are the `same`, given sorted keys."""
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _both(old: Any, new: Any) -> bool:
    return old is not ABSENT and new is not ABSENT


def _opened(value: Any, other: Any) -> Any:
    """An absent value stands for an empty one of the other's type."""
    return type(other)() if value is ABSENT and isinstance(other, dict | list) else value


def _changed_items(before: list[Any], after: list[Any]) -> Iterator[tuple[Any, Any]]:
    end, shorter = 0, min(len(before), len(after))
    start = next((i for i in range(shorter) if not same(before[i], after[i])), shorter)
    while end < shorter - start and same(before[-1 - end], after[-1 - end]):
        end += 1
    before, after = before[start : len(before) - end], after[start : len(after) - end]
    for i in range(max(len(before), len(after))):
        old, new = (items[i] if i < len(items) else ABSENT for items in (before, after))
        if not same(old, new):
            yield old, new
