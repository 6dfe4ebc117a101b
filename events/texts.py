"""Free text sits beside the chain, under a salted digest, so that erasing it changes no commit."""

from typing import TypeAlias

from learngate.events.signing import sha256

# One submission's texts: digest -> [salt, text].
Texts: TypeAlias = dict[str, list[str]]

SALT_LENGTH = 32
WITHHELD = "withheld:"


def digest_of(salt: str, text: str) -> str:
    return sha256(salt + text)


def matches(digest: str, stored: object) -> bool:
    """Whether `stored` is the salt and the text that `digest` was made from."""
    match stored:
        # With a salt of any length, the start of a text could be moved into it unseen.
        case [str(salt), str(text)] if len(salt) == SALT_LENGTH and salt.isascii():
            return digest_of(salt, text) == digest
    return False


def text_of(texts: Texts, reference: str | None) -> str | None:
    """The text, or None if it was withheld or erased."""
    stored = texts.get(reference or "")
    return stored[1] if stored else None


def withheld_by(reference: str, withheld: dict[str, str]) -> str | None:
    """The privacy rule that stopped a text, in the client or in the worker."""
    return reference.removeprefix(WITHHELD) if reference.startswith(WITHHELD) else withheld.get(reference)
