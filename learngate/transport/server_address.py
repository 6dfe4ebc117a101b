"""Checks a server's URL, opens a pool of connections to it, and explains why a connection failed."""

import ipaddress
import os
import ssl
from contextlib import suppress
from pathlib import Path

import urllib3
from urllib3 import exceptions

from learngate.events.errors import Error, InvalidInput
from learngate.files.text import read_text
from learngate.transport.protocol import Unreachable

_KEPT_CONNECTIONS = 32
_CA_BYTES = 4 * 2**20
_WRONG_NAME = (62, 64)  # OpenSSL's codes for a certificate of another host name, and of another IP address.
_OUT_OF_DATE = (9, 10)


class ServerAddress:
    """A server's URL. Making one connects to nothing."""

    def __init__(self, url: str) -> None:
        try:
            parts = urllib3.util.parse_url(url.strip())
        except exceptions.LocationParseError:
            parts = urllib3.util.Url()
        if not parts.host or parts.auth or parts.query or parts.fragment:
            # Not quoted: it may hold a password.
            raise InvalidInput(
                "The server's address is not valid. Set LEARNGATE_URI to https://HOST or https://HOST:PORT, with no "
                "user, password or query: the key says who is calling.",
                "bad_uri",
            )
        self.url, self.path = parts.url.rstrip("/"), (parts.path or "").rstrip("/")
        self._host, self._port = parts.host, parts.port
        self._tls = _trusting_context() if parts.scheme == "https" else None
        if not (self._tls or _is_loopback(parts.host) or os.environ.get("LEARNGATE_ALLOW_HTTP") == "1"):
            raise InvalidInput(
                f"{self.url} is plain HTTP, so anyone on the way could read the prompts. Use https://, or set "
                "LEARNGATE_ALLOW_HTTP=1 if something else protects the network.",
                "plain_http",
            )

    def new_pool(self) -> urllib3.HTTPConnectionPool:
        if self._tls:
            return urllib3.HTTPSConnectionPool(self._host, self._port, maxsize=_KEPT_CONNECTIONS, ssl_context=self._tls)
        return urllib3.HTTPConnectionPool(self._host, self._port, maxsize=_KEPT_CONNECTIONS)

    def explain(self, error: exceptions.HTTPError) -> Error:
        cause = error.args[0] if isinstance(error, exceptions.SSLError) else None
        if isinstance(cause, ssl.SSLCertVerificationError):
            advice = "If a private authority issued it, set LEARNGATE_CA_FILE to that authority's certificate."
            if cause.verify_code in _WRONG_NAME:
                advice = "Use the name that it was issued for."
            elif cause.verify_code in _OUT_OF_DATE:
                advice = "Renew it, or correct this machine's clock."
            why = cause.verify_message.rstrip(".")
            return InvalidInput(f"The certificate of {self.url} is not accepted ({why}). {advice}", "bad_certificate")
        if getattr(cause, "reason", None) in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return InvalidInput(f"{self.url} does not speak TLS. Check the port, or serve with --tls-cert.", "bad_uri")
        if isinstance(error, exceptions.NameResolutionError):
            why = "its host name is unknown"
        elif isinstance(error, exceptions.NewConnectionError):
            why = getattr(error.__cause__, "strerror", None) or "no connection"
        elif isinstance(error, exceptions.TimeoutError):
            why = "no answer came in time"
        else:
            why = "the connection was cut" + ("" if self._tls else ", as a server that expects https:// would do")
        return Unreachable(f"The server at {self.url} is unreachable ({why}). Check LEARNGATE_URI, and that it runs.")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


def _trusting_context() -> ssl.SSLContext:
    """Trusts the authorities in LEARNGATE_CA_FILE alone, or else the system's, which SSL_CERT_FILE can replace."""
    if not (name := os.environ.get("LEARNGATE_CA_FILE")):
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        # A bundle's comments may be in any language, and `cadata` takes ASCII only.
        context.load_verify_locations(cadata=read_text(Path(name), _CA_BYTES).encode("ascii", "replace").decode())
    except InvalidInput as error:
        raise InvalidInput(f"LEARNGATE_CA_FILE must name a PEM file. {error.message}", "bad_certificate") from None
    except (ssl.SSLError, ValueError):
        raise InvalidInput(
            f"LEARNGATE_CA_FILE, {name}, holds no certificate, or a damaged one. It takes PEM, in which each begins "
            "with the line -----BEGIN CERTIFICATE-----.",
            "bad_certificate",
        ) from None
    return context
