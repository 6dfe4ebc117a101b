"""python -m benchmarks.speed [--parts peers startup growth] [--rounds 5] [--json FILE]"""

import argparse
import json
import os
import platform
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed import beside, growth, startup
from benchmarks.speed.figures import Samples, interleave, judge, table
from benchmarks.speed.racing import Track

_PARTS = {"peers": beside.ROWS, "startup": startup.ROWS, "growth": growth.ROWS}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure learngate beside its peers, and as a ledger grows.")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=list(_PARTS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--growth-rounds", type=int, default=3)
    parser.add_argument("--events", type=int, default=1_000_000, help="in the larger ledger")
    parser.add_argument("--pods", type=int, default=1_000, help="in the larger ledger")
    parser.add_argument("--json", type=Path, default=Path("build/bench.json"), help="where the figures go")
    options = parser.parse_args()
    if min(options.rounds, options.growth_rounds) < 1 or options.events < 20_000 or options.pods < 10:
        parser.error("it needs at least 1 round, 20,000 events and 10 pods")

    samples: Samples = {}
    with closing(Track()) as track:
        if "peers" in options.parts:
            with beside.measures(track) as measures:
                samples |= interleave(measures, options.rounds)
        if "startup" in options.parts:
            samples |= interleave(startup.measures(), options.rounds)
        if "growth" in options.parts:
            with growth.measures(track, options.events, options.pods) as measures:
                samples |= interleave(measures, options.growth_rounds)

    parts = {part: [judge(row, samples) for row in _PARTS[part]] for part in options.parts}
    machine = {"cores": os.cpu_count(), "machine": platform.machine(), "python": platform.python_version()}
    machine |= {name: version(name) for name in ("pymongo", "eventsourcing", "mlflow-skinny")}
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps({"machine": machine, **parts, "samples": samples}, indent=2) + "\n")
    print(*map(table, parts.values()), f"Medians, with the least and the most. JSON: {options.json}", sep="\n\n")


if __name__ == "__main__":
    main()
