"""One of learngate's daemons as a child process: its environment, and how it says that it is ready."""

import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from learngate.events.errors import Unavailable
from learngate.local import pids
from learngate.local.child import Child
from learngate.local.home import Home

DAEMONS = ("worker", "projector")
SERVER = "server"
START_SECONDS, STOP_SECONDS = 60, 10

Commands = Mapping[str, Sequence[str]]


def python(module: str, *arguments: str) -> list[str]:
    # -P: a folder called `learngate` in the working directory must not replace the installed package.
    return [sys.executable, "-P", "-m", module, *arguments]


def daemon_commands(*more: str) -> Commands:
    names = (*DAEMONS, *more)
    return {name: python("learngate", "serve" if name == SERVER else name, "--metrics", "0") for name in names}


def environment(home: Home) -> dict[str, str]:
    """The address goes here and never in the arguments, which every user of the machine can read."""
    inherited = {name: value for name, value in os.environ.items() if name != "LEARNGATE_URI"}
    return inherited | {"LEARNGATE_HOME": str(home.path)} | ({"LEARNGATE_URI": home.remote} if home.remote else {})


def ready_file(home: Home, name: str) -> Path:
    return pids.run_folder(home) / f"{name}.ready"


def metrics_url(home: Home, name: str) -> str | None:
    with suppress(FileNotFoundError):
        return ready_file(home, name).with_suffix(".metrics").read_text(encoding="utf-8")
    return None


def server_url(home: Home) -> str | None:
    """The address of the server that `up` runs, which it writes in its ready file."""
    with suppress(FileNotFoundError):
        if pids.find(home, SERVER):
            return ready_file(home, SERVER).read_text(encoding="utf-8")
    return None


class Daemon:
    def __init__(self, home: Home, name: str, command: Sequence[str], pause: Callable[[float], None]) -> None:
        self._home, self._name, self._command, self._pause = home, name, command, pause
        self._ready = ready_file(home, name)
        self._child: Child | None = None

    @property
    def pid(self) -> int | None:
        child = self._child
        return child.pid if child else None

    def launch(self) -> Child:
        """Start it unless it was launched already, and do not wait."""
        if self._child is None:
            self._ready.unlink(missing_ok=True)
            env = environment(self._home) | {"LEARNGATE_READY_FILE": str(self._ready)}
            self._child = Child(self._home, self._name, self._command, env)
        return self._child

    def start(self) -> None:
        """Return once it is serving."""
        child = self.launch()
        deadline = time.monotonic() + START_SECONDS
        while not self._ready.exists():
            if not child.pid:
                raise self._failure(child, f"{child.fate} while starting")
            if time.monotonic() > deadline:
                raise self._failure(child, f"was not ready after {START_SECONDS} s")
            self._pause(0.02)

    def ask_to_stop(self) -> None:
        if child := self._child:
            child.ask_to_stop()

    def stop(self) -> None:
        if self._child:
            self._child.stop(STOP_SECONDS)
            self._child = None
        self._ready.unlink(missing_ok=True)

    def _failure(self, child: Child, what: str) -> Unavailable:
        said = "".join(f" ({line[:400]})" for line in child.last_lines()[-1:])
        return Unavailable(f"The {self._name} {what}{said}. Read {child.log}.", "start_failed")
