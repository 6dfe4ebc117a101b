"""The places in a JSON content that a change touches, each named by its whole path."""

import json
import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from learngate.gate.jsondiff import ABSENT
from learngate.gate.textdiff import common_ends

MOST_PATHS = 50
_LONGEST_VALUE = 60
_BARE_KEY = re.compile(r"[\w$@-]+")
# What a chat's diff already names.
_MESSAGE = re.compile(r"(messages)?\[\d+\](\.content|\.role)?")


def changed_paths(old: Any, new: Any, *, is_chat: bool = False) -> list[dict[str, str]]:
    """Each `path` that differs, with its `change` in words. One more than `MOST_PATHS` means that there are more."""
    if type(old) is not type(new) or not isinstance(old, dict | list):
        return []
    found = (each for each in _differences(old, new) if not (is_chat and _MESSAGE.fullmatch(each[0])))
    return [{"path": path, "change": _in_words(was, now)} for path, was, now in islice(found, MOST_PATHS + 1)]


def _path_of(path: str, key: str) -> str:
    """The path of a key in the object at `path`. A key that could pass for a path of its own is quoted."""
    return f"{path}{'.' * bool(path)}{key}" if _BARE_KEY.fullmatch(key) else f"{path}[{_spelt(key)}]"


def _differences(old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    stack = [("", old, new)]
    while stack:
        path, old, new = stack.pop()
        if isinstance(old, dict) and isinstance(new, dict):
            stack += [(_path_of(path, key), old.get(key, ABSENT), new.get(key, ABSENT)) for key in reversed(new | old)]
        elif isinstance(old, list) and isinstance(new, list):
            # An item that was added or removed must not make those after it look changed.
            start, end = common_ends(list(map(_spelt, old)), list(map(_spelt, new)))
            pairs = zip_longest(old[start : len(old) - end], new[start : len(new) - end], fillvalue=ABSENT)
            stack += reversed([(f"{path}[{index}]", *pair) for index, pair in enumerate(pairs, start)])
        elif type(old) is not type(new) or old != new:
            yield path, old, new


def _in_words(old: Any, new: Any) -> str:
    """A long value is left to the diff."""
    values = [_spelt(value) for value in (old, new) if value is not ABSENT]
    change = "added" if old is ABSENT else "removed" if new is ABSENT else "changed"
    if max(map(len, values)) > _LONGEST_VALUE:
        return change
    return f"changed from {values[0]} to {values[1]}" if values[1:] else f"{change}: {values[0]}"


def _spelt(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
