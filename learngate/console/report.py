"""A pod's whole story as one page, which loads nothing and runs nothing."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any, NamedTuple

from markupsafe import Markup

import learngate
from learngate.client.lineage import Story
from learngate.client.reader import Reader
from learngate.console import chronicle, overview, pages, tree
from learngate.events.store import halts
from learngate.events.store.schema import VERSIONS
from learngate.projections import queries
from learngate.projections.report import Report


class Written(NamedTuple):
    """`html` reads the database as it is consumed."""

    html: Iterator[str]
    checkpoint: dict[str, Any]
    audit: Report


def report(reader: Reader, progress: Callable[[int], None] = lambda _: None) -> Written:
    db, pod, checkpoint = reader._session.db, reader.pod, reader.checkpoint()
    if (halted := halts.why(db, pod)) is None:
        reader._session.await_views(checkpoint["seq"])
    audit = reader.audit()  # Not against the checkpoint: one that was just read from this log proves nothing.

    def stories() -> Iterator[Story]:
        ids = [each["id"] for each in db[VERSIONS].find({"pod": pod}, {"id": 1}, sort=[("number", 1)])]
        for number, id in enumerate(ids, 1):
            yield pages.story_of(reader, reader.version(id))
            progress(number)

    notable = [type for type in chronicle.TYPES if type not in chronicle.ROUTINE]
    template = pages.templates(lambda _, id: f"#version-{id}", url=None).get_template("report.html")
    html = template.generate(
        pod=pod,
        halted=halted,
        style=Markup((files("learngate.console") / "static/console.css").read_text(encoding="utf-8")),
        made=datetime.now(UTC),
        release=learngate.__version__,
        checkpoint=checkpoint,
        audit=audit,
        keys=reader.keys(),
        summary=overview.summary(db, {"_id": pod} | queries.position(db, pod)),
        trees=(tree.tree(db, pod, kind) for kind in sorted(db[VERSIONS].distinct("kind", {"pod": pod}))),
        stories=stories(),
        rows=chronicle.rows(reader, {"types": {"$in": notable}}),
    )
    return Written(html, checkpoint, audit)
