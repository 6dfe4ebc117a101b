"""The worker's time. A jump of the wall clock must not expire every deadline, nor stop them all."""

import time
from collections.abc import Callable

_SLEW = 0.01


def _elapsed() -> float:
    # Where there is one, the clock that keeps counting while the machine sleeps.
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class SteadyClock:
    """Starts at the wall clock, then counts elapsed time, running at most 1% fast or slow to rejoin the wall."""

    def __init__(self, wall: Callable[[], float] = time.time, elapsed: Callable[[], float] = _elapsed) -> None:
        self._wall, self._elapsed = wall, elapsed
        self._last = elapsed()
        self._offset = wall() - self._last

    def __call__(self) -> int:
        """Milliseconds since the epoch."""
        now = self._elapsed()
        most = (now - self._last) * _SLEW
        self._offset += max(-most, min(most, self._wall() - now - self._offset))
        self._last = now
        return int((now + self._offset) * 1000)
