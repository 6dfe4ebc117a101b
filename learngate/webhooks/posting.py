"""One signed POST to a webhook's receiver, in a bounded time."""

import os
import socket
import ssl
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPSConnection

import standardwebhooks

from learngate.events.webhook import Webhook

TIMEOUT_SECONDS = 15.0


def post(webhook: Webhook, id: str, body: bytes, seconds: float = TIMEOUT_SECONDS) -> str | None:
    """None if the receiver took the message, or else why not, in words that quote neither it nor its address."""
    address, now, late = webhook.address, datetime.now(UTC), threading.Event()
    headers = {
        "content-type": "application/json",
        "user-agent": "learngate",
        "webhook-id": id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(webhook.secret).sign(id, now, body),
    }
    # This client follows no redirect and uses no proxy.
    connection = (
        HTTPSConnection(address.host, address.port, timeout=seconds, context=_tls())
        if address.secure
        else HTTPConnection(address.host, address.port, timeout=seconds)
    )
    try:
        with closing(connection):
            connection.connect()
            # A socket's timeout is for each read, so a receiver that sends a byte at a time would never meet it.
            timer = threading.Timer(seconds, _cut_off, (connection.sock, late))
            timer.daemon = True
            timer.start()
            try:
                connection.request("POST", address.target, body, headers)
                with connection.getresponse() as response:  # Its body is never read.
                    status = response.status
            finally:
                timer.cancel()
        if late.is_set():
            raise TimeoutError
    except (OSError, HTTPException, ValueError) as error:
        return f"no answer in {seconds:g} s" if late.is_set() or isinstance(error, TimeoutError) else _cause(error)
    if 200 <= status < 300:
        return None
    return f"HTTP {status}" + ", a redirect, which is not followed" * (300 <= status < 400)


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _cut_off(connected: socket.socket, late: threading.Event) -> None:
    late.set()
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message})"
    if isinstance(error, ssl.SSLError):
        return "the TLS connection failed"
    if isinstance(error, socket.gaierror):
        return "its host was not found"
    if isinstance(error, OSError):
        return os.strerror(error.errno).lower() if error.errno else "it closed the connection without an answer"
    return "its answer is not HTTP"
