"""A running ledger that leaves nothing behind."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from learngate.local import supervisor
from learngate.local.home import Home
from learngate.local.mongod import to_stderr


@contextmanager
def throwaway_home(say: Callable[[str], None] = to_stderr) -> Iterator[Home]:
    """Always with a local database of its own, whatever LEARNGATE_URI says."""
    with tempfile.TemporaryDirectory(prefix="learngate-") as folder:
        home = Home(Path(folder))
        try:
            supervisor.detach(home, say=say)
            yield home
        finally:
            supervisor.down(home)
