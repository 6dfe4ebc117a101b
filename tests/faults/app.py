"""An app, as a process. It serves runs through the public client and writes what it got to a journal of its own.

Each line of the journal is one of:

- {"mark", "of"}: a process is about to start, or with `of`, that process is about to fork
- {"run", "version", "text", "stale", "process", "since"}: `serve` returned this, in a process since that mark
- {"outcome"}: `outcome` returned for that run

A line is one write to the end of the file, so a signal loses none and their order is the order in time.
"""

import json
import multiprocessing
import os

import learngate

DEFAULT = "The text that the app ships with."
_RUNS = 10


class App:
    """Serves a run whenever it is idle, and between those carries out orders, each the name of a method."""

    current = None
    idle_seconds = 0.4

    def __init__(self, pod, key, journal):
        self._journal = os.open(journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._names = {}
        self._mark(of=None)
        self._client = learngate.connect(pod, key)
        App.current = self

    def serve(self):
        run = self._client.serve("prompt", "a question", default=DEFAULT)
        got = {"version": run.version_id, "text": run.content, "stale": run.stale}
        self._write(run=run.id, **got, process=self._process, since=self._since)
        run.outcome("accepted")
        self._write(outcome=run.id)
        return run.version_id, run.stale

    def burst(self):
        return [self.serve() for _ in range(_RUNS)]

    def look(self):
        active = self._client.active("prompt", default=DEFAULT)
        return active.id, active.stale

    def fork(self):
        """Parent and child serve at once. The child leaves as a server's worker may, with no clean-up."""
        self._mark(of=self._process)
        if not (child := os.fork()):
            status = 1
            try:
                self.burst()
                status = 0
            finally:
                os._exit(status)
        self.burst()
        assert os.waitpid(child, 0)[1] == 0, "the child failed"

    def pool(self):
        self._mark(of=self._process)
        with multiprocessing.get_context("fork").Pool(2) as pool:  # Leaving the block terminates its workers.
            pool.map(_serve_in_pool, range(2 * _RUNS), chunksize=1)

    def flush(self):
        self._client.flush()

    def close(self):
        """Deliver everything, and serve no more."""
        self.flush()
        self.idle_seconds = None

    @property
    def _process(self):
        """A name for this process alone. The system may give its id to a later one."""
        return self._names.setdefault(os.getpid(), os.urandom(6).hex())

    def _mark(self, of):
        self._since = os.urandom(6).hex()
        self._write(mark=self._since, of=of)

    def _write(self, **line):
        os.write(self._journal, f"{json.dumps(line)}\n".encode())


def run(pod, key, journal, orders):
    app = App(pod, key, journal)
    while True:  # It ends with an error when the other end of `orders` is closed.
        if orders.poll(app.idle_seconds):
            orders.send(getattr(app, orders.recv())())
        else:
            app.serve()


def _serve_in_pool(_):
    App.current.serve()
