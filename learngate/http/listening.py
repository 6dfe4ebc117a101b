"""The server's socket, on a port that a home keeps from one start to the next."""

import ipaddress
import socket
from contextlib import suppress

from learngate.events.errors import InvalidInput
from learngate.http.tokens import server_folder
from learngate.local.home import Home, write_private


def listen(home: Home, host: str, port: int | None, *, supervised: bool) -> socket.socket:
    """Open a listening socket. With no port given, it takes the home's last one, or any that is free."""
    if port is not None:
        return _bind(host, port)
    kept, last = server_folder(home) / "port", 0
    with suppress(OSError, ValueError, OverflowError, InvalidInput):
        last = int(kept.read_text(encoding="ascii"))
        return _bind(host, last)
    listener = _bind(host, 0)
    if supervised or not last:  # A second server, started by hand, must not move the one that `up` runs.
        write_private(kept, f"{listener.getsockname()[1]}\n")
    return listener


def url_of(listener: socket.socket, scheme: str = "http") -> str:
    host, port = listener.getsockname()[:2]
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _bind(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        message = f"The server cannot listen on {host}, port {port} ({cause}). Choose another."
        raise InvalidInput(message, "cannot_listen") from None
    # asyncio sets this only on sockets of its own making. Without it, each answer waits for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
