"""python -m tests.faults [--times 8] [--seed 1]. `make faults` runs it."""

import argparse
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.cluster.servers import Servers
from tests.cluster.site import Site
from tests.cluster.traffic import WRITERS, Damage
from tests.faults.storm import Storm

parser = argparse.ArgumentParser(description="Inject faults into a real ledger under load, and count the damage.")
parser.add_argument("--times", type=int, default=8, help="how often each kind of fault is injected")
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

with (
    tempfile.TemporaryDirectory(prefix="learngate-faults-") as folder,
    closing(Servers(Path(folder))) as servers,
    closing(Site(servers.replica_set(1), Path(folder), "ledger")) as site,
):
    storm = Storm(site, options.seed, pause=0.5)
    damage = storm.blow(options.times, partial(print, file=sys.stderr))

traffic, injected = storm.traffic, storm.injected
print(f"{injected.total()} faults of {len(injected)} kinds, with seed {options.seed}, under {WRITERS} writers")
print(f"{traffic.events:,} events in {len(traffic.receipts):,} submissions, and {2 * len(traffic.winners)} verdicts")
print(
    f"lost {damage.lost}, duplicated {damage.duplicated}, diverged {len(damage.diverged)}", *damage.diverged, sep="\n"
)
sys.exit(damage != Damage())
