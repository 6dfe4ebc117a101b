"""A pod's changes as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable

import pymongo
from pymongo.errors import PyMongoError

from learngate.client.client import Client
from learngate.events.errors import Error, Refused, Unavailable
from learngate.http import changes
from learngate.http.changes import Place
from learngate.http.models import Change
from learngate.projections import queries

HEARTBEAT_SECONDS = 5.0
_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 2.0


def starting_place(client: Client, resume: str | None) -> Place:
    place, position = Place.parse(resume) if resume else None, _position(client)
    if place and place.seq > position:
        message = f"The views are only at seq {position}. If the database was restored, start again without an id."
        raise Refused(message, "unknown_position")
    return place or Place(position)


async def events(client: Client, place: Place, wanted: Callable[[], bool]) -> AsyncIterator[str]:
    # With an id, so that a reader who is cut off before the first change can still resume.
    yield f"retry: 1000\nid: {place}\nevent: ready\ndata: {{}}\n\n"
    seen, beat = 0, time.monotonic()
    while wanted():
        try:
            # On the loop's own threads, which writes that wait for the worker cannot use up.
            seen, found = await asyncio.to_thread(_look, client, place, seen)
        except (Error, PyMongoError):
            found = []  # The place stays, so an outage only delays.
        for reached, change in found:
            if not wanted():
                return
            place = reached
            yield f"id: {place}\nevent: {change.type}\ndata: {change.model_dump_json(exclude_none=True)}\n\n"
        if time.monotonic() - beat >= HEARTBEAT_SECONDS:
            seen, beat = 0, time.monotonic()  # Look again too: a rebuild changes the views but not the position.
            yield ": heartbeat\n\n"
        await asyncio.sleep(_POLL_SECONDS)


def _look(client: Client, place: Place, seen: int) -> tuple[int, list[tuple[Place, Change]]]:
    with pymongo.timeout(_PATIENCE_SECONDS):
        position = _position(client)
    return position, [] if position == seen else changes.between(client._session.db, client.pod, place, position)


def _position(client: Client) -> int:
    if not (seq := queries.position(client._session.db, client.pod).get("seq")):
        raise Unavailable("The pod has no views yet. `learngate status` shows whether the projector runs.")
    return int(seq)
