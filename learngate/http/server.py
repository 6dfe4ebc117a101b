"""The server as a process: starting, logging and stopping."""

import logging
import signal
import socket
import threading
from collections.abc import Callable
from types import FrameType

import uvicorn
from structlog.typing import FilteringBoundLogger

from learngate.client.session import default_timeout
from learngate.events.store.daemon import logger
from learngate.http.api import application
from learngate.http.callers import Callers
from learngate.http.failures import discreet
from learngate.http.journal import Journal
from learngate.http.listening import is_loopback, url_of
from learngate.http.tokens import server_folder
from learngate.local.home import Home

_GRACE_SECONDS = 3


def serve(home: Home, listener: socket.socket, ready: Callable[[str], None]) -> None:
    """Serve until SIGTERM or SIGINT. `ready` gets the URL. Needs the main thread, but no database."""
    default_timeout()  # A bad setting should fail now, and not in every request.
    log, callers, url = logger("server"), Callers(home), url_of(listener)
    if not is_loopback(listener.getsockname()[0]):
        log.warning("not on loopback: tokens and content travel unencrypted, so put a TLS proxy in front", url=url)
    theirs = logging.getLogger("uvicorn")
    theirs.handlers, theirs.propagate = [_Relay(log)], False
    config = uvicorn.Config(
        application(callers, Journal(server_folder(home) / "journal.sqlite"), log),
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
            log.info("ready", url=url)
            ready(url)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            callers.stopping.set()  # Or uvicorn would wait for the streams, which never end.
            await super().shutdown(sockets)

    server = Server(config)

    def stop(_signal: int, _frame: FrameType | None) -> None:
        server.should_exit = True

    # uvicorn raises the signal again once it is done, and the default handler would make a clean stop a death.
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, stop)
    threading.Thread(target=callers.keep, name="learngate-tokens", daemon=True).start()
    server.run([listener])
    log.info("stopped")


class _Relay(logging.Handler):
    """uvicorn's warnings, without their tracebacks, which may quote a request."""

    def __init__(self, log: FilteringBoundLogger) -> None:
        super().__init__(logging.WARNING)
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        self._log.warning(discreet(record.getMessage().strip()))
