"""A pod's active versions in memory, kept fresh by a thread that follows their changes."""

import threading
import time
from contextlib import suppress

from tenacity import RetryCallState, Retrying, stop_when_event_set, wait_exponential, wait_random

from learngate.client.error_log import log_unexpected
from learngate.events.errors import Error
from learngate.local.home import Home
from learngate.local.keys import Key
from learngate.projections import queries
from learngate.transport.protocol import Document, Subscription, Transport


class ActiveCache:
    """The active versions of one pod. Only `start`, or else the first `get`, waits for the ledger."""

    def __init__(self, transport: Transport, pod: str, home: Home | None = None, key: Key | None = None) -> None:
        self._transport, self._pod, self._home, self._key = transport, pod, home, key
        self._documents: dict[str, Document] = {}
        self._subscription: Subscription | None = None
        self._current = self._was_read = self._complained = False
        self._first_read_until = 0.0
        self.after_fork()

    def after_fork(self) -> None:
        """The child keeps what it knew, and subscribes again."""
        self._lock = threading.Lock()
        self._closed = threading.Event()
        if self._subscription:
            self._first_read_until = max(self._first_read_until, self._subscription.trusted_until)
        self._subscription = None
        self._following = False

    def get(self, kind: str) -> tuple[Document | None, bool]:
        """What is known of a kind, and whether it may be out of date."""
        if not self._following:
            self.start()
        document, subscription = self._documents.get(kind), self._subscription
        now = time.monotonic()
        fresh = self._current and (
            now < self._first_read_until or (subscription is not None and now < subscription.trusted_until)
        )
        return document, not fresh or (document is not None and "halted" in document)

    @property
    def engine(self) -> int:
        """The pod's engine, or 0 if no active version is known."""
        with self._lock:
            return max((document.get("engine", 1) for document in self._documents.values()), default=0)

    def root(self) -> str | None:
        """The public key that founded the pod, if this client knows it."""
        return self._key.root if self._key else None

    def refresh(self) -> None:
        """Read what has changed. A document older than ours means that the database lost history: ours stays."""
        held = dict(self._documents)
        known = [(kind, each["seq"], each.get("halted")) for kind, each in held.items()]
        changed, halted = self._transport.read(self._pod, queries.active_changes, known)
        for found in changed:
            self._hold(found, held.get(found["kind"]))
        self._current = not halted

    def catch_up(self) -> None:
        """Refresh if the cache is in use, so that a client reads its own write."""
        if self._following:
            self.refresh()

    def close(self) -> None:
        self._closed.set()
        if self._subscription:
            self._subscription.close()

    def _hold(self, found: Document, before_reading: Document | None) -> None:
        with self._lock:
            held = self._documents.get(found["kind"])
            if held is None or found["seq"] >= held["seq"]:
                self._documents[found["kind"]] = found
            elif held is before_reading:
                self._documents[found["kind"]] = held | {"halted": "The database went back to an older state."}

    def start(self) -> None:
        """Read once, and start the thread."""
        if not self._was_read:
            with suppress(Error):  # The thread keeps trying.
                self.refresh()
                self._first_read_until = time.monotonic() + 2  # The stream's first scan closes this gap.
            self._was_read = True
        with self._lock:
            if not self._following:
                self._following = True
                threading.Thread(target=self._run, name="learngate-active-cache", daemon=True).start()

    def _run(self) -> None:
        Retrying(
            wait=wait_exponential(multiplier=0.02, max=1.5) + wait_random(0, 0.1),
            stop=stop_when_event_set(self._closed),
            before_sleep=self._failed,
            retry_error_callback=lambda _: None,
        )(self._follow)
        if self._subscription:
            self._subscription.close()

    def _failed(self, attempt: RetryCallState) -> None:
        error = attempt.outcome and attempt.outcome.exception()
        # Once until the next good read, or a lasting fault would flood the program's log.
        if error and not isinstance(error, Error) and not self._complained:
            self._complained = True
            log_unexpected("cannot refresh the active versions; marking them stale and trying again", self._pod, error)
        self._current = False

    def _follow(self) -> None:
        self._subscription = self._subscription or self._transport.follow(self._pod, "active")
        while not self._closed.is_set():
            self.refresh()
            self._complained = False
            self._subscription.changed()
