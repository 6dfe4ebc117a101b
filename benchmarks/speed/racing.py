"""Writers in processes of their own, which start together."""

import multiprocessing
import time
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing.synchronize import Barrier
from typing import Any

from benchmarks.speed.work import WRITERS

# A writer sets itself up, yields, does the timed work, yields again, and cleans up. It takes its number first.
Steps = Generator[None, None, None]
Writer = Callable[..., Steps]

_PATIENCE = 900
_barriers: dict[int, Barrier] = {}


class Track:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        barriers = {count: context.Barrier(count) for count in (1, 2, WRITERS)}
        self.pool = ProcessPoolExecutor(WRITERS, context, _keep, (barriers,))

    def race(self, count: int, writer: Writer, *arguments: Any) -> float:
        """Seconds from the first writer's start to the last one's end."""
        runs = [self.pool.submit(_run, count, writer, number, *arguments) for number in range(count)]
        spans = [run.result(_PATIENCE) for run in runs]
        return max(end for _, end in spans) - min(start for start, _ in spans)

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)


def _keep(barriers: dict[int, Barrier]) -> None:
    _barriers.update(barriers)


def _run(count: int, writer: Writer, *arguments: Any) -> tuple[float, float]:
    barrier = _barriers[count]
    try:
        with closing(writer(*arguments)) as steps:
            next(steps)
            barrier.wait(_PATIENCE)
            start = time.monotonic()  # One clock for every process of a machine.
            next(steps)
            end = time.monotonic()
            barrier.wait(_PATIENCE)
            return start, end
    except Exception:
        barrier.abort()
        raise
