"""How one policy differs from another, setting by setting."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from learngate.events.errors import some

_MOST_ITEMS = 20


class SettingChange(NamedTuple):
    """What was `removed` and `added` at a dotted path. Either may be empty. Of a list, only the items that differ."""

    path: str
    removed: str
    added: str


def policy_changes(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[SettingChange]:
    """Both policies have their defaults spelt out, so that a setting which returns to its default shows its value."""
    for name in old | new:
        path, before, after = prefix + name, old.get(name), new.get(name)
        if before == after:
            continue
        if isinstance(before, dict) and isinstance(after, dict):
            yield from policy_changes(before, after, f"{path}.")
        elif isinstance(before, list) and isinstance(after, list):
            removed, added = _only_in(before, after), _only_in(after, before)
            yield SettingChange(path, removed, added if removed or added else "the same items, in another order")
        else:
            yield SettingChange(path, _shown(before), _shown(after))


def _only_in(items: list[Any], others: list[Any]) -> str:
    known = set(map(repr, others))
    return some([_shown(item) for item in items if repr(item) not in known], _MOST_ITEMS)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        settings = (f"{name} = {_shown(item)}" for name, item in value.items() if item not in (None, [], {}))
        return f"{{{', '.join(settings)}}}"
    if isinstance(value, list):
        return f"[{_only_in(value, [])}]"
    return "" if value is None else json.dumps(value, ensure_ascii=False)
