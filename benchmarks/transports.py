"""python -m benchmarks.transports [--events 200] [--rounds 7]

Acknowledged events a second through a TLS server, beside the same straight on MongoDB.
"""

import argparse
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import learngate
from benchmarks.speed import ours
from benchmarks.speed.work import notes
from learngate.local.throwaway import throwaway_home
from tests.http_server import Authority, Server

_TARGET = 0.6
_WRITERS = (1, 8)


def _write(pod: ours.Pod, uri: str | None, number: int, count: int, start: float) -> tuple[float, float]:
    """Append `count` events from the time `start` on, and return when that began and ended."""
    with learngate.connect(pod.name, "agent", home=pod.home, uri=uri, timeout=600) as agent:
        first, *events = notes(pod.baseline, count + 1, number)
        agent.append([first], wait="receipt")
        time.sleep(max(0.0, start - time.monotonic()))
        began = time.monotonic()
        for event in events:
            agent.append([event], wait="receipt")
        return began, time.monotonic()


def _rate(pool: ProcessPoolExecutor, pod: ours.Pod, uri: str | None, writers: int, count: int) -> float:
    start = time.monotonic() + 1
    runs = [pool.submit(_write, pod, uri, number, count, start) for number in range(writers)]
    starts, ends = zip(*(each.result() for each in runs), strict=True)
    return writers * count / (max(ends) - min(starts))


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the two transports' rates of acknowledged events.")
    parser.add_argument("--events", type=int, default=200, help="in each round of one writer; eight write twice that")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with throwaway_home() as home:
        authority = Authority(home.path)
        os.environ["LEARNGATE_CA_FILE"] = str(authority.file)
        with (
            Server(home, home.path, flags=authority.flags(home.path)) as server,
            ProcessPoolExecutor(max(_WRITERS), get_context("spawn")) as pool,
        ):
            pod = ours.new_pod(home.path)
            for writers in _WRITERS:
                count = options.events if writers == 1 else options.events * 2 // writers
                # The first round only starts the processes.
                _, *rounds = [
                    [_rate(pool, pod, uri, writers, count) for uri in (None, server.url)]
                    for _ in range(options.rounds + 1)
                ]
                direct, carried = map(statistics.median, zip(*rounds, strict=True))
                ratios = sorted(second / first for first, second in rounds)
                print(
                    f"{writers} writers: MongoDB {direct:.0f}/s, HTTPS {carried:.0f}/s, ratio "
                    f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}), target {_TARGET}"
                )


if __name__ == "__main__":
    main()
