"""Running an application on a socket until SIGTERM or SIGINT."""

import logging
import signal
import socket
from collections.abc import Callable
from types import FrameType

import uvicorn
from starlette.types import ASGIApp
from structlog.typing import FilteringBoundLogger

from learngate.http.failures import discreet

_GRACE_SECONDS = 3


def host(
    app: ASGIApp,
    listener: socket.socket,
    log: FilteringBoundLogger,
    ready: Callable[[], None],
    stopping: Callable[[], None] = lambda: None,
) -> None:
    """Needs the main thread. There is no access log, since an address may hold a token."""
    theirs = logging.getLogger("uvicorn")
    theirs.handlers, theirs.propagate = [_Relay(log)], False
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            ready()

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            stopping()
            await super().shutdown(sockets)

    server = Server(config)

    def stop(_signal: int, _frame: FrameType | None) -> None:
        server.should_exit = True

    # uvicorn raises the signal again once it is done, and the default handler would make a clean stop a death.
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, stop)
    server.run([listener])


class _Relay(logging.Handler):
    """uvicorn's warnings, without their tracebacks, which may quote a request."""

    def __init__(self, log: FilteringBoundLogger) -> None:
        super().__init__(logging.WARNING)
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        self._log.warning(discreet(record.getMessage().strip()))
