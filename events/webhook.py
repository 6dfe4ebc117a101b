"""A webhook: where a pod's notifications go, signed by an operator. It holds secrets, so it is never in the log."""

import ipaddress
import re
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import Field

from learngate.events.errors import InvalidInput
from learngate.events.fields import Hex16, Hex32, Name, Record
from learngate.events.signing import Signer, verifies

Format = Literal["json", "slack"]

MOST_WEBHOOKS = 20
_URL_CHARACTERS = 2_000


class Address(NamedTuple):
    """The parts of a webhook's URL. `target` is the path and the query."""

    secure: bool
    host: str
    port: int
    target: str


class Webhook(Record):
    ledger: Hex16
    pod: Name
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    author: Hex32
    format: Format
    url: str = Field(repr=False)
    secret: str = Field(repr=False, pattern=r"^whsec_[A-Za-z0-9+/]{43}=$")

    @property
    def address(self) -> Address:
        return parse_address(self.url)

    def signed(self, signer: Signer) -> tuple[str, str]:
        """Its JSON text, and the signature of that."""
        record = self.model_dump_json()
        return record, signer.sign(_signed_message(record))

    @classmethod
    def read(cls, record: object, signature: object) -> Self | None:
        """The webhook, if its author signed this text. The caller checks that the author is an operator."""
        if not (isinstance(record, str) and isinstance(signature, str)):
            return None
        try:
            webhook = cls.model_validate_json(record)
            parse_address(webhook.url)
        except (ValueError, InvalidInput):
            return None
        return webhook if verifies(webhook.author, _signed_message(record), signature) else None


def parse_address(url: str) -> Address:
    """Raises InvalidInput for a URL that may not be used. No error quotes it, as its path may be a secret."""
    if not isinstance(url, str) or len(url) > _URL_CHARACTERS or not re.fullmatch(r"[!-\[\]-~]+", url):
        raise _bad(
            f"must have at most {_URL_CHARACTERS:,} ASCII characters, and no space or backslash. "
            "Percent-encode the rest, and write the host in its xn-- form"
        )
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
    except ValueError:
        raise _bad("has a host or a port that cannot be read. Copy it again from the receiver") from None
    if parts.scheme not in ("http", "https") or not host or port == 0:
        raise _bad("must look like https://HOST/PATH")
    if "@" in parts.netloc:
        raise _bad("cannot hold a user or a password. Have the receiver check each message's signature")
    secure = parts.scheme == "https"
    if not secure and not _is_loopback(host):
        raise _bad("must start with https://. Plain HTTP is only for loopback, such as http://127.0.0.1:8000/")
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Address(secure, host, port or (443 if secure else 80), target)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _bad(clause: str) -> InvalidInput:
    return InvalidInput(f"A webhook's address {clause}.", "bad_address")


def _signed_message(record: str) -> str:
    return f"learngate webhook 1\n{record}"
