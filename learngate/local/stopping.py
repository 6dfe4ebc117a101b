"""A request to stop, which every thread of the supervisor notices at a point of its own choosing."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_NAP_SECONDS = 0.1


class Stopped(KeyboardInterrupt):
    """Unwinds whatever was waiting. As a KeyboardInterrupt, it passes through asyncio and `except Exception`."""


class Stopping:
    # A plain flag: setting a threading.Event from a signal handler can deadlock on the event's own lock.
    requested = False
    _at_once = False

    def pause(self, seconds: float) -> None:
        """Sleep, or raise Stopped."""
        deadline = time.monotonic() + seconds
        while not self.requested:
            if (left := deadline - time.monotonic()) <= 0:
                return
            time.sleep(min(left, _NAP_SECONDS))
        raise Stopped

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        numbers = [signal.SIGTERM, signal.SIGINT]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup it stays ignored.
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, self._signalled) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For long work on the main thread that never pauses, and that starts no process it could lose."""
        self._at_once = True
        try:
            self.pause(0)
            yield
        finally:
            self._at_once = False

    def _signalled(self, *_: object) -> None:
        self.requested = True
        if self._at_once:
            self._at_once = False
            raise Stopped
