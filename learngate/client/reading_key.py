"""Chooses a key for a reader that names none. A server answers only requests that a key of the pod has signed."""

from contextlib import closing

from learngate.events.errors import NotFound, Refused, Unavailable
from learngate.local.home import Home
from learngate.local.keys import Key, keys_of, pod_hint
from learngate.projections import queries
from learngate.transport.opening import open_transport

_MOST_SEEING_FIRST = ("operator", "reviewer", "verifier", "agent", "app")
_PATIENCE_SECONDS = 2


def reading_key(home: Home, pod: str) -> Key:
    """The home's key for the pod that may see most. Among several, one that the server refuses is passed over."""
    held = keys_of(home, pod)
    if not (keys := [key for role in _MOST_SEEING_FIRST for key in held if key.role == role]):
        raise NotFound(
            f'Over a URL even reading needs a key, and {home.path} has none for a pod "{pod}". {pod_hint(home, pod)}'
            f"Make one with `learngate keys new {pod} NAME --role ROLE`, or give a key file's path to --as.",
            "unknown_pod",
        )
    return next((key for key in keys[:-1] if not _is_refused(home, pod, key)), keys[-1])


def _is_refused(home: Home, pod: str, key: Key) -> bool:
    try:
        with closing(open_transport(home, key)) as transport, transport.time_limit(_PATIENCE_SECONDS):
            transport.read(pod, queries.halted)
    except Refused:
        return True
    except Unavailable:
        pass  # A client must be able to start in an outage.
    return False
