"""`up`, `down` and `status`: one supervisor per home, which is whoever holds the lock."""

import io
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread

import structlog
from filelock import FileLock, Timeout
from structlog.typing import FilteringBoundLogger

from learngate.events.errors import Error, InvalidInput, Unavailable
from learngate.events.store.connection import without_credentials
from learngate.local import daemon, database, pids
from learngate.local.daemon import DAEMONS, Commands, daemon_commands, environment, python, ready_file
from learngate.local.fleet import SUPERVISOR, Fleet
from learngate.local.home import Home, write_private
from learngate.local.logs import log_file, open_log
from learngate.local.mongod import DOWNLOAD_SECONDS, to_stderr
from learngate.local.stopping import Stopped, Stopping

__all__ = ["DAEMONS", "detach", "down", "processes", "run"]

START_SECONDS = DOWNLOAD_SECONDS + database.START_SECONDS + daemon.START_SECONDS
STOP_SECONDS = database.STOP_SECONDS + len(DAEMONS) * daemon.STOP_SECONDS


def run(
    home: Home, ready: Callable[[], None], commands: Commands | None = None, say: Callable[[str], None] = to_stderr
) -> None:
    """Supervise until SIGTERM or SIGINT, and call `ready` once all is up. Needs the main thread.

    If the home already has a supervisor, this calls `ready` once that one has all up, and returns.
    """
    commands = daemon_commands() if commands is None else commands
    stopping, lock = Stopping(), _lock(home)
    with stopping.on_signals(), suppress(Stopped), ExitStack() as last_first:
        with _using(home):
            pids.make_run_folder(home)
            if _lead_or_join(home, lock, commands, stopping):
                last_first.callback(lock.release)
                fleet = _start(home, commands, stopping, say, last_first)
            else:
                fleet = None
        ready()
        if fleet:
            fleet.watch()


def detach(home: Home, commands: Commands | None = None, say: Callable[[str], None] = to_stderr) -> None:
    """Start a supervisor in the background, unless there is one, and return once all is up."""
    commands = daemon_commands() if commands is None else commands
    with _using(home), open_log(home, SUPERVISOR) as log:
        child = subprocess.Popen(
            python("learngate.local.detached", json.dumps(dict(commands))),
            env=environment(home),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    assert child.stdout
    try:
        with child.stdout as reports:
            for line in reports:
                match json.loads(line) if line.startswith(b"[") else None:
                    case ["say", message]:
                        say(message)
                    case ["ready"]:
                        # A caller that lives on should not collect zombies.
                        Thread(target=child.wait, daemon=True).start()
                        return
                    case ["invalid", message, code]:
                        raise InvalidInput(message, code)
                    case ["failed", message, code]:
                        raise Unavailable(message, code)
        raise Unavailable(
            f"The supervisor ended before everything was up. Read {log_file(home, SUPERVISOR)}.", "start_failed"
        )
    except BaseException:
        child.terminate()  # Ctrl-C means that the user no longer wants it.
        child.wait()
        raise


def down(home: Home) -> bool:
    """Stop the supervisor and all that it started, even if it was killed. Says whether anything was running."""
    if not pids.run_folder(home).is_dir():
        return False
    lock, stopped = _lock(home), False
    deadline = time.monotonic() + 2 * STOP_SECONDS
    with _using(home):
        while not _acquired(lock):
            if time.monotonic() > deadline:
                raise Unavailable(f"A process holds {lock.lock_file} and does not stop. End it, then try again.")
            if supervisor := pids.find(home, SUPERVISOR):
                pids.end(supervisor, STOP_SECONDS)
                stopped = True
            else:
                time.sleep(0.05)  # It has the lock, and is about to write its pid.
        try:
            _resign(home)
            return bool(_end_orphans(home)) or stopped
        finally:
            lock.release()


def processes(home: Home) -> dict[str, int]:
    """The pid of each live process, by name."""
    with _using(home):
        return {name: process.pid for name in pids.names(home) if (process := pids.find(home, name))}


def _lead_or_join(home: Home, lock: FileLock, commands: Commands, stopping: Stopping) -> bool:
    """True once we hold the lock; False once another supervisor has everything up."""
    deadline = time.monotonic() + START_SECONDS
    while not _acquired(lock):
        if (serving := _serving(home)) is not None:
            if serving != _target(home):
                raise InvalidInput(
                    f"{home.path} is already up on {serving}, not on {_target(home)}. "
                    "Run `learngate down` first, or use another LEARNGATE_HOME.",
                    "already_running",
                )
            if not (missing := _missing(home, commands)):
                return False
            deadline = min(deadline, time.monotonic() + daemon.START_SECONDS)
        else:
            missing = SUPERVISOR
        if time.monotonic() > deadline:
            raise Unavailable(
                f"A supervisor is running, but the {missing} is not ready. Read {log_file(home, missing)}.",
                "start_failed",
            )
        stopping.pause(0.05)
    return True


def _start(
    home: Home, commands: Commands, stopping: Stopping, say: Callable[[str], None], last_first: ExitStack
) -> Fleet:
    _resign(home)  # For a predecessor that was killed.
    last_first.callback(_resign, home)
    pids.remember(home, SUPERVISOR, os.getpid())
    log = last_first.enter_context(_logging(home))
    for name in _end_orphans(home):
        log.warning("orphan_stopped", process=name)
    fleet = Fleet(home, commands, stopping, log)
    last_first.callback(fleet.stop)
    fleet.start(say)
    write_private(ready_file(home, SUPERVISOR), _target(home))
    last_first.callback(ready_file(home, SUPERVISOR).unlink, missing_ok=True)  # Nobody may join while we stop.
    log.info("ready", pid=os.getpid(), database=_target(home))
    return fleet


def _target(home: Home) -> str:
    return without_credentials(home.remote) if home.remote else "the local database"


def _serving(home: Home) -> str | None:
    """The database of the live supervisor, once that has finished starting."""
    with suppress(FileNotFoundError):
        if pids.find(home, SUPERVISOR):
            return ready_file(home, SUPERVISOR).read_text(encoding="utf-8")
    return None


def _missing(home: Home, commands: Commands) -> str | None:
    if not home.remote and not pids.find(home, database.NAME):
        return database.NAME
    return next((name for name in commands if not (pids.find(home, name) and ready_file(home, name).exists())), None)


def _resign(home: Home) -> None:
    ready_file(home, SUPERVISOR).unlink(missing_ok=True)
    pids.forget(home, SUPERVISOR)


def _end_orphans(home: Home) -> list[str]:
    daemons = [name for name in pids.names(home) if name not in (SUPERVISOR, database.NAME)]
    ended = [name for name in daemons if pids.end_orphan(home, name, daemon.STOP_SECONDS)]
    return [*ended, database.NAME] if database.end_orphan(home) else ended


def _lock(home: Home) -> FileLock:
    return FileLock(pids.run_folder(home) / f"{SUPERVISOR}.lock", timeout=0)


def _acquired(lock: FileLock) -> bool:
    try:
        lock.acquire()
    except Timeout:
        return False
    return True


@contextmanager
def _logging(home: Home) -> Iterator[FilteringBoundLogger]:
    with io.TextIOWrapper(open_log(home, SUPERVISOR), encoding="utf-8") as file:
        log = structlog.wrap_logger(
            structlog.WriteLogger(file),
            processors=[
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper("iso"),
                structlog.processors.JSONRenderer(),
            ],
        )
        try:
            yield log
        except Error as error:
            log.error("failed", cause=error.message)
            raise
        finally:
            log.info("stopped")


@contextmanager
def _using(home: Home) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(
            f"{error.filename or home.path} cannot be used ({error.strerror}). "
            "Set LEARNGATE_HOME to a folder that you can write to, on a disk with room.",
            "bad_home",
        ) from None
