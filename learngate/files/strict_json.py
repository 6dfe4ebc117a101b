"""JSON and JSON Lines that have one meaning, with the line of every record and every mistake."""

import json
import math
import re
from pathlib import Path
from typing import Any

from learngate.events import limits
from learngate.events.fields import parse_json
from learngate.files.source import problem

_POSITION = re.compile(r"(.*) at line (\d+) column (\d+)", re.DOTALL)
_START = re.compile(r"""\s*(\{|\[\s*([\[{"'\]]|-?[\d.]+\s*[,\]]|\Z))""")
_GAP = re.compile(r"[\s,]*")
_LINE_END = re.compile(r"\r\n|\r|\n")


def looks_like_json(text: str) -> bool:
    """Whether the text sets out to be an object or an array, unlike a title such as "[draft] scores"."""
    return bool(_START.match(text))


def parse_value(text: str, path: Path, first_line: int = 1) -> Any:
    if not text.strip():
        raise problem(path, None, "it is empty. Check the step that should have written the JSON.")
    try:
        value = parse_json(text)
    except ValueError as error:
        found = _POSITION.fullmatch(str(error))
        cause, line, column = (found[1], int(found[2]), int(found[3])) if found else (str(error), 1, 1)
        rest = text.split("\n")[line - 1].encode()[max(column - 2, 0) :].decode(errors="ignore")
        message = f"this is not valid JSON ({cause[:100]}, at column {column}). {_way_out(cause, rest)}"
        raise problem(path, first_line + line - 1, message) from None
    if _overflows(value):
        line = first_line if "\n" not in text.strip() else 0
        raise problem(path, line, "a number is too large for a double. Scale it down.")
    return value


def parse_records(text: str, path: Path) -> tuple[str, list[tuple[int, Any]]]:
    """The format, "json" or "jsonl", and its values by line: an array's items, each line's value, or a lone value."""
    lines = [(number, line) for number, line in enumerate(_LINE_END.split(text), 1) if line.strip()]
    if len(lines) > 1 and (_is_whole(lines[0][1]) or (lines[0][1].startswith('{"') and lines[1][1].startswith('{"'))):
        return "jsonl", [(number, parse_value(line, path, number)) for number, line in lines]
    value = parse_value(text, path)
    if isinstance(value, list):
        return "json", list(zip(_item_lines(text, len(value)), value, strict=True))
    return "json", [(lines[0][0], value)]


def _is_whole(line: str) -> bool:
    try:
        parse_json(line)
    except ValueError:
        return False
    return True


def _item_lines(text: str, count: int) -> list[int]:
    """Where each item of a valid array starts. The strict parser keeps no positions."""
    decoder = json.JSONDecoder()
    lines, line, counted, position = [], 1, 0, text.index("[") + 1
    for _ in range(count):
        start = gap.end() if (gap := _GAP.match(text, position)) else position
        line += text.count("\n", counted, start)
        lines.append(line)
        counted, position = start, decoder.raw_decode(text, start)[1]
    return lines


def _overflows(value: Any) -> bool:
    """The parser turns 1e999 into infinity."""
    if isinstance(value, dict | list):
        return any(map(_overflows, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float) and math.isinf(value)


def _way_out(cause: str, rest: str) -> str:
    if "duplicate key" in cause:
        return "Keep one of the repeated keys."
    if "recursion" in cause:
        return f"It nests too deeply: the limit for content is {limits.NESTING} levels. Flatten it."
    if "EOF" in cause:
        return "It ends too soon. Check that it was written completely."
    if "trailing comma" in cause:
        return "Remove the comma."
    if re.match(r".?-?(NaN|Infinity)", rest):
        return "JSON has no NaN or Infinity. Write a number or null."
    if re.match(r".?(//|/\*|#|``)", rest):
        return "JSON has no comments or code fences. Remove them."
    return "Check the commas and brackets there, and use straight double quotes."
