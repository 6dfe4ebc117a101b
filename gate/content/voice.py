"""The rule that an intrusive channel, such as voice, never becomes the default route."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from learngate.events.decided import Check, Reason, Rule
from learngate.events.policy import Kind
from learngate.events.work import remembered, spend
from learngate.gate import jsondiff
from learngate.gate.jsondiff import Path

_ANYTHING = ("*", "**", ".*", "_", "any", "all", "default", "else", "otherwise")
_DEFAULT_KEY = re.compile(r"default.*|.*[_.-]default|fallback.*|catch.?all|else|otherwise|\.?\*+", re.DOTALL)
# What stands under these keys is said about a route, and is not where it leads.
_ASIDE_KEY = re.compile("name|id|label|description|note|comment|priority|enabled")
_EXCEPTION_KEY = re.compile(r"never|not|avoid|(except|exclude|disable|escalat|on_|if_|when|unless).*", re.DOTALL)

FindDefaults = Callable[[Any, Kind], set[Path]]


def is_intrusive(channel: object, kind: Kind) -> bool:
    spend(1 + (len(channel) / 100 if isinstance(channel, str) else 0))
    return isinstance(channel, str) and channel.strip().lower() in [name.lower() for name in kind.intrusive]


def voice_checks(before: Any, after: Any, kind: Kind, find_defaults: FindDefaults) -> list[Check]:
    """`before` is None for a baseline. What `find_defaults` sees must be new, or no later change could pass."""
    if not kind.routes or isinstance(after, str):
        return []
    defaults = _named(after, "default") if isinstance(after, dict) else []
    channels = [_named(value, "channel", "channels") if isinstance(value, dict) else value for value in defaults]
    plain = any(is_intrusive(channel, kind) for channel in jsondiff.strings(channels))
    if plain or find_defaults(after, kind) - find_defaults(before, kind):
        return [Check.failed(Rule.VOICE_DEFAULT, Reason.VOICE_DEFAULT, "default_intrusive", channels=kind.intrusive)]
    return [Check.passed(Rule.VOICE_DEFAULT, "default_quiet")]


@remembered
def intrusive_defaults(document: Any, kind: Kind) -> set[Path]:
    """The places, at any depth, where whatever no other rule matches goes to an intrusive channel."""
    found = {(path,) for path in kind.defaults if any(_leads_there(each, kind) for each in jsondiff.at(document, path))}
    return found | set(_unnamed_defaults(document, (), kind))


def _unnamed_defaults(value: Any, path: Path, kind: Kind) -> Iterator[Path]:
    spend(8 if isinstance(value, dict) else 2)
    if isinstance(value, list):
        for item in value:
            is_rule = isinstance(item, dict) and path[-1:] in ((), ("rules",), ("routes",))
            yield from [path] if is_rule and _matches_everything(item, kind) else _unnamed_defaults(item, path, kind)
    elif isinstance(value, dict):
        if _is_marked_default(value, kind):
            yield path
        for key, item in value.items():
            spend(2 + len(key) / 20)
            place = (*path, key.strip().lower())
            if not _DEFAULT_KEY.fullmatch(place[-1]):
                yield from _unnamed_defaults(item, place, kind)
            elif _leads_there(item, kind):
                yield place


def _leads_there(route: Any, kind: Kind) -> bool:
    """Whether a route names an intrusive channel, under whichever key, or switches one on."""
    spend(1)
    if isinstance(route, dict):
        spend(2 * len(route) + sum(map(len, route)) / 50)
        return any(
            (is_intrusive(key, kind) and _is_on(value)) or _leads_there(value, kind)
            for key, value in route.items()
            if not _ASIDE_KEY.fullmatch(name := key.strip().lower()) or name in ("name", "id")
            if not _EXCEPTION_KEY.fullmatch(name)
        )
    return any(_leads_there(item, kind) for item in route) if isinstance(route, list) else is_intrusive(route, kind)


def _is_on(value: Any) -> bool:
    return value.get("enabled", True) is not False if isinstance(value, dict) else value not in (False, None, "off")


def _is_marked_default(rule: dict[str, Any], kind: Kind) -> bool:
    """Whether a rule says `"default": true`, or has a wildcard for its only condition."""
    if any(value is True and _DEFAULT_KEY.fullmatch(key.strip().lower()) for key, value in rule.items()):
        return _leads_there(rule, kind)
    return any(value in _ANYTHING[:3] for value in rule.values()) and _matches_everything(rule, kind)


def _matches_everything(rule: dict[str, Any], kind: Kind) -> bool:
    """Whether a rule leads to an intrusive channel, and says nothing else but wildcards."""
    said = {key: value for key, value in rule.items() if not _ASIDE_KEY.fullmatch(key.strip().lower())}
    conditions = [value for value in said.values() if not _leads_there(value, kind)]
    return len(conditions) < len(said) and all(map(_is_wildcard, conditions))


def _is_wildcard(condition: Any) -> bool:
    spend(1)
    if isinstance(condition, list):
        return not condition or any(map(_is_wildcard, condition))
    if isinstance(condition, dict):
        return all(map(_is_wildcard, condition.values()))
    return condition is None or (isinstance(condition, str) and condition.strip().lower() in _ANYTHING)


def _named(document: dict[str, Any], *names: str) -> list[Any]:
    return [value for key, value in document.items() if key.strip().lower() in names]
