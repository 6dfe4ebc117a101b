"""The program that `supervisor.detach` starts. It reports on standard output, one JSON list a line."""

import json
import os
import sys
from contextlib import suppress

from learngate.events.errors import Error, InvalidInput
from learngate.local.home import Home
from learngate.local.supervisor import run


def _report(*fields: str) -> None:
    with suppress(BrokenPipeError):  # Whoever started us may be gone.
        os.write(sys.stdout.fileno(), json.dumps(fields).encode() + b"\n")


def main(commands: str) -> int:
    try:
        run(Home.find(), lambda: _report("ready"), json.loads(commands), lambda message: _report("say", message))
    except Error as error:
        _report("invalid" if isinstance(error, InvalidInput) else "failed", error.message, error.code)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
