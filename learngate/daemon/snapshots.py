"""Snapshots: each pod's state, saved on the daemon's disk so that a restart need not read the log from its start.

They are disposable. One is used only by the code that wrote it, and only if the log still has the commit that it
ends at. The audit never reads them. They are pickles, so the file is as private as a key.
"""

import hashlib
import pickle
import sqlite3
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pydantic

from learngate.events.logs import note_full_disk
from learngate.events.store import log
from learngate.events.store.schema import Db

# A pod waits this many times as long as its last save took, so that a large one cannot keep its daemon busy.
_INTERVAL_FACTOR, _LEAST_INTERVAL_SECONDS = 50, 2.0


class Snapshot(NamedTuple):
    """A pod's state at one commit. `due` is when the pod next needs a turn though nothing has arrived."""

    seq: int
    hash: str
    due: int | None
    value: Any


def build_of(*folders: Path) -> str:
    """A hash of the source files under these folders, at any depth, and of the versions that pickle their classes."""
    sources = (file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"\0".join([sys.version.encode(), pydantic.VERSION.encode(), *sources])).hexdigest()


class Snapshots:
    """The file of one daemon's snapshots. With no path, or a disk that fails, it keeps nothing and the log is read."""

    def __init__(self, path: Path | None = None, build: str = "") -> None:
        self._build = build
        self._unsaved: dict[str, Snapshot] = {}
        self._next_save: dict[str, float] = {}
        self._file: sqlite3.Connection | None = None
        for _ in range(2) if path else ():
            with suppress(OSError, sqlite3.Error):
                self._file = self._file or _open(path or Path())

    def places(self) -> dict[str, tuple[int, int | None]]:
        """The seq and the due time of each pod's snapshot."""
        rows = self._run("SELECT pod, seq, due FROM snapshots WHERE build = ?", [(self._build,)])
        return {pod: (seq, due) for pod, seq, due in rows}

    def load(self, db: Db, pod: str, most: int = 2**53) -> Any:
        """The value that was saved at seq `most` or before, or None."""
        query = "SELECT seq, hash, digest, value FROM snapshots WHERE pod = ? AND build = ? AND seq <= ?"
        for seq, hash, digest, value in self._run(query, [(pod, self._build, most)]):
            if _digest(seq, hash, value) == digest and log.holds(db, pod, seq, hash):
                with suppress(Exception):  # A library's classes may have changed.
                    return pickle.loads(value)
        return None

    def note(self, pod: str, snapshot: Snapshot) -> None:
        """Hold a snapshot for the next `save`. Its value must not change afterwards."""
        if self._file:
            self._unsaved[pod] = snapshot

    def save(self, *, every: bool = False) -> None:
        """Write the noted snapshots of the pods whose interval has passed, or `every` one."""
        pods = [pod for pod in self._unsaved if every or self._next_save.get(pod, 0) < time.monotonic()]
        if pods:
            self._run("REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?, ?, ?)", map(self._row, pods))

    def _row(self, pod: str) -> tuple[object, ...]:
        start, (seq, hash, due, value) = time.monotonic(), self._unsaved.pop(pod)
        data = pickle.dumps(value)
        digest = _digest(seq, hash, data)
        self._next_save[pod] = start + max(_LEAST_INTERVAL_SECONDS, _INTERVAL_FACTOR * (time.monotonic() - start))
        return pod, self._build, seq, hash, due, digest, data

    def _run(self, statement: str, arguments: Iterable[tuple[object, ...]]) -> list[Any]:
        if file := self._file:
            try:
                with file:
                    return [row for each in arguments for row in file.execute(statement, each)]
            except sqlite3.Error as error:
                note_full_disk(error, "snapshots")
        return []


def _open(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    file = sqlite3.connect(path, timeout=1, check_same_thread=False)
    try:
        file.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS snapshots (pod PRIMARY KEY, build, seq, hash, due, digest, value);"
        )
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:  # It is damaged, and the next try makes another.
        path.unlink()
        raise
    return file


def _digest(seq: object, hash: object, value: object) -> str:
    digest = hashlib.sha256(f"{seq} {hash} ".encode())
    digest.update(value if isinstance(value, bytes) else b"")
    return digest.hexdigest()
