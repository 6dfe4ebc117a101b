"""Counts what each caller holds, and refuses what would pass a cap.

A caller is any hashable value here: who is calling is settled before. Everything runs on the event loop.
"""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio

from learngate.events.errors import Unavailable
from learngate.http import caps
from learngate.http.caps import Cap, Lane

T = TypeVar("T")

_NAMES: dict[Lane, str] = {
    "active": "requests for the active version",
    "reads": "reads",
    "writes": "writes",
    "streams": "open streams",
}


class Pool:
    """One thing that callers hold, such as open streams."""

    def __init__(self, what: str, cap: Cap) -> None:
        self._what, self._cap = what, cap
        self._held: Counter[Hashable] = Counter()

    def take(self, caller: Hashable, amount: int) -> None:
        held = self._held[caller]
        if held + amount > self._cap.each:
            message = f"One caller may have {self._cap.each:,} {self._what} at once. Retry when some have ended."
            raise Unavailable(message, "too_many")
        # A caller that holds nothing always gets in, so that no group of callers can shut out a rollback.
        if held and self._held.total() + amount > self._cap.overall:
            raise Unavailable(f"The server is at its cap of {self._cap.overall:,} {self._what}. Retry soon.", "busy")
        self._held[caller] += amount

    def give_back(self, caller: Hashable, amount: int) -> None:
        self._held[caller] -= amount
        if not self._held[caller]:
            del self._held[caller]


class _Turns:
    """What one caller's requests of one lane queue for. No other caller or lane waits for these."""

    def __init__(self, lane: Lane) -> None:
        self.threads = anyio.CapacityLimiter(caps.THREADS[lane])
        self.large_body = anyio.Lock()


@dataclass
class Allowance:
    """What one admitted request may use."""

    caller: Hashable
    _turns: _Turns
    _bodies: Pool
    _body_bytes: int = 0

    async def run(self, function: Callable[..., T], *arguments: object) -> T:
        """Call a function on one of the caller's own threads."""
        return await anyio.to_thread.run_sync(function, *arguments, limiter=self._turns.threads)

    def hold_body(self, size: int) -> None:
        """Count a body of `size` bytes so far against the caller, if it is large."""
        if size > max(caps.LARGE_BODY_BYTES, self._body_bytes):
            self._bodies.take(self.caller, size - self._body_bytes)
            self._body_bytes = size

    def release_body(self) -> None:
        self._bodies.give_back(self.caller, self._body_bytes)
        self._body_bytes = 0

    @asynccontextmanager
    async def body_turn(self) -> AsyncIterator[None]:
        """Wait until the caller has no other large body at work: parsed, one takes many times its size."""
        if self._body_bytes:
            async with self._turns.large_body:
                yield
        else:
            yield


class Allowances:
    """A server's caps. `scale` shrinks those that need a connection, for a process that may open too few files."""

    def __init__(self, scale: float = 1.0) -> None:
        self._requests = {
            lane: Pool(_NAMES[lane], Cap(*(max(1, int(most * scale)) for most in cap)))
            for lane, cap in caps.REQUESTS.items()
        }
        self._bodies = Pool("bytes of large bodies", caps.BODY_BYTES)
        self._turns: WeakValueDictionary[tuple[Hashable, Lane], _Turns] = WeakValueDictionary()

    @contextmanager
    def admit(self, caller: Hashable, lane: Lane) -> Iterator[Allowance]:
        """Count one request while the block runs. Raises Unavailable, with the code too_many or busy."""
        with ExitStack() as held:
            self._requests[lane].take(caller, 1)
            held.callback(self._requests[lane].give_back, caller, 1)
            turns = self._turns.get((caller, lane)) or self._turns.setdefault((caller, lane), _Turns(lane))
            allowance = Allowance(caller, turns, self._bodies)
            held.callback(allowance.release_body)
            yield allowance
