"""Chooses the transport that a home's address calls for."""

from learngate.events.errors import InvalidInput
from learngate.local.home import Home
from learngate.local.keys import Key
from learngate.transport.mongo import MongoTransport
from learngate.transport.protocol import Transport


def open_transport(home: Home, key: Key | None) -> Transport:
    """A transport with the rights of `key`. Without one it has an auditor's, which only MongoDB gives."""
    if not home.remote or not home.is_url:
        return MongoTransport(home, key.role if key else "auditor")
    if key is None:
        raise InvalidInput("A server answers only to a key. Name one with `--as KEY`, or with key=.", "needs_key")
    from learngate.transport.http import HttpTransport

    return HttpTransport(home.remote, key)
