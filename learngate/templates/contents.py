"""The templates in a content: its strings, and a chat's placeholder messages."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from learngate.events.policy import Dialect
from learngate.events.work import spend
from learngate.templates import format_strings, guess, jinja, mustache
from learngate.templates.template import Template

_BRACED_NAME = re.compile(r"\{{1,2} ?(\w+) ?\}{1,2}")


def parser(dialect: Dialect) -> Callable[[str], Template]:
    """The function that parses one content's texts. It raises any kind of error for one that does not parse."""
    parsers: dict[str, Callable[[str], Template]] = {
        "jinja": jinja.Parser(),
        "mustache": mustache.parse,
        "format": format_strings.parse,
    }
    parse = parsers.get(dialect, guess.parse)
    opening = re.compile({"jinja": r"\{[{%#]", "mustache": r"\{\{"}.get(dialect, "[{}]"))
    return lambda text: parse(text) if opening.search(text) else Template(lambda *_: text, literal=text)


def placeholder(message: Any) -> str | None:
    """The name of the list of messages that this item of a list stands for, if it is a placeholder."""
    match message:
        case {"type": "placeholder", "name": str(name)} | {"role": "placeholder", "name": str(name)}:
            return name
        case {"role": "placeholder", "content": str(text)} | ["placeholder", str(text)]:
            return found[1] if (found := _BRACED_NAME.fullmatch(text)) else None
    return None


def parts(content: Any) -> Iterator[tuple[tuple[str, ...] | None, str]]:
    """Each string with the keys that lead to it, and each placeholder's name with None."""
    # Nested generators would hand each string up through every level.
    stack: list[tuple[tuple[str, ...], Any, bool]] = [((), content, False)]
    while stack:
        path, value, is_item = stack.pop()
        if isinstance(value, str):
            yield path, value
        elif not isinstance(value, dict | list):
            continue
        elif is_item and (name := placeholder(value)) is not None:
            yield None, name
        elif isinstance(value, dict):
            spend(2 + len(value) * 0.8)
            stack += [((*path, key), value[key], False) for key in reversed(value) if not _is_unfilled(value, key)]
        else:
            spend(2 + len(value) / 2)
            stack += [(path, item, True) for item in reversed(value)]


def _is_unfilled(field: dict[str, Any], key: str) -> bool:
    """DSPy saves "${answer}" for a field that has no description, and fills nothing in there."""
    if key != "description" or "prefix" not in field:
        return False
    return isinstance(field[key], str) and re.fullmatch(r"\$\{\w+\}", field[key]) is not None
