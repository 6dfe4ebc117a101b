"""What `learngate status` reports: a home's processes, how far behind its ledger is, and how each pod stands."""

import json
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

from learngate.events.commit import NEWEST_ENGINE
from learngate.events.errors import Error, Unavailable
from learngate.events.store import log
from learngate.events.store.connection import open_database, translate_errors, without_credentials
from learngate.events.store.schema import INBOX, VERSIONS, Db, Document
from learngate.events.store.stream_rights import missing_right
from learngate.local import disk, supervisor
from learngate.local.daemon import ready_text, server_url
from learngate.local.home import Home
from learngate.projections import queries


def status_of(home: Home) -> dict[str, Any]:
    """The report as JSON data. It has an `error` if the database cannot be read. `troubles` are sentences."""
    pids = {name: pid for name, pid in supervisor.processes(home).items() if name != supervisor.SUPERVISOR}
    processes: dict[str, Document] = {
        name: {"pid": pid, "metrics": ready_text(home, name, ".metrics")} for name, pid in pids.items()
    }
    found: Document = {
        "home": str(home.path),
        "processes": processes,
        "url": server_url(home),
        "backlog": None,
        "lag": None,
    }
    found["troubles"] = _troubles(home, {name: each["metrics"] for name, each in processes.items()})
    try:
        db = open_database(uri := home.uri("auditor"))
        with db.client, translate_errors():
            found["troubles"] += filter(None, [missing_right(db)])
            shown, heads = {each["_id"]: each for each in queries.pods(db)}, log.heads(db)
            backlog = db[INBOX].count_documents({})
            pods = {pod: _pod(db, pod, heads.get(pod, 0), shown.get(pod, {})) for pod in sorted(heads | shown)}
    except Error as error:
        cause = disk.explain_outage(home, error) if isinstance(error, Unavailable) else error
        return found | {"error": {"code": cause.code, "message": cause.message}, "troubles": []}
    lag = sum(max(0, seq - shown.get(pod, {}).get("seq", 0)) for pod, seq in heads.items())
    return found | {"backlog": backlog, "lag": lag, "database": without_credentials(uri), "pods": pods}


def _troubles(home: Home, metrics: dict[str, str | None]) -> list[str]:
    """What keeps work from being done though the database can be read."""
    if message := disk.lack_of_room(home):
        return [message]
    return [f"The {name} reports: {why}" for name, url in metrics.items() if url and (why := _trouble_of(url))]


def _trouble_of(url: str) -> str | None:
    """What a daemon's /health says is wrong."""
    with (
        suppress(OSError, HTTPException, ValueError),
        closing(HTTPConnection(urlsplit(url).netloc, timeout=2)) as daemon,
    ):
        daemon.request("GET", "/health")
        health = json.load(daemon.getresponse())
        return str(health.get("disk") or health.get("why") or "")
    return None


def _pod(db: Db, pod: str, head: int, position: Document) -> Document:
    """`engine` is None until the pod has views. `upgrade` is None unless there is a newer engine."""
    engine = position.get("engine", 1) if position.get("seq") else None
    is_behind = engine is not None and engine < NEWEST_ENGINE
    return {
        "seq": head,
        "halted": position.get("halted"),
        "engine": engine,
        "upgrade": {"engine": NEWEST_ENGINE, "waits_for": _in_trial(db, pod)} if is_behind else None,
        "wear": dict(position.get("wear", ())),
        "unmatched": position.get("unmatched"),
    }


def _in_trial(db: Db, pod: str) -> list[str]:
    """The ids of the open candidates, and of the versions under watch."""
    wanted = {"pod": pod, "status": {"$in": ["candidate", "active"]}}
    found = db[VERSIONS].find(wanted, {"id": 1, "status": 1, "watch.ended": 1})
    return sorted(each["id"] for each in found if each["status"] == "candidate" or _is_watched(each))


def _is_watched(version: Document) -> bool:
    return bool(version.get("watch")) and not version["watch"]["ended"]
