"""Adds, lists and removes a pod's webhooks, as an operator."""

import base64
import secrets
from typing import Any

from learngate.client.session import Session
from learngate.events.errors import InvalidInput
from learngate.events.webhook import Format, Webhook, parse_address
from learngate.projections.queries import webhooks


def add(session: Session, url: str, format: Format = "json") -> dict[str, str]:
    """Returns the new webhook's `id` and `secret`. Nothing shows the secret again."""
    parse_address(url)
    if format not in ("json", "slack"):
        raise InvalidInput('A webhook\'s format is "json" or "slack".')
    if session.key is None:
        raise InvalidInput("This client has no key, so it can only read. Connect with an operator's key.")
    signer, secret = session.key.signer, "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    webhook = Webhook(
        ledger=session.rules().ledger,
        pod=session.pod,
        id=secrets.token_hex(8),
        author=signer.public,
        format=format,
        url=url,
        secret=secret,
    )
    session.read(webhooks.add, *webhook.signed(signer))
    return {"id": webhook.id, "secret": secret}


def listed(session: Session) -> list[dict[str, Any]]:
    return session.read(webhooks.listed)


def remove(session: Session, id: str) -> None:
    session.read(webhooks.remove, str(id))
