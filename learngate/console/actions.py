"""What the person at the console may do, and doing it with their key."""

import threading
from contextlib import closing
from typing import NamedTuple

from learngate.client.client import Client
from learngate.client.reader import Reader
from learngate.client.session import Session
from learngate.client.version import Version
from learngate.console.pods import open_pods
from learngate.events.errors import InvalidInput, NotFound, Refused, suggest
from learngate.gate.roles import roles_for
from learngate.local.home import Home
from learngate.local.keys import Key, load_key
from learngate.projections.report import Report


class Action(NamedTuple):
    """A button: its label, the status of the versions that offer it, and the roles that may press it."""

    label: str
    status: str
    roles: tuple[str, ...]


ACTIONS = {
    "approve": Action("Approve", "candidate", roles_for("ReviewGiven", "approve")),
    "veto": Action("Veto", "candidate", roles_for("ReviewGiven", "veto")),
    "rollback": Action("Roll back", "active", roles_for("RollbackRequested")),
}


class Actions:
    """Runs the console's actions: approve, veto, roll back and audit. It also opens each pod for reading."""

    def __init__(self, home: Home, key: str | None) -> None:
        self.key_name = key
        self.latest_audits: dict[str, Report] = {}
        self._home = home
        self._acting = threading.Lock()
        names = {file.stem for file in home.path.glob("keys/*/*.key")}
        if key and "/" in key:
            self.key_name = load_key(home, "", key).name
        elif key and names and key not in names:
            raise NotFound(f'This machine has no key "{key}". {suggest(key, names)}', "unknown_key")
        self._key = key
        self.pods = open_pods(home)

    def reader(self, pod: str) -> Reader:
        session = self.pods.session(pod)
        session.rules()  # Raises if there is no such pod.
        return Reader(session)

    def key(self, reader: Reader) -> Key | None:
        """The person's key, if this pod knows it and its role has some action."""
        try:
            key = load_key(self._home, reader.pod, self._key) if self._key else None
        except NotFound:
            return None
        trusted = {each["key"] for each in reader.keys() if not each["revoked"]}
        can_act = key and key.signer.public in trusted and any(key.role in each.roles for each in ACTIONS.values())
        return key if can_act else None

    def offered(self, reader: Reader, version: Version) -> list[str]:
        """The actions that this person can take on the version as it now stands."""
        key, checks = self.key(reader), {check.rule: check.state for check in version.checks}
        if key is None or version.stale or version.parent is None:
            return []
        fitting = [name for name, each in ACTIONS.items() if version.status == each.status and key.role in each.roles]
        return [name for name in fitting if name != "approve" or checks.get("approval") == "pending"]

    def check(self, reader: Reader, version: Version, action: str) -> None:
        """Raise unless the action is on offer."""
        if action not in ACTIONS:
            raise NotFound("There is no such page.")
        if (key := self.key(reader)) is None or key.role not in ACTIONS[action].roles:
            raise Refused("That needs a reviewer's key. Start `learngate console --as reviewer`.", "read_only")
        if action not in self.offered(reader, version):
            status = version.status.replace("_", " ")
            message = f"That page was out of date, and nothing was done. Version {version.id} is now: {status}."
            raise Refused(message, "out_of_date")

    def act(self, reader: Reader, id: str, action: str, reason: str) -> None:
        """Take an action on exactly this version. Should it change after the check, the gate refuses."""
        with self._acting:  # So that a double click finds the first one done.
            self.check(reader, version := reader.version(id), action)
            if not reason.strip():
                raise InvalidInput("Give a reason. It is kept in the log, with your key's name.", "no_reason")
            with closing(Client(Session(self._home, reader.pod, self.key(reader)))) as client:
                if action == "rollback":
                    client.rollback(version.kind, reason=reason, from_version=version.id)
                else:
                    (client.approve if action == "approve" else client.veto)(version.id, reason=reason)

    def audit(self, pod: str) -> None:
        self.latest_audits[pod] = self.reader(pod).audit()

    def close(self) -> None:
        self.pods.close()
