"""Queries for the console, the report and the HTTP API's event stream."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from learngate.events.commit import Entry
from learngate.events.errors import BrokenLog
from learngate.events.store import log
from learngate.events.store.schema import EVIDENCE, LOG, VERSIONS, Db, Document
from learngate.events.submitted import PolicySet
from learngate.projections.events import events_of
from learngate.projections.queries.measurements import measured
from learngate.projections.queries.registry import query

_WITHOUT_BULK = {"content": 0, "missing": 0, "live.curve": 0, "watch.curve": 0}
_LIFE_CYCLE = ("id", "kind", "number", "parent", "status", "reasons", "proposed", "decided", "activations")
_OUTLINE = (*_LIFE_CYCLE, "pod", "summary", "author", "provenance", "rollback", "blind", "extends", "series")


def awaiting_approval(db: Db, pods: list[str], most: int) -> tuple[list[Document], int]:
    """The first candidates of these pods that lack only an approval, and how many there are in all."""
    wanted = {"pod": {"$in": pods}, "status": "candidate", "awaits_approval": True}
    found = db[VERSIONS].find(wanted, _WITHOUT_BULK, sort=[("number", 1)], limit=most)
    return [measured(db, each["pod"], [each])[0] for each in found], db[VERSIONS].count_documents(wanted)


@query(reveals="results")
def awaiting(db: Db, pod: str, most: int = 50) -> tuple[list[Document], int]:
    """`awaiting_approval`, for one pod."""
    return awaiting_approval(db, [pod], most)


@query(reveals="verdicts")
def kinds(db: Db, pod: str) -> list[str]:
    return sorted(db[VERSIONS].distinct("kind", {"pod": pod}))


@query(reveals="verdicts")
def count_versions(db: Db, pod: str) -> int:
    return db[VERSIONS].count_documents({"pod": pod})


@query(reveals="results")
def version_ids(db: Db, pod: str) -> tuple[list[str], list[str]]:
    """The ids of all versions, oldest first, and of those that have evidence."""
    ids = [each["id"] for each in db[VERSIONS].find({"pod": pod}, {"id": 1}, sort=[("number", 1)])]
    return ids, db[EVIDENCE].distinct("versions", {"pod": pod})


@query(reveals="results")
def with_status(db: Db, pod: str, status: str) -> list[Document]:
    """The versions with that status, oldest first and without their contents."""
    found = db[VERSIONS].find({"pod": pod, "status": status}, _WITHOUT_BULK, sort=[("number", 1)])
    return measured(db, pod, list(found))


@query(reveals="log")
def latest_verdicts(db: Db, pod: str, most: int) -> list[tuple[Document, str | None]]:
    """The versions that last got a verdict, newest first and without their contents, each with its verdict's time."""
    wanted = {"pod": pod, "settled": {"$gt": 0}}
    found = measured(db, pod, list(db[VERSIONS].find(wanted, _WITHOUT_BULK, sort=[("settled", -1)], limit=most)))
    return list(zip(found, commit_times(db, pod, [each["settled"] for each in found]), strict=True))


@query(reveals="results")
def version_page(
    db: Db, pod: str, kind: str, at: int | None, before: int | None, most: int
) -> tuple[list[Document], int, int | None]:
    """The latest `most` versions (0 is all) proposed by commit `at` and numbered below `before`, with their parents.

    They come oldest first, followed by the number on all pages and the `before` of the next page, if there is one.
    """
    wanted: Document = {"pod": pod, "kind": kind} | ({} if at is None else {"proposed.seq": {"$lte": at}})
    paged = wanted | ({"number": {"$lt": before}} if before else {})
    found = list(db[VERSIONS].find(paged, _OUTLINE, sort=[("number", -1)], limit=most and most + 1))
    older = found.pop()["number"] + 1 if most and len(found) > most else None
    parents = {each["parent"] for each in found} - {each["id"] for each in found}
    found += db[VERSIONS].find(wanted | {"_id": {"$in": [f"{pod}/{id}" for id in parents if id]}}, _OUTLINE)
    found.sort(key=lambda each: each["number"])
    return measured(db, pod, found), db[VERSIONS].count_documents(wanted), older


@query(reveals="verdicts")
def changed_since(db: Db, pod: str, seq: int) -> Iterator[Document]:
    """The life cycle of each version that commit `seq` or a later one changed. One that changes now may come twice."""
    return db[VERSIONS].find({"pod": pod, "seq": {"$gte": seq}}, _LIFE_CYCLE)


@query(reveals="log")
def commit_times(db: Db, pod: str, seqs: list[int]) -> list[str | None]:
    """The time of each of these commits, in ISO 8601."""
    found = db[LOG].find({"pod": pod, "seq": {"$in": seqs}}, {"seq": 1, "time": 1})
    times = {each["seq"]: _time(each) for each in found}
    return [times.get(seq) for seq in seqs]


@query(reveals="log")
def plan_at(db: Db, pod: str, name: str, seq: int) -> Document | None:
    """A plan as the policy had it at commit `seq`."""
    found = db[LOG].find_one({"pod": pod, "seq": {"$lte": seq}, "types": "PolicySet"}, sort=[("seq", -1)])
    policies = [event.policy for event in Entry.read(found).events if isinstance(event, PolicySet)] if found else []
    return plan.model_dump() if policies and (plan := policies[-1].plans.get(name)) else None


@query(reveals="log")
def latest_commits(
    db: Db, pod: str, names: dict[str, str], among: dict[str, list[Any]], before: int | None = None, most: int = 0
) -> Iterator[Document]:
    """Commits below seq `before`, newest first, with their readable `events`, or the `damage` that hides them.

    `names` has the public keys' names, and `among` the values wanted of `types`, `author` or `versions`.
    """
    wanted = {field: {"$in": among[field]} for field in ("types", "author", "versions") if field in among}
    below = {"pod": pod, "seq": {"$gt": 0, "$lt": before or 2**53}}
    found = db[LOG].find(wanted | below, sort=[("seq", -1)], limit=most, batch_size=50)
    while documents := list(islice(found, 25)):
        texts = log.texts_of(db, pod, [str(document.get("digest")) for document in documents])
        for document in documents:
            try:
                events, damage = list(events_of(document, texts.get(str(document.get("digest")), {}), names)), None
            except BrokenLog as error:
                events, damage = [], error.message
            by = names.get(str(document.get("author")))
            yield {"seq": document["seq"], "time": _time(document), "by": by, "events": events, "damage": damage}


def _time(commit: Document) -> str | None:
    return time.isoformat() if isinstance(time := commit.get("time"), datetime) else None
