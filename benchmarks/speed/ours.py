"""learngate's side, through the public client, on a ledger that `learngate up` would start."""

import secrets
import time
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import learngate
from benchmarks.speed.racing import Steps
from benchmarks.speed.work import PROMPT, batches, notes, prose

_CASES = [f"case-{n}" for n in range(20)]
_POLICY = {"plans": {"evals": {"design": "suite", "cases": _CASES, "waive_interruptions": True}}}


class Pod(NamedTuple):
    home: Path
    name: str
    baseline: str

    def connect(self, key: str) -> learngate.Client:
        return learngate.connect(self.name, key, home=self.home, timeout=600)


def new_pod(home: Path) -> Pod:
    pod = Pod(home, f"pod-{secrets.token_hex(6)}", "")
    learngate.init(pod.name, _POLICY, home=home)
    with pod.connect("operator") as operator:
        return pod._replace(baseline=operator.seed("prompt", PROMPT).id)


def promote(pod: Pod, times: int) -> list[str]:
    """Returns the versions that became active, in order."""
    promoted = []
    with pod.connect("agent") as agent, pod.connect("verifier") as verifier:
        for _ in range(times):
            candidate = agent.propose("prompt", f"{PROMPT}Rule {secrets.token_hex(4)}.\n", summary="Another rule")
            version = verifier.record(candidate.id, parent=dict.fromkeys(_CASES, 0), candidate=dict.fromkeys(_CASES, 1))
            assert version.status == "active", version.reasons
            promoted.append(version.id)
    return promoted


def notes_shown(pod: Pod) -> int:
    with pod.connect("operator") as operator:
        return sum(tally["amount"] for tally in operator.version(pod.baseline).to_dict()["evidence"])


def sender(number: int, pod: Pod, count: int, size: int) -> Steps:
    """One durable write a call; then every receipt, and the views."""
    with pod.connect("agent") as agent:
        agent.policy()
        calls = list(batches(notes(pod.baseline, count, number), size))
        yield
        for batch in calls:
            agent.send(batch)
        agent.flush()
        yield


def appender(number: int, pod: Pod, count: int) -> Steps:
    with pod.connect("agent") as agent:
        agent.policy()
        events = notes(pod.baseline, count, number)
        yield
        for event in events:
            agent.append([event], wait="receipt")
        yield


def app(number: int, pod: Pod, count: int, situations: int = 1_000) -> Steps:
    """`count` events: half of them runs and half outcomes, each with a trace."""
    random = Random(number)
    runs = [(situation(n % situations), prose(random, 270), prose(random, 270)) for n in range(count // 2)]
    with pod.connect("app") as client:
        yield
        for n, (where, before, after) in enumerate(runs, 1):
            client.serve("prompt", where, traces=before).outcome("accepted", channel="card", traces=after)
            if n % 10_000 == 0:  # The client's buffer is bounded.
                client.flush()
        client.flush()
        yield


def situation(number: int) -> str:
    return f"src/file{number}.ts#alice+bob"


def audit(pod: Pod) -> float:
    with pod.connect("operator") as operator:
        operator.policy()
        start = time.perf_counter()
        report = operator.audit()
        seconds = time.perf_counter() - start
    assert report.ok, report.problems
    return seconds


def listener(pod: Pod, count: int, ready: Any) -> list[float]:
    """When `active()` changed, each of `count` times. It looks every 0.2 ms, and that delay counts against us."""
    times: list[float] = []
    with pod.connect("app") as client:
        seen, deadline = client.active("prompt").id, time.monotonic() + 120
        time.sleep(0.2)
        ready.set()
        while len(times) < count and time.monotonic() < deadline:
            if (now := client.active("prompt").id) != seen:
                seen = now
                times.append(time.monotonic())
            time.sleep(0.0002)
    return times
