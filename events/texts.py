"""Free text sits beside the chain, under a salted digest, so that erasing it changes no commit."""

from hashlib import sha256
from typing import TypeAlias

# One submission's texts: digest -> [salt, text].
Texts: TypeAlias = dict[str, list[str]]

SALT_LENGTH = 32
WITHHELD = "withheld:"


def digest_of(salt: str, text: str) -> str:
    return sha256((salt + text).encode()).hexdigest()


def matches(digest: str, stored: object) -> bool:
    """Whether `stored` is the salt and the text that `digest` was made from."""
    if type(stored) is not list or len(stored) != 2:
        return False
    salt, text = stored
    # With a salt of any length, the start of a text could be moved into it unseen.
    shaped = type(salt) is type(text) is str and len(salt) == SALT_LENGTH and salt.isascii()
    return shaped and digest_of(salt, text) == digest


def text_of(texts: Texts, reference: str | None) -> str | None:
    """The text, or None if it was withheld or erased."""
    stored = texts.get(reference or "")
    return stored[1] if stored else None


def withheld_by(reference: str, withheld: dict[str, str]) -> str | None:
    """The privacy rule that stopped a text, in the client or in the worker."""
    return reference.removeprefix(WITHHELD) if reference.startswith(WITHHELD) else withheld.get(reference)
