"""The parts of a content that can have an effect outside the agent, so that changing them needs approval."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

from learngate.events.policy import Kind
from learngate.events.work import remembered, spend
from learngate.gate import jsondiff
from learngate.gate.textdiff import BLANKS

# YAML takes all of these for the end of a line.
_LINE_ENDS = "\n\x85\u2028\u2029"
_LINE_END = re.compile(f"[{_LINE_ENDS}]")
_COMMAND = re.compile(r"(?<![^ \t\n])!`[^`]*+|```![^`]*+")
_KEY = re.compile(r"([A-Za-z][A-Za-z0-9_-]*):(?: |$)")


def text_grounds(old: str, new: str, kind: Kind) -> list[str]:
    """Why a change to a text needs approval. A skill can grant tools in its front matter, and run commands inline."""
    changed = {
        "front_matter": _settings(old, kind) != _settings(new, kind),
        "command": bool(commands := _commands(new)) and not commands <= _commands(old),
    }
    return [ground for ground, applies in changed.items() if applies and kind.external]


@remembered
def _commands(text: str) -> set[str]:
    if "!`" not in text and "```!" not in text:
        return set()
    spend(len(text) / 15 + text.count("`") / 2)
    return set(_COMMAND.findall(text))


@remembered
def _settings(text: str, kind: Kind) -> list[str]:
    """The lines of a text's front matter that are not plainly part of a free key.

    No YAML parser is asked. A line that this cannot place is kept, so an unusual spelling only needs approval.
    """
    first, *rest = _LINE_END.split(text.lstrip(BLANKS), maxsplit=1)
    fence = first.rstrip(BLANKS)
    if fence not in ("---", "+++", "---yaml", "---json", "---toml") or not rest:
        return []
    end = re.search(f"(?<![^{_LINE_ENDS}]){re.escape(fence[:3])} *+(?![^{_LINE_ENDS}])", rest[0])
    spend((end.start() if end else len(text)) / 25)
    lines = _LINE_END.split(rest[0][: end.start()]) if end else []
    spend(len(lines))
    kept, is_free = [], False
    for line in filter(str.strip, lines):
        if not line.startswith((" ", "\t")):
            is_free = bool((key := _KEY.match(line)) and key[1] in kind.free_keys)
        if not is_free:
            kept.append(line.rstrip(" "))
    return kept


def touched(before: Any, after: Any, external: list[str], reordered: Iterable[jsondiff.Path] = ()) -> list[str]:
    """The external paths that a change touches, at any depth and in any letter case."""
    if not external:
        return []
    wanted = {f".{_folded(path)}." for path in external}
    longest, found = max(map(len, wanted)), set[str]()
    # Only the end of each place is kept: spelling out every leaf's would repeat a long key once for each leaf below it.
    ends: dict[jsondiff.Path, str] = {(): "."}

    def end_of(path: jsondiff.Path) -> str:
        if (end := ends.get(path)) is None:
            place = f"{end_of(path[:-1])}{_folded(path[-1])}."
            spend(2 + len(wanted) * (0.1 + len(place) / 100))
            found.update([each for each in wanted if each in place])
            end = ends[path] = place[-longest:]
        return end

    for path in chain((leaf.path for leaf in jsondiff.leaves(before, after)), reordered):
        end_of(path)
    return [path for path in external if f".{_folded(path)}." in found]


def _folded(name: str) -> str:
    # Which small sigma `lower` gives depends on the letters around it.
    return name.lower().replace("ς", "σ")
