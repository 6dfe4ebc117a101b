"""learngate and its peers on the same work."""

import multiprocessing
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median, quantiles
from typing import Any

from benchmarks.speed import ours, peers
from benchmarks.speed.figures import Measures, Row, per_call
from benchmarks.speed.postgres import postgres
from benchmarks.speed.racing import Track, Writer
from benchmarks.speed.work import BATCH, WRITERS, notes
from learngate.events.store.connection import open_database
from learngate.local.home import Home
from learngate.local.throwaway import throwaway_home

RATE = "events/s"
CONTENDED, SINGLE = "eventsourcing, 8 writers on one aggregate", "eventsourcing, 1 writer"
BATCHED, RAW, STREAM = "eventsourcing's best batches", "raw `insert_many`", "raw insert to change stream, p50"
REPLAY, MLFLOW = "eventsourcing's replay", "MLflow's cached load"

ROWS = [
    Row("8 writers, one event a call, not waiting, to the view", "send", CONTENDED, RATE, 5),
    Row("8 writers, batches of 100, to the view", "batches", RAW, RATE, 0.5),
    Row("The same", "batches", BATCHED, RATE, 2),
    Row("8 writers, one acknowledged event a call", "append 8", CONTENDED, RATE, 3),
    Row("1 writer, one acknowledged event a call", "append 1", SINGLE, RATE, 0.25),
    Row("1 app: `serve`, `outcome`, then `flush`", "app", SINGLE, RATE, 10),
    Row("Full audit of a batched log", "audit", REPLAY, RATE, 3),
    Row("`active()` from memory", "active", MLFLOW, "calls/s", 200),
    Row("A rollback reaching another process, p50", "rollback p50", STREAM, "ms", 6, at_most=True),
    Row("The same, p99", "rollback p99", STREAM, "ms", 15, at_most=True),
]

_ROLLBACKS, _LOGGED = 100, 48_000


@contextmanager
def measures(track: Track) -> Iterator[Measures]:
    with throwaway_home() as home, postgres() as settings:
        peers.create_tables(settings)
        contest = _Contest(track, home, settings)
        logged, aggregate = ours.new_pod(home.path), peers.new_aggregate(settings)
        track.race(1, ours.sender, logged, _LOGGED, BATCH)
        track.race(1, peers.eventsourcing, settings, aggregate, _LOGGED, BATCH)
        load = peers.mlflow_loader(home.path)
        with ours.new_pod(home.path).connect("agent") as agent:
            yield {
                "send": partial(contest.ours, WRITERS, ours.sender, 400, 1),
                CONTENDED: partial(contest.eventsourcing, WRITERS, 100, 1, shared=True),
                "append 8": partial(contest.ours, WRITERS, ours.appender, 200),
                RAW: partial(contest.raw, 10_000),
                "batches": partial(contest.ours, WRITERS, ours.sender, 10_000, BATCH),
                BATCHED: contest.best_batches,
                "append 1": partial(contest.ours, 1, ours.appender, 400),
                SINGLE: partial(contest.eventsourcing, 1, 2_000, 1),
                "app": partial(contest.app, 40_000),
                "audit": lambda: _LOGGED / track.pool.submit(ours.audit, logged).result(),
                REPLAY: lambda: _LOGGED / track.pool.submit(peers.replay, settings, aggregate, _LOGGED).result(),
                "active": lambda: 1e6 / per_call(lambda: agent.active("prompt").content),
                MLFLOW: lambda: 1e6 / per_call(load),
                "rollback": contest.rollbacks,
                STREAM: contest.stream,
            }


class _Contest:
    """Each rate is of a fresh pod, aggregate or collection. A `count` is one writer's."""

    def __init__(self, track: Track, home: Home, settings: dict[str, str]) -> None:
        self._track, self._home, self._settings = track, home, settings
        self._uri = home.uri("admin")

    def ours(self, writers: int, writer: Writer, count: int, *more: int) -> float:
        pod = ours.new_pod(self._home.path)
        seconds = self._track.race(writers, writer, pod, count, *more)
        with pod.connect("agent") as agent:
            agent.note(pod.baseline, "The end.")  # It waits for the views.
        assert ours.notes_shown(pod) == writers * count + 1
        return writers * count / seconds

    def app(self, count: int) -> float:
        pod = ours.new_pod(self._home.path)
        seconds = self._track.race(1, ours.app, pod, count)
        with pod.connect("agent") as agent:
            assert agent.recall("prompt", ours.situation(999)).accepted == count // 2 // 1_000
        return count / seconds

    def eventsourcing(self, writers: int, count: int, size: int, *, shared: bool = False) -> float:
        aggregate = peers.new_aggregate(self._settings) if shared else None
        return writers * count / self._track.race(writers, peers.eventsourcing, self._settings, aggregate, count, size)

    def best_batches(self) -> float:
        """Each writer has an aggregate of its own, so that none conflicts."""
        return max(self.eventsourcing(writers, 16_000 // writers, BATCH) for writers in (1, 2, WRITERS))

    def raw(self, count: int) -> float:
        with self._collection() as collection:
            return WRITERS * count / self._track.race(WRITERS, peers.raw, self._uri, collection.name, count, BATCH)

    def rollbacks(self) -> dict[str, float]:
        pod = ours.new_pod(self._home.path)
        ours.promote(pod, _ROLLBACKS)
        with pod.connect("operator") as operator:
            operator.policy()
            delays = self._delays(partial(ours.listener, pod), lambda: operator.rollback("prompt", reason="Worse"))
        return {"rollback p50": median(delays), "rollback p99": quantiles(delays, n=100, method="inclusive")[-1]}

    def stream(self) -> float:
        events = notes("0" * 16, _ROLLBACKS, 0)
        with self._collection() as collection:
            listener = partial(peers.raw_listener, self._uri, collection.name)
            return median(self._delays(listener, lambda: collection.insert_one(events.pop())))

    def _delays(self, listener: Callable[..., list[float]], act: Callable[[], object]) -> list[float]:
        """Milliseconds from the start of each call until another process knows."""
        with multiprocessing.get_context("spawn").Manager() as manager:
            heard = self._track.pool.submit(listener, _ROLLBACKS, ready := manager.Event())
            assert ready.wait(60)
            starts = []
            for _ in range(_ROLLBACKS):
                time.sleep(0.02)
                starts.append(time.monotonic())
                act()
            return [(end - start) * 1000 for start, end in zip(starts, heard.result(180), strict=True)]

    @contextmanager
    def _collection(self) -> Iterator[Any]:
        db = open_database(self._uri)
        with db.client:
            yield (collection := db.create_collection(f"raw_{secrets.token_hex(4)}"))
            collection.drop()
