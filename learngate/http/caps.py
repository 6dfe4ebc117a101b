"""The stated caps on what callers may hold at once, and the limit on open files that they need."""

import resource
from typing import Literal, NamedTuple

Lane = Literal["active", "reads", "writes", "streams"]

# Beside the connections: those accepted but not yet counted, and those to the database.
FILES = 8_192
# A body above this size costs enough to parse that it takes its turn.
LARGE_BODY_BYTES = 64 * 1024


class Cap(NamedTuple):
    """The most that one caller may hold, and the most that all may hold together."""

    each: int
    overall: int


CONNECTIONS = 4_096
BACKLOG = 512
# Together they stay below CONNECTIONS, so there is always a connection that may be closed for a new one.
REQUESTS: dict[Lane, Cap] = {
    "active": Cap(200, 400),
    "reads": Cap(200, 400),
    "writes": Cap(200, 800),
    "streams": Cap(1_000, 2_000),
}
THREADS: dict[Lane, int] = {"active": 16, "reads": 16, "writes": 40, "streams": 8}  # For each caller.
BODY_BYTES = Cap(32 * 2**20, 64 * 2**20)


def raise_file_limit() -> float:
    """Raise this process's limit on open files to FILES if the system allows. Returns the share of FILES it has."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = FILES if hard == resource.RLIM_INFINITY else min(hard, FILES)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed / FILES
