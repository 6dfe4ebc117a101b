"""Strict JSON, apart from the field types so that a process can use it without loading pydantic."""

from typing import Any

import jiter


def parse_json(data: str | bytes) -> Any:
    """Parse JSON that has one meaning: no NaN, no repeated key. Raises ValueError."""
    raw = data.encode() if isinstance(data, str) else data
    return jiter.from_json(raw, allow_inf_nan=False, catch_duplicate_keys=True)
