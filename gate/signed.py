"""The signed records that a pod keeps so that its clients can check what they serve."""

from typing import NamedTuple


class Terms(NamedTuple):
    """What a serving statement says of a kind. Each arm is the fields of a `ServedArm`, in order."""

    key_changes: int
    format: str
    template: str
    provenance: str
    version: tuple[str, str]
    trial: tuple[str, str, float, str] | None
    holdback: tuple[str, str, float, str] | None


class SignedStatement(NamedTuple):
    terms: Terms
    text: str
    worker: str
    signature: str


class KeyChange(NamedTuple):
    """A submission that added or revoked an operator's or a worker's key, as its author signed it."""

    author: str
    id: str
    signature: str
    body: str
