"""Prints one table of docs/statistics.md.

python -m benchmarks.simulations PART [--samples N] [--seed 1]
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.simulations import careers, delivery, guards, live, merging, race, suite
from benchmarks.simulations.figures import Row

# Each part gives its heading and then its rows. Beside it is the sample that the docs report.
PARTS: dict[str, tuple[Callable[[int, int], Iterator[Row]], int]] = {
    "suite": (suite.rows, 2000),
    "race": (race.rows, 1000),
    "race-errors": (race.error_rows, 100),
    "margin": (guards.margin_rows, 120),
    "guards": (guards.guard_rows, 400),
    "career": (careers.mixed_rows, 50),
    "guarded-career": (careers.guarded_rows, 30),
    "useless": (careers.useless_rows, 30),
    "merging": (merging.rows, 100),
    "live-bet": (partial(live.rows, live.BET, "bet"), 25),
    "live-steps": (partial(live.rows, live.STEPS, "steps"), 300),
    "live-bet-alone": (partial(live.rows_alone, live.BET_ALONE, live.bet_alone), 1000),
    "delivery": (delivery.rows, 100),
    "watch": (partial(live.rows, live.WATCHES, "steps"), 300),
    "watch-alone": (partial(live.rows_alone, live.WATCHES, live.watch_alone), 8000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate the gate. Each ± is one standard error.")
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--samples", type=int, help="trials or agents for each row; by default, as in the docs")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.samples is not None and options.samples < 2:
        parser.error("--samples must be 2 or more")
    make_rows, samples = PARTS[options.part]
    rows = make_rows(options.samples or samples, options.seed)
    heading = next(rows)
    print("|", " | ".join(heading), "|\n|" + " --- |" * len(heading))
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
