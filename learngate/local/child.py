"""A process that we start, with its log and its pid file."""

import subprocess
from collections.abc import Mapping, Sequence

from learngate.events.errors import Unavailable
from learngate.local import pids
from learngate.local.home import Home
from learngate.local.logs import last_lines, log_file, open_log


class Child:
    def __init__(self, home: Home, name: str, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self._home, self._name = home, name
        self._asked = False
        self.log = log_file(home, name)
        with open_log(home, name) as log:
            self._log_start = log.tell()
            try:
                # Its own session: Ctrl-C reaches only its owner, who stops things in order.
                self._process = subprocess.Popen(
                    command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
                )
            except OSError as error:
                raise Unavailable(
                    f"The {name} could not be started. Check that {command[0]} runs here ({error.strerror}).",
                    "start_failed",
                ) from None
        try:
            pids.remember(home, name, self._process.pid)
        except BaseException:
            self._process.kill()  # Nobody could find it later.
            self._process.wait()
            raise

    @property
    def pid(self) -> int | None:
        """None once it has ended."""
        return self._process.pid if self._process.poll() is None else None

    @property
    def status(self) -> int | None:
        return self._process.poll()

    @property
    def fate(self) -> str:
        status = self.status
        if status is None:
            return "is running"
        return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"

    def last_lines(self) -> list[str]:
        return last_lines(self.log, self._log_start)

    def ask_to_stop(self) -> None:
        # Once only: a second SIGTERM could cut short the clean stop that the first began.
        if not self._asked:
            self._asked = True
            self._process.terminate()

    def stop(self, patience: float) -> None:
        self.ask_to_stop()
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        pids.forget(self._home, self._name)
