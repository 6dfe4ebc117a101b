"""python -m benchmarks.speed [--parts PART… | --only ROW…] [--scale 1] [--cpu] [--rounds 5] [--json FILE]"""

import argparse
import json
import os
import platform
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed import beside, disk, growth, startup, versions
from benchmarks.speed.figures import Row, Samples, breakdown, interleave, judge, needed, table
from benchmarks.speed.racing import Track

_PARTS = {
    "peers": beside.ROWS,
    "startup": startup.ROWS,
    "growth": growth.ROWS,
    "versions": versions.ROWS,
    "disk": disk.ROWS,
}
_CHOOSABLE = ("peers", "startup")
_DISK_RUNS = 50_000


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Measure learngate beside its peers, and as a ledger grows.")
    names = dict.fromkeys(row.name for part in _CHOOSABLE for row in _PARTS[part])
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--parts", nargs="+", choices=_PARTS, default=list(_PARTS))
    which.add_argument("--only", nargs="+", choices=names, help="these rows and their peers, with no other set-up")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the counts of the parts peers and disk")
    parser.add_argument("--cpu", action="store_true", help="also show each process's processor time for one event")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--growth-rounds", type=int, default=3)
    parser.add_argument("--events", type=int, default=1_000_000, help="in the larger ledger")
    parser.add_argument("--pods", type=int, default=1_000, help="in the larger ledger")
    parser.add_argument("--versions", type=int, default=100_000, help="in the pod of the part versions")
    parser.add_argument("--postgres", type=Path, help="a folder with initdb and pg_ctl; by default they are downloaded")
    parser.add_argument("--json", type=Path, default=Path("build/bench.json"), help="where the figures go")
    options = parser.parse_args()
    if min(options.rounds, options.growth_rounds) < 1 or options.events < 20_000 or options.pods < 10:
        parser.error("it needs at least 1 round, 20,000 events and 10 pods")
    if not 0 < options.scale <= 10 or options.versions < 100:
        parser.error("it needs a scale above 0 and up to 10, and at least 100 versions")
    if options.postgres and not (options.postgres / "initdb").exists():
        parser.error(f"{options.postgres} has no initdb; name the `bin` folder of a PostgreSQL")
    return options


def _measure(rows: dict[str, list[Row]], options: argparse.Namespace) -> Samples:
    samples: Samples = {}
    with closing(Track()) as track:
        if "peers" in rows:
            with beside.measures(track, options.scale, options.postgres) as measures:
                samples |= interleave(needed(measures, rows["peers"]), options.rounds)
        if "startup" in rows:
            samples |= interleave(needed(startup.measures(), rows["startup"]), options.rounds)
        if "growth" in rows:
            with growth.measures(track, options.events, options.pods) as measures:
                samples |= interleave(measures, options.growth_rounds)
    if "versions" in rows:
        samples |= interleave({"versions": lambda: versions.measure(options.versions)}, 1)
    if "disk" in rows:
        samples |= interleave(disk.measures(max(1, round(_DISK_RUNS * options.scale))), 1)
    return samples


def main() -> None:
    options = _options()
    rows = {part: _PARTS[part] for part in options.parts}
    if options.only:
        chosen = {part: [row for row in _PARTS[part] if row.name in options.only] for part in _CHOOSABLE}
        rows = {part: each for part, each in chosen.items() if each}
    samples = _measure(rows, options)

    parts = {part: [judge(row, samples) for row in each] for part, each in rows.items()}
    machine = {"cores": os.cpu_count(), "machine": platform.machine(), "python": platform.python_version()}
    machine |= {name: version(name) for name in ("pymongo", "eventsourcing", "mlflow-skinny")}
    options.json.parent.mkdir(parents=True, exist_ok=True)
    found = {"machine": machine, "scale": options.scale, **parts, "samples": samples}
    options.json.write_text(json.dumps(found, indent=2) + "\n")

    details = []
    if options.cpu and "peers" in rows:
        details.append(breakdown("Processor time, µs an event", rows["peers"], beside.PROCESSES, samples))
    if "disk" in rows:
        details.append(breakdown("Bytes a run", rows["disk"], disk.COLUMNS, samples))
    plain = options.json.with_suffix(".md")
    plain.write_text("\n\n".join([*(table(each, targets=False) for each in parts.values()), *details]) + "\n")
    ending = f"Medians, with the least and the most. JSON: {options.json}. Tables without targets: {plain}"
    print(*(table(each, targets=True) for each in parts.values()), *details, ending, sep="\n\n")


if __name__ == "__main__":
    main()
