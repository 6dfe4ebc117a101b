"""The pods that a console shows: all of a database's, or over a URL those that the home has a person's key for."""

from typing import Protocol

from learngate.client.reading_key import reading_key
from learngate.client.session import Session
from learngate.events.errors import NotFound, Refused
from learngate.local.home import Home
from learngate.local.keys import Key, check_name, pods_with_keys
from learngate.projections import queries
from learngate.projections.queries import browsing
from learngate.projections.queries.registry import may_run
from learngate.transport.mongo import MongoTransport
from learngate.transport.protocol import Document, Transport


class Pods(Protocol):
    def positions(self) -> list[Document]:
        """Each pod's position, in the order of their names, with `halted` if it has stopped."""

    def awaiting_approval(self, pods: list[str], most: int) -> tuple[list[Document], int]:
        """The first candidates of these pods that lack only an approval, and how many there are in all."""

    def transport(self, pod: str, /) -> Transport: ...

    def session(self, pod: str, key: Key | None = None) -> Session:
        """A session for reading, or with this key and its rights, on a transport that stays open."""

    def close(self) -> None: ...


def open_pods(home: Home) -> Pods:
    return _AtServer(home) if home.is_url else _InDatabase(home)


class _InDatabase:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._transport = MongoTransport(home, "auditor")  # One connection, even for a thousand pods.
        self._by_role: dict[str, MongoTransport] = {}

    def positions(self) -> list[Document]:
        return self._transport.on_ledger(queries.pods)

    def awaiting_approval(self, pods: list[str], most: int) -> tuple[list[Document], int]:
        return self._transport.on_ledger(browsing.awaiting_approval, pods, most)

    def transport(self, _pod: str, /) -> Transport:
        return self._transport

    def session(self, pod: str, key: Key | None = None) -> Session:
        transport = self._by_role.setdefault(key.role, MongoTransport(self._home, key.role)) if key else self._transport
        return Session(self._home, check_name(pod, "pod"), key, transport=transport)

    def close(self) -> None:
        for transport in (self._transport, *self._by_role.values()):
            transport.close()


class _AtServer:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._sessions: dict[str, Session] = {}
        self._signing: dict[tuple[str, str], Session] = {}
        for pod in pods_with_keys(home):
            if may_run((key := reading_key(home, pod)).role, browsing.latest_commits):
                self._sessions[pod] = Session(home, pod, key)

    def positions(self) -> list[Document]:
        found = []
        why = "Make one with `learngate keys new POD NAME --role reviewer`."
        for pod, session in self._sessions.items():
            try:
                position, halted = session.read(queries.position), session.read(queries.halted)
            except Refused as error:  # One revoked key must not hide the other pods.
                why = error.message
            else:
                found.append({"_id": pod, "seq": 0} | position | {"halted": halted})
        if not found:
            needs = "Over a URL the console needs a reviewer's or an operator's key in this home."
            raise Refused(f"{needs} {why}", "forbidden")
        return found

    def awaiting_approval(self, pods: list[str], most: int) -> tuple[list[Document], int]:
        answers = [self.transport(pod).read(pod, browsing.awaiting, most) for pod in pods]
        return [version for found, _ in answers for version in found][:most], sum(count for _, count in answers)

    def transport(self, pod: str, /) -> Transport:
        return self.session(pod).transport

    def session(self, pod: str, key: Key | None = None) -> Session:
        if pod not in self._sessions:
            raise NotFound("There is no pod of that name with a reviewer's or an operator's key here.", "unknown_pod")
        if key is None:
            return self._sessions[pod]
        if (name := (pod, key.signer.public)) not in self._signing:
            self._signing[name] = Session(self._home, pod, key)
        return self._signing[name]

    def close(self) -> None:
        for session in (*self._sessions.values(), *self._signing.values()):
            session.close()
