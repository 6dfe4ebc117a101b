"""A pod's changes as server-sent events. They are read and encoded once, and each stream keeps only its place."""

import asyncio
from bisect import bisect_right
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple

from fastapi.sse import format_sse_event
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from learngate.client.session import Session
from learngate.events.errors import Refused, Unavailable
from learngate.http import changes
from learngate.http.changes import EventId
from learngate.http.watchers import Follower, Watchers
from learngate.projections import queries
from learngate.transport.protocol import Transport

_TIMEOUT_SECONDS = 2.0
_BATCH_EVENTS = 100
_HEARTBEAT = format_sse_event(comment="heartbeat")


class EventStream(StreamingResponse):
    """A response of encoded events. FastAPI's own costs each stream two more tasks, two queues and a timer."""

    media_type = "text/event-stream"

    def __init__(self, content: AsyncGenerator[bytes, None], status_code: int = 200) -> None:
        super().__init__(content, status_code, {"Cache-Control": "no-cache, no-store", "X-Accel-Buffering": "no"})
        self._content = content

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._content):
            await super().__call__(scope, receive, send)


class _Event(NamedTuple):
    id: EventId
    encoded: bytes


def starting_id(session: Session, resume: str | None) -> EventId:
    """Where a stream starts: after the id that the reader gave, or else now."""
    given, position = EventId.parse(resume) if resume else None, _position(session.transport, session.pod)
    if given and given.seq > position:
        message = f"The views are only at seq {position}. If the database was restored, start again without an id."
        raise Refused(message, "unknown_position")
    return given or EventId(position)


async def events(watchers: Watchers, pod: str, last: EventId, follower: Follower) -> AsyncGenerator[bytes, None]:
    """Every change after `last`, for as long as the follower is open."""
    # With an id, so that a reader who is cut off before the first change can still resume.
    yield format_sse_event(id=str(last), event="ready", data_str="{}", retry=1000)
    seen = None
    async with aclosing(watchers.follow(pod, "versions", _read_events, follower)) as readings:
        async for known in readings:
            if known is not None and known is not seen:
                first = bisect_right(known, last, key=lambda each: each.id)
                for start in range(first, len(known), _BATCH_EVENTS):
                    if start > first and not await _goes_on(follower):
                        return
                    batch = known[start : start + _BATCH_EVENTS]
                    last = batch[-1].id
                    yield b"".join(each.encoded for each in batch)
                seen = known
            else:
                yield _HEARTBEAT


async def _goes_on(follower: Follower) -> bool:
    await asyncio.sleep(0)  # A long replay to a quick reader would never give up the loop.
    return follower.is_open()


def _read_events(transport: Transport, pod: str, known: list[_Event] | None) -> tuple[list[_Event], bool]:
    """All the pod's events, and whether the projector is part of the way through more."""
    with transport.time_limit(_TIMEOUT_SECONDS):
        position = _position(transport, pod)
    # The last known event is read again. If it has changed, the database was restored or the views were rebuilt.
    after = EventId(known[-1].id.seq, known[-1].id.nth - 1) if known else EventId(0)
    found, unfinished = changes.between(transport, pod, after, position)
    new = [
        _Event(id, format_sse_event(id=str(id), event=each.type, data_str=each.model_dump_json(exclude_none=True)))
        for id, each in found
    ]
    if not known:
        return new, unfinished
    if new[:1] != known[-1:]:
        return _read_events(transport, pod, None)
    return known + new[1:], unfinished


def _position(transport: Transport, pod: str) -> int:
    if not (seq := transport.read(pod, queries.position).get("seq")):
        raise Unavailable("The pod has no views yet. `learngate status` shows whether the projector runs.")
    return int(seq)
