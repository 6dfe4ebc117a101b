"""The troubles that `status` names though the database answers: a missing right, and a daemon that is not healthy."""

import json
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from learngate.events.store.schema import Db
from learngate.events.store.stream_rights import missing_right
from learngate.local import supervisor
from learngate.local.daemon import ready_text
from learngate.local.home import Home


def troubles_of(home: Home, db: Db) -> list[str]:
    """A sentence or two for this user's rights, and for each daemon of the home whose `/health` gives a reason."""
    own = missing_right(db)
    reasons = {name: _reason(url) for name in supervisor.processes(home) if (url := ready_text(home, name, ".metrics"))}
    return ([own] if own else []) + [f"The {name}: {why}" for name, why in reasons.items() if why]


def _reason(url: str) -> str | None:
    with suppress(OSError, HTTPException, ValueError), closing(HTTPConnection(urlsplit(url).netloc, timeout=2)) as peer:
        peer.request("GET", "/health")
        why: str | None = json.load(peer.getresponse()).get("why")
        return why
    return None
