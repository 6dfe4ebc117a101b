"""The time-outs and the cap on connections that uvicorn lacks.

Its keep-alive timer starts only after a first answer, and any byte stops it. It waits for a reader for ever. Its
`limit_concurrency` counts idle sockets and refuses the newcomer, so idle sockets would shut everyone out. So would
unfinished handshakes under its own TLS, which shows a connection only after the handshake.
"""

import asyncio
import socket
import ssl
from asyncio.sslproto import SSLProtocol
from collections import OrderedDict
from typing import Any, ClassVar, cast

from uvicorn.protocols.http.h11_impl import H11Protocol

from learngate.http.failures import failure

HEADER_SECONDS = 10.0
READER_SECONDS = 30.0
_SEND_BUFFER_BYTES = 128 * 1024  # Left alone, the kernel would keep megabytes for each reader that does not read.


def bounded_protocol(most: int, tls: ssl.SSLContext | None = None) -> type[asyncio.Protocol]:
    """The protocol for one server, which keeps at most `most` connections."""
    plain = type("Connection", (_Connection,), {"most": most, "by_age": OrderedDict()})
    return type("Encrypted", (_Encrypted,), {"plain": plain, "context": tls}) if tls else plain


class _Connection(H11Protocol):
    most: ClassVar[int]
    by_age: ClassVar["OrderedDict[_Connection, None]"]
    _header_timer: asyncio.TimerHandle | None = None
    _reader_timer: asyncio.TimerHandle | None = None
    _socket: asyncio.Transport  # Under TLS, `transport` is what encrypts, and is None until the handshake is done.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if transport.get_extra_info("sslcontext") is None:
            self.socket_opened(transport)
        self._await_headers()

    def socket_opened(self, transport: asyncio.Transport) -> None:
        self._socket = transport
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        transport.set_write_buffer_limits(0)  # So that any unsent byte starts the reader's timer.
        self.by_age[self] = None
        if len(self.by_age) > self.most:
            next(each for each in self.by_age if not each.is_admitted()).make_room()

    def socket_closed(self) -> None:
        self.by_age.pop(self, None)
        _cancel(self._header_timer)
        _cancel(self._reader_timer)

    def connection_lost(self, exc: Exception | None) -> None:
        self.socket_closed()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        if self in self.by_age:
            self.by_age.move_to_end(self)
            self._await_headers()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._await_reader()

    def resume_writing(self) -> None:
        _cancel(self._reader_timer)
        super().resume_writing()

    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def is_admitted(self) -> bool:
        """Whether its request counts against a known caller's caps."""
        return self._is_answering() and "allowance" in self.scope["state"]

    def _await_headers(self) -> None:
        def close_unless_answering() -> None:
            if not self._is_answering():
                self.transport.close()

        _cancel(self._header_timer)
        self._header_timer = self.loop.call_later(HEADER_SECONDS, close_unless_answering)

    def _await_reader(self) -> None:
        unsent = self._socket.get_write_buffer_size()

        def drop_unless_reading() -> None:
            if self._socket.get_write_buffer_size() < unsent:
                self._await_reader()
            else:
                self._socket.abort()

        self._reader_timer = self.loop.call_later(READER_SECONDS, drop_unless_reading)

    def make_room(self) -> None:
        del self.by_age[self]
        if self.transport and not self._is_answering() and not self.transport.is_closing():
            answer = failure(503, "busy", f"The server is at its cap of {self.most:,} connections. Retry soon.")
            headers = b"".join(b"%s: %s\r\n" % each for each in [*answer.raw_headers, (b"connection", b"close")])
            self.transport.write(b"HTTP/1.1 503 Service Unavailable\r\n%s\r\n%s" % (headers, answer.body))
        self._socket.abort()


class _Encrypted(SSLProtocol):
    """asyncio's TLS around a connection, which it tells of the socket before the handshake."""

    plain: ClassVar[type[_Connection]]
    context: ClassVar[ssl.SSLContext]
    max_size = 32 * 1024  # A buffer that each connection holds. asyncio's own size would come to a gigabyte.

    def __init__(self, **settings: Any) -> None:
        self._inner = self.plain(**settings)
        super().__init__(
            self._inner.loop,
            self._inner,
            self.context,
            None,  # type: ignore[arg-type]
            server_side=True,
            ssl_handshake_timeout=int(HEADER_SECONDS),
            ssl_shutdown_timeout=1,  # An idle client never answers a goodbye.
        )

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._inner.socket_opened(cast(asyncio.Transport, transport))

    def connection_lost(self, exc: BaseException | None) -> None:
        self._inner.socket_closed()
        super().connection_lost(exc)

    # Passed straight on, so that all unsent bytes wait in the socket's buffer, where the reader's timer counts them.
    def pause_writing(self) -> None:
        if self._inner.transport:
            self._inner.pause_writing()

    def resume_writing(self) -> None:
        if self._inner.transport:
            self._inner.resume_writing()


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
