"""Writes the golden logs that an engine still lacks: `python -m tests.compatibility.write_goldens ENGINE [STORY]`.

Each story becomes an export in `engine-N/`, and `NAME.pins.json` beside it holds its head and the digests of its views.
A file that exists is never written again.
"""

import gzip
import json
import sys
from importlib import import_module

from learngate.projections.export import closing_line, line_of
from tests.compatibility.logs import HERE, log_path, pins_path
from tests.compatibility.stories.common import ENGINE
from tests.compatibility.views import fields_of, view_digests

# By the first engine that has what they need. They are imported on demand, since an older release cannot load them.
MODULES = {
    1: ("proposals", "suites", "live_trials", "oversight", "edges"),
    2: tuple(f"engine2.{name}" for name in ("series", "races", "guards", "live_bets", "contents", "operators")),
}


def stories_of(engine):
    """By the name of its log, each story of this engine and of those before it."""
    modules = [module for first in MODULES if first <= engine for module in MODULES[first]]
    stories = [story for module in modules for story in import_module(f"tests.compatibility.stories.{module}").STORIES]
    named = {story.__name__.replace("_", "-"): story for story in stories}
    assert len(named) == len(stories), "two stories have one name"
    return named


def told(story, engine):
    """The pod that a story leaves."""
    token = ENGINE.set(engine)
    try:
        return story()
    finally:
        ENGINE.reset(token)


def write(name, engine, folder):
    """Returns the new log's path, or None if there is one already."""
    path = log_path(folder, engine, name)
    if path.exists():
        return None
    pod = told(stories_of(engine)[name], engine)
    lines = [line_of(entry.document(), pod.texts_of(entry)) for entry in pod.entries]
    lines.append(closing_line(pod.name, pod.state.seq, pod.state.hash))
    data = "".join(f"{line}\n" for line in lines).encode()
    fields = {} if engine == 1 else {"fields": fields_of(lines)}
    pins = {"head": pod.state.hash, "views": view_digests(lines, **fields), **fields}
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
    pins_path(path).write_text(json.dumps(pins, indent=1) + "\n", newline="\n")
    return path


if __name__ == "__main__":
    engine = int(sys.argv[1])
    for name in sys.argv[2:] or stories_of(engine):
        print(write(name, engine, HERE) or f"{name} is there already")
