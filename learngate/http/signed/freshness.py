"""Keeps a signed request from being used twice."""

import os
import time
from collections import defaultdict

from learngate.events.errors import Refused
from learngate.transport.wire_format import Credential

WINDOW_MILLISECONDS = 30_000


class Stale(Refused):
    """The request is for another process or another time. It says what to sign for."""

    def __init__(self, server: str, now: int) -> None:
        super().__init__("The request is signed for another server process or time. Sign it again.", "stale_request")
        self.server, self.now = server, now


class Freshness:
    """One process's id, its clock, and the nonces that it has seen lately.

    A request names the id, so it is worthless to another server and after a restart, and nothing needs storing. The
    clock is the process's own age, which no change of the date can turn back.
    """

    def __init__(self) -> None:
        self._id, self._born = os.urandom(16).hex(), time.monotonic()
        self._seen: defaultdict[int, set[str]] = defaultdict(set)

    def use(self, credential: Credential) -> None:
        """Raises Refused unless the credential is recent, for this process, and new. Check its signature first."""
        now = round((time.monotonic() - self._born) * 1000)
        if credential.server != self._id or abs(credential.time - now) > WINDOW_MILLISECONDS:
            raise Stale(self._id, now)
        for period in [each for each in self._seen if each < now // WINDOW_MILLISECONDS - 1]:
            del self._seen[period]
        seen = self._seen[credential.time // WINDOW_MILLISECONDS]
        if credential.nonce in seen:
            raise Refused("This request was already made. Sign a new one.", "replayed")
        seen.add(credential.nonce)
