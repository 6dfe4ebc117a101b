"""A pod's proposals, needs for approval, activations and rejections in a fixed order, from the versions view.

A version keeps the seq of its proposal, its verdict and each activation. So the whole sequence can be repeated from
any point, by a role that may not read the log.
"""

import re
import sys
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple, Self

from learngate.events.errors import InvalidInput, Unavailable
from learngate.http.models import Change
from learngate.projections.queries import approvals, browsing
from learngate.transport.protocol import Document, Transport

_LAST = sys.maxsize


class EventId(NamedTuple):
    """A point in the event stream: after the `nth` change of commit `seq`, or by default after all of them."""

    seq: int
    nth: int = _LAST

    @classmethod
    def parse(cls, text: str) -> Self:
        if not re.fullmatch(r"[0-9]{1,18}(-[0-9]{1,9})?", text):
            raise InvalidInput("Resume from an event's id, such as 12-1, or from a commit's seq.")
        return cls(*map(int, text.split("-")))

    def __str__(self) -> str:
        return str(self.seq) if self.nth == _LAST else f"{self.seq}-{self.nth}"


def between(transport: Transport, pod: str, after: EventId, position: int) -> tuple[list[tuple[EventId, Change]], bool]:
    """The changes up to the views' `position`, and whether there are later ones.

    Read the position first: the projector writes it last, so none is missing.
    """
    versions = {version["number"]: version for version in transport.read(pod, browsing.changed_since, after.seq)}
    ranked = sorted((each for version in versions.values() for each in _changes(version)), key=lambda each: each[0])
    needed = set(transport.read(pod, approvals.needed_since, after.seq)) if versions else set()
    waited = {
        each["id"] for each in versions.values() if each["id"] in needed and each["decided"] != each["proposed"]["seq"]
    }
    found = [
        (EventId(seq, nth), change)
        for seq, commit in groupby((change for _, change in ranked), lambda change: change.seq)
        for nth, change in enumerate(commit, 1)
        if after < (seq, nth) and seq <= position and (change.type != "awaiting_approval" or change.version in waited)
    ]
    if found and transport.read(pod, browsing.count_versions) < max(versions):
        raise Unavailable("The views are being rebuilt.")
    return found, any(change.seq > position for _, change in ranked[-1:])


def _changes(version: Document) -> Iterator[tuple[tuple[int, int, str, int], Change]]:
    kind, number, rejected = version["kind"], version["number"], version["status"] == "rejected"
    about = {"kind": kind, "version": version["id"]}
    if version["parent"] or rejected:  # Otherwise it is a baseline, which nobody proposed.
        seq = version["proposed"]["seq"]
        yield (seq, 0, "", number), Change(type="proposed", seq=seq, **about)
        # Last in its commit, and numbered whether or not it is sent, so that no other event's id depends on it.
        yield (seq, 3, "", number), Change(type="awaiting_approval", seq=seq, **about)
    for each in version["activations"]:
        change = Change(type="activated", seq=each["seq"], cause=each["cause"], undid=each["undid"], **about)
        yield (change.seq, 1, kind, each["order"]), change
    if rejected:
        seq = version["decided"]
        yield (seq, 2, "", number), Change(type="rejected", seq=seq, reasons=version["reasons"], **about)
