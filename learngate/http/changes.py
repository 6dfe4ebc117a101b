"""A pod's changes in a fixed order, read from the versions view.

A version keeps the seq of its proposal, its verdict and each activation. So the whole sequence can be told again from
any point, by a role that may not read the log.
"""

import re
import sys
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple, Self

from learngate.events.errors import InvalidInput, Unavailable
from learngate.events.store.schema import VERSIONS, Db, Document
from learngate.http.models import Change

_WHOLE = sys.maxsize
_FIELDS = ("id", "kind", "number", "parent", "status", "reasons", "proposed", "decided", "activations")


class Place(NamedTuple):
    """After the `nth` change of commit `seq`, or by default after all of them."""

    seq: int
    nth: int = _WHOLE

    @classmethod
    def parse(cls, text: str) -> Self:
        if not re.fullmatch(r"[0-9]{1,18}(-[0-9]{1,9})?", text):
            raise InvalidInput("Resume from an event's id, such as 12-1, or from a commit's seq.")
        return cls(*map(int, text.split("-")))

    def __str__(self) -> str:
        return str(self.seq) if self.nth == _WHOLE else f"{self.seq}-{self.nth}"


def between(db: Db, pod: str, after: Place, position: int) -> list[tuple[Place, Change]]:
    """`position` must have been read first: the projector writes it last, so all up to it is there to be found."""
    found = db[VERSIONS].find({"pod": pod, "seq": {"$gte": after.seq}}, _FIELDS)
    versions = {version["number"]: version for version in found}  # One rewritten during the scan comes twice.
    ranked = sorted((each for version in versions.values() for each in _changes(version)), key=lambda each: each[0])
    placed = [
        (Place(seq, nth), change)
        for seq, commit in groupby((change for _, change in ranked), lambda change: change.seq)
        for nth, change in enumerate(commit, 1)
        if after < (seq, nth) and seq <= position
    ]
    if placed and db[VERSIONS].count_documents({"pod": pod}) < max(versions):
        raise Unavailable("The views are being rebuilt.")
    return placed


def _changes(version: Document) -> Iterator[tuple[tuple[int, int, str, int], Change]]:
    kind, number, rejected = version["kind"], version["number"], version["status"] == "rejected"
    about = {"kind": kind, "version": version["id"]}
    if version["parent"] or rejected:  # Otherwise it is a baseline, which nobody proposed.
        seq = version["proposed"]["seq"]
        yield (seq, 0, "", number), Change(type="proposed", seq=seq, **about)
    for each in version["activations"]:
        change = Change(type="activated", seq=each["seq"], cause=each["cause"], undid=each["undid"], **about)
        yield (change.seq, 1, kind, each["order"]), change
    if rejected:
        seq = version["decided"]
        yield (seq, 2, "", number), Change(type="rejected", seq=seq, reasons=version["reasons"], **about)
