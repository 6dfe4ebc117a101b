"""The commands that cannot run on Windows, and what each of them needs."""

import sys

from learngate.events.errors import InvalidInput

_PROCESSES = "POSIX signals and process groups"
_NEEDS = {
    "up": _PROCESSES,
    "demo": _PROCESSES,
    "verify": f"a POSIX shell, with {_PROCESSES}",
    "pull": "POSIX file locks and signals",
    "serve": "POSIX limits on open files",
    "console": "POSIX limits on open files",
}


def check_command(name: str) -> None:
    """Raises InvalidInput if `learngate NAME` cannot run on this system."""
    if name in _NEEDS:
        require_posix(f"`learngate {name}`", _NEEDS[name])


def require_posix(what: str, needs: str = _PROCESSES) -> None:
    if sys.platform == "win32":
        raise InvalidInput(
            f"{what} needs {needs}, which Windows lacks. Run it on Linux, or in WSL. The Python client works here, "
            "with LEARNGATE_URI set to a ledger that runs elsewhere.",
            "needs_posix",
        )
