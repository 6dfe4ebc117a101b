"""Decides when to poll for an answer. Each poll costs the database about as much as the write that it waits for."""

import time
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_result, stop_after_delay

T = TypeVar("T")
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.001, 0.1


class PollTiming:
    """Learns how long one kind of answer usually takes, so that the first look mostly finds it."""

    def __init__(self) -> None:
        self._usual = _SHORTEST_SECONDS

    def await_answer(self, look: Callable[[], T | None], seconds: float) -> T | None:
        """Look when the answer is usually there, and then ever less often, for about `seconds`."""
        self.before_first_look()
        return Retrying(
            retry=retry_if_result(lambda seen: seen is None),
            wait=self,
            stop=stop_after_delay(seconds),
            retry_error_callback=lambda _: None,
        )(look)

    def before_first_look(self) -> None:
        time.sleep(self._usual)
        self._usual *= 0.97  # Or it would never learn that answers have become quicker.

    def __call__(self, tries: RetryCallState) -> float:
        """The wait after a look that found nothing."""
        if tries.attempt_number <= 5:
            self._usual = min(self._usual * 1.12 + _SHORTEST_SECONDS / 2, _LONGEST_SECONDS)
        waited = self._usual + (tries.seconds_since_start or 0)
        return min(max(waited / 4, _SHORTEST_SECONDS), _LONGEST_SECONDS)
