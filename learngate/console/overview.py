"""What the first page shows of each pod."""

from typing import Any

from learngate.client.version import Version
from learngate.console.pods import Pods
from learngate.events.signing import sha256
from learngate.presentation.lineage import Story
from learngate.projections.queries import browsing
from learngate.transport.protocol import Document, Transport

PODS_A_PAGE = 10
_VERDICTS, _AWAITING = 6, 50


def revision(shown: Pods) -> str:
    """A short hash that changes whenever a page might. Open pages poll it."""
    pods = shown.positions()
    return sha256(repr([(each["_id"], each.get("hash"), each.get("halted")) for each in pods]))[:16]


def overview(shown: Pods, search: str, page: int) -> dict[str, Any]:
    pods = shown.positions()
    found = [each for each in pods if search.lower() in each["_id"].lower()]
    awaiting, in_all = shown.awaiting_approval([each["_id"] for each in pods], _AWAITING)
    return {
        "awaiting": _as_dicts(awaiting),
        "awaiting_in_all": in_all,
        "pods": [summary(shown.transport(each["_id"]), each) for each in found[page * PODS_A_PAGE :][:PODS_A_PAGE]],
        "searchable": len(pods) > PODS_A_PAGE,
        "more": len(found) > (page + 1) * PODS_A_PAGE,
    }


def summary(transport: Transport, position: Document) -> dict[str, Any]:
    pod = position["_id"]
    active, trials = (_as_dicts(transport.read(pod, browsing.with_status, each)) for each in ("active", "candidate"))
    verdicts = transport.read(pod, browsing.latest_verdicts, _VERDICTS)
    return {
        "name": pod,
        "seq": position.get("seq", 0),
        "halted": position.get("halted"),
        "active": sorted(active, key=lambda each: each["kind"]),
        "trials": trials,
        "verdicts": [Version(each).to_dict() | {"when": when} for each, when in verdicts],
    }


def _as_dicts(versions: list[Document]) -> list[Story]:
    return [Version(each).to_dict() for each in versions]
