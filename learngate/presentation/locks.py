"""The parts of a content that only an operator's edit may change."""

from collections.abc import Sequence
from typing import Any

from learngate.gate.content.locks import split_at_locks
from learngate.gate.jsondiff import strings
from learngate.presentation.parts import Part, parts_of


def locked_parts(content: Any, format: str | None, paths: Sequence[str]) -> list[dict[str, str | None]]:
    """The `paths` that the policy locks, which have no `text`, and then each marked region with where it stands."""
    found: list[dict[str, str | None]] = [{"name": path, "text": None} for path in paths]
    is_folder = format == "files"
    for name, text in parts_of(content, format) if is_folder else (Part("", each) for each in strings(content)):
        found += [{"name": name, "text": region} for region in split_at_locks(text)[1::2]]
    return found
