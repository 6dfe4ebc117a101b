"""Ed25519 keys. Every signed message starts with a domain tag, so that one cannot pass for another."""

import hashlib
import hmac
import os
from typing import Self

from nacl import bindings
from nacl.exceptions import CryptoError


class Signer:
    """A private key. `public` is its other half, in hex, by which the log knows it."""

    def __init__(self, seed: bytes) -> None:
        public, self._secret = bindings.crypto_sign_seed_keypair(seed)
        self.seed = seed
        self.public = public.hex()

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(32))

    def sign(self, message: str) -> str:
        return bindings.crypto_sign(message.encode(), self._secret)[:64].hex()

    def keyed_hash(self, purpose: str, text: str) -> str:
        """A hash that only this key's holder can compute."""
        return hmac.digest(self.seed, f"learngate {purpose}\n{text}".encode(), "sha256").hex()


def verifies(public: str, message: str, signature: str) -> bool:
    try:
        raw = bytes.fromhex(signature)
        bindings.crypto_sign_open(raw + message.encode(), bytes.fromhex(public))
    except (CryptoError, ValueError):
        return False
    return len(raw) == 64 and raw.hex() == signature


def sha256(data: str | bytes) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()
