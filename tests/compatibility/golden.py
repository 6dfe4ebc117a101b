"""A pod that has every kind of event, as format 1 wrote it. `format-1.jsonl` must never be made again or edited.

For a later format, `python -m tests.compatibility.golden FILE` writes a new file to stand beside it.
"""

import hashlib
import sys
from pathlib import Path
from random import Random

from learngate.events.policy import Kind, Plan, Policy
from learngate.events.signing import Signer
from learngate.events.submitted import (
    BaselineSeeded,
    KeySet,
    OutcomeRecorded,
    PolicySet,
    ReviewGiven,
    RollbackRequested,
    RunServed,
    TextErased,
    VersionProposed,
)
from learngate.local.database import LocalDatabase
from learngate.local.home import Home
from learngate.projections.export import export
from tests.worker.bench import DEADLINE, POLICY, ROLES, Bench, Server

GOLDEN = Path(__file__).with_name("format-1.jsonl")
POD = "golden"


def signer(role):
    """From a public phrase, so that a test can go on with the pod and no private key is stored."""
    return Signer(hashlib.sha256(f"golden {role}".encode()).digest())


def tell(bench):
    first = bench.promote("ファイル名 🙂 {{x}}\r", summary="Name the file")
    bench.submit("reviewer", RollbackRequested(version=first, reason="Worse in use"))
    bench.submit("app", bench.proposal())
    bench.submit("verifier", *bench.results(bench.propose("Guess."), wins=False))
    bench.submit("agent", bench.proposal("Use ghp_" + Random(0).randbytes(18).hex()), bench.opinion())
    bench.submit("operator", TextErased(version=bench.propose("Mention Harbourview."), reason="A name"))
    bench.submit("reviewer", ReviewGiven(version=bench.propose("Shout."), decision="veto", reason="No"))
    bench.propose("Wait.")
    bench.now += DEADLINE
    reviewed = bench.drain().promote("Open a ticket.", external=True)
    bench.submit("reviewer", ReviewGiven(version=reviewed, decision="approve"))

    live = Plan(design="live", kinds=["routing"], share=0.5, min_steps=10, outcome_timeout=1, holdback=0.5)
    policy = Policy(kinds=POLICY.kinds | {"routing": Kind(routes=True)}, plans=POLICY.plans | {"canary": live})
    old, new = "a" * 16, "b" * 16
    bench.submit("operator", PolicySet(policy=policy), BaselineSeeded(version=old, kind="routing", content='{"to":1}'))
    change = {"kind": "routing", "content": '{"to":2}', "summary": "Another channel", "plan": "canary"}
    bench.submit("agent", VersionProposed(version=new, parent=old, **change))
    for stage, welcome in (("trial", new), ("watch", old)):
        events = []
        for n, version in enumerate([old, new] * 14):
            run, reaction = f"{stage}-{n}", "accepted" if version == welcome else "dismissed"
            events.append(RunServed(run=run, version=version, situation="auth.ts", **{stage: new}))
            events.append(OutcomeRecorded(run=run, reaction=reaction, channel="card"))
        bench.submit("app", *events)
    bench.submit("app", RunServed(run="silent", version=old, traces=["Nobody answered."]))
    bench.now += 2_000
    bench.drain().submit("operator", KeySet(name="app", role="app", key=signer("app").public, revoked=True))


if __name__ == "__main__":
    import tempfile

    with tempfile.TemporaryDirectory() as folder, LocalDatabase(home := Home(Path(folder))):
        bench = Bench(Server(home))
        bench.pod, bench.keys = POD, {role: signer(role) for role in ROLES}
        bench.restart_worker()
        bench.restart_projector()
        tell(bench.found())
        with open(sys.argv[1], "x") as file:
            file.writelines(f"{line}\n" for line in export(bench.db, POD))
