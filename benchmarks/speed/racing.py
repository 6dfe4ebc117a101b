"""Writers in processes of their own, which start together."""

import multiprocessing
import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing.synchronize import Barrier
from typing import Any, NamedTuple

from benchmarks.speed.processes import cpu_seconds, cpu_since
from benchmarks.speed.work import WRITERS

# A writer sets itself up, yields, does the timed work, yields again, and cleans up. It takes its number first.
Steps = Generator[None, None, None]
Writer = Callable[..., Steps]

_PATIENCE = 900
_barriers: dict[int, Barrier] = {}


class Timing(NamedTuple):
    """How long a race took, and the processor seconds of the watched processes and of the writers together."""

    seconds: float
    cpu: dict[str, float]


class Track:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        barriers = {count: context.Barrier(count) for count in (1, 2, WRITERS)}
        self.pool = ProcessPoolExecutor(WRITERS, context, _keep, (barriers,))

    def race(self, count: int, writer: Writer, *arguments: Any) -> float:
        """Seconds from the first writer's start to the last one's end."""
        return self.timed({}, count, writer, *arguments).seconds

    def timed(self, watched: Mapping[str, int], count: int, writer: Writer, *arguments: Any) -> Timing:
        """A race, during which the first writer also reads the processor time of the `watched` pids."""
        runs = [self.pool.submit(_run, {} if n else watched, count, writer, n, *arguments) for n in range(count)]
        starts, ends, own, others = zip(*(run.result(_PATIENCE) for run in runs), strict=True)
        return Timing(max(ends) - min(starts), others[0] | {"client": sum(own)})

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)


def _keep(barriers: dict[int, Barrier]) -> None:
    _barriers.update(barriers)


def _run(
    watched: Mapping[str, int], count: int, writer: Writer, *arguments: Any
) -> tuple[float, float, float, dict[str, float]]:
    barrier = _barriers[count]
    try:
        with closing(writer(*arguments)) as steps:
            next(steps)
            barrier.wait(_PATIENCE)
            before, own = cpu_seconds(watched), time.process_time()
            start = time.monotonic()  # One clock for every process of a machine.
            next(steps)
            end, own = time.monotonic(), time.process_time() - own
            barrier.wait(_PATIENCE)
            return start, end, own, cpu_since(before, watched)
    except Exception:
        barrier.abort()
        raise
