"""The work that every contestant does: events of about 400 bytes, each with its own prose."""

import secrets
from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")
Event = dict[str, Any]

WRITERS, BATCH = 8, 100
PROMPT = "You answer questions about a codebase. Be brief, and say when you do not know.\n" * 10

_PHRASES = (
    "The agent opened {file} and read {n} lines.",
    "It asked which branch to use, then waited {n} seconds.",
    "Two people edited {file} within {n} minutes of each other.",
    "The tool call returned {n} rows (status: ok).",
    "A reviewer said that the answer was too long.",
    "It retried the search with a narrower query, and found {file}.",
)
_FILES = ("src/auth.ts", "README.md", "billing/invoice.py", "docs/setup.md")


def changed_prompt() -> str:
    return f"{PROMPT}Rule {secrets.token_hex(4)}.\n"


def notes(version: str, count: int, seed: int) -> list[Event]:
    """Observations from traces: nearly all free text, so each is screened, salted, hashed and stored apart."""
    random = Random(seed)
    return [
        {"type": "EvidenceRecorded", "version": version, "form": "trace", "note": prose(random, 315)}
        for _ in range(count)
    ]


def prose(random: Random, length: int) -> str:
    phrases = (
        each.format(file=random.choice(_FILES), n=random.randrange(999)) for each in random.choices(_PHRASES, k=9)
    )
    return " ".join(phrases)[:length]


def batches(items: list[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
