"""Knows which keys each pod has, from a reading of the views that is at most a second old."""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

from learngate.events.errors import Error, Refused
from learngate.projections.queries.access import keys_of
from learngate.transport.mongo import MongoTransport
from learngate.transport.protocol import Document, Unreachable

_MOST_SECONDS = 1.0
_REFRESH_SECONDS = 0.5  # Ahead of time, so that a busy key never waits for a reading.
_READ_SECONDS = 3.0


class Member(NamedTuple):
    """A key that a pod has registered."""

    pod: str
    ledger: str
    public: str
    name: str
    role: str
    revoked: bool


class _Reading(NamedTuple):
    at: float
    members: dict[str, Member]


def unknown_key(pod: str, public: str) -> Refused:
    """The one answer for an unknown key, another pod's key and a pod that does not exist."""
    return Refused(
        f"This server has no pod {pod} that knows this key. If the name is right, an operator registers the key with "
        f"`learngate keys add {pod} NAME --role ROLE --public {public}`.",
        "unknown_key",
    )


def revoked_key() -> Refused:
    return Refused("This key is revoked. An operator can add a new one.", "revoked_key")


def database_fault(error: Error) -> Unreachable:
    """The error without its message, which names the server's own folders, database address and user."""
    return Unreachable(f"The server cannot use its database ({error.code}). Run `learngate status` there.", "database")


class Members:
    """Runs on the event loop. One read serves all who wait, so strangers can neither crowd out a key nor add reads."""

    def __init__(self, transport: MongoTransport) -> None:
        self._transport = transport
        self._readings: dict[str, _Reading] = {}
        self._wanted: set[str] = set()
        self._next: asyncio.Task[Exception | None] | None = None
        self._one_at_a_time = asyncio.Lock()

    async def find(self, pod: str, public: str) -> Member:
        """Raises Refused unless the pod has this key and has not revoked it."""
        member, age = self._known(pod, public)
        if member is None or age > _MOST_SECONDS:  # An unknown key may have been added a moment ago.
            asked = time.monotonic()
            if error := await asyncio.shield(self._read_soon(pod)):
                raise error.with_traceback(None)
            if (member := self._known(pod, public)[0]) is None:
                raise unknown_key(pod, public)
            if self._readings[pod].at < asked:
                raise Unreachable(f"Pod {pod} has no view of its keys. Wait for its rebuild, or run one.", "no_views")
        if member.revoked:
            raise revoked_key()
        return member

    def still_has(self, member: Member) -> bool:
        """Whether the latest reading has the key as it was. It never waits."""
        return self._known(member.pod, member.public)[0] == member

    def _known(self, pod: str, public: str) -> tuple[Member | None, float]:
        if (reading := self._readings.get(pod)) is None:
            return None, 0.0
        if (age := time.monotonic() - reading.at) > _REFRESH_SECONDS:
            self._read_soon(pod)
        return reading.members.get(public), age

    def _read_soon(self, pod: str) -> asyncio.Task[Exception | None]:
        """A reading that has not begun yet."""
        self._wanted.add(pod)
        self._next = self._next or asyncio.create_task(self._read())
        return self._next

    async def _read(self) -> Exception | None:
        async with self._one_at_a_time:
            pods, self._wanted, self._next, began = list(self._wanted), set(), None, time.monotonic()
            try:
                found = await asyncio.to_thread(self._members_of, pods)
            except Error as error:  # Its message is for the server's operator, and those who wait may be strangers.
                return database_fault(error)
            self._readings |= {pod: _Reading(began, members) for pod, members in found.items()}
            return None

    def _members_of(self, pods: list[str]) -> dict[str, dict[str, Member]]:
        with self._transport.time_limit(_READ_SECONDS):
            return {view["_id"]: _members(view) for view in self._transport.on_ledger(keys_of, pods)}


def _members(view: Document) -> dict[str, Member]:
    with suppress(KeyError, TypeError):  # One pod's damaged view must not shut the other pods' keys out.
        return {
            key["key"]: Member(view["_id"], view["ledger"], key["key"], key["name"], key["role"], key["revoked"])
            for key in view["keys"]
        }
    return {}
