"""Loads the server's certificate and its key."""

import ssl
from pathlib import Path
from typing import NoReturn

from learngate.events.errors import InvalidInput
from learngate.files.text import read_bytes

_FILE_BYTES = 2**20


def server_context(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    """The TLS settings, or None without a certificate. The key may be in the certificate's file."""
    if certificate is None:
        if key:
            raise InvalidInput("--tls-key needs its certificate. Give --tls-cert too.", "bad_certificate")
        return None
    key = key or certificate
    _require(certificate, b"BEGIN CERTIFICATE-----", "certificate", "--tls-cert")
    _require(key, b"PRIVATE KEY-----", "private key", "--tls-key")

    def refuse_passphrase() -> NoReturn:
        message = f"{key} needs a passphrase, which a daemon cannot type. Remove it with `openssl pkey`."
        raise InvalidInput(message, "bad_certificate")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(certificate, key, refuse_passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            cause = f"{key} is not the key of the first certificate in {certificate}. Put the server's own first."
        else:
            why = error.reason or "not valid PEM"
            cause = f"{certificate} or {key} cannot be used ({why}). Use the files as they were issued, unedited."
        raise InvalidInput(cause, "bad_certificate") from None
    return context


def _require(path: Path, mark: bytes, what: str, flag: str) -> None:
    # OpenSSL's own error says neither which file is wrong nor how.
    if mark not in read_bytes(path, _FILE_BYTES):
        message = f"{path} holds no {what}. {flag} takes a PEM file, saved as ASCII or UTF-8."
        raise InvalidInput(message, "bad_certificate")
