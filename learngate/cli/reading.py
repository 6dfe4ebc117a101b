"""Commands that answer questions and change nothing."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from learngate.cli.app import Json, Kind, Pod, ReadAs, Timeout, VersionId, command, connect
from learngate.cli.output import answer
from learngate.cli.writing import Metric, Select, read_results, show
from learngate.events.errors import InvalidInput

At = Annotated[
    str | None, typer.Option(metavar="TIME|SEQ", help="An ISO 8601 time (local unless it has an offset), or a seq.")
]


def parse_at(at: str) -> datetime | int:
    try:
        return int(at) if at.isdecimal() else datetime.fromisoformat(at).astimezone()
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(f'--at "{at}" is neither a seq nor a time such as 2026-03-01T14:30:00Z.', "usage") from None


@command("active support prompt --at 2026-03-01T14:30:00Z")
def active(
    pod: Pod,
    kind: Kind,
    at: At = None,
    raw: Annotated[bool, typer.Option("--raw", help="Print the content alone, exactly.")] = False,
    key: ReadAs = None,
    as_json: Json = False,
) -> None:
    """The active version, now or then, and what made it so."""
    from learngate.cli import render

    with connect(pod, key) as client:
        id, activation = client._activation_at(kind, 2**62 if at is None else parse_at(at))
        story = client.version(id).to_dict()
    story["activated"] = next(each for each in story["activations"] if each["order"] == activation["order"])
    if not raw or as_json:
        answer(as_json, story, lambda: render.content(story))
    elif story["content"] is None:
        raise InvalidInput(f"The content of {id} was erased.", "erased")
    else:
        text = isinstance(story["content"], str)
        print(story["content"] if text else json.dumps(story["content"], indent=2), end="" if text else "\n")


@command("explain support 3fa2")
def explain(pod: Pod, version: VersionId, key: ReadAs = None, as_json: Json = False) -> None:
    """What changed, why, on whose evidence, whether it helped, and what it still waits for."""
    from learngate.cli import render
    from learngate.client import explanation

    with connect(pod, key) as client:
        story = explanation.explain(client, client.version(version))
    answer(as_json, story, lambda: render.explanation(story))


@command("history support prompt")
def history(
    pod: Pod,
    kind: Annotated[str | None, typer.Argument(metavar="[KIND]", help="Default: every kind.")] = None,
    key: ReadAs = None,
    as_json: Json = False,
) -> None:
    """Every version, failures included: a lineage tree, or a JSON list, oldest first."""
    from learngate.cli import render

    with connect(pod, key) as client:
        versions = [version.to_dict() for version in client.history(kind)]
    answer(as_json, versions, lambda: render.lineage(versions))


@command("wait support 3fa2 --timeout 600")
def wait(pod: Pod, version: VersionId, timeout: Timeout = None, key: ReadAs = None, as_json: Json = False) -> None:
    """Block until a version has its verdict. Exits with 1 if it is rejected, and 3 on a timeout."""
    with connect(pod, key) as client:
        show(client.wait(version, timeout), as_json)


@command("results scores.csv")
def results(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    metric: Metric = None,
    select: Select = None,
    as_json: Json = False,
) -> None:
    """How a result file is read, by distinct case. It needs no database."""
    summary = read_results(file, metric, select).summary()
    counts = ", ".join(f"{summary[name]} {name}" for name in ("passed", "failed", "errored", "skipped"))
    answer(as_json, summary, f"{summary['format']}: {summary['cases']} cases; {counts}")


@command("screen prompt.txt")
def screen(file: Annotated[Path, typer.Argument(metavar="FILE")], as_json: Json = False) -> None:
    """What the privacy screen finds in a file. Exits with 1 if it finds anything.

    To allow a false alarm, an operator adds its fingerprint to `allow = [...]` at the top of the policy.
    """
    from dataclasses import asdict

    from learngate.events.privacy import findings
    from learngate.files.text import read_text

    found = list(findings(read_text(file)))
    lines = [f"{file}, line {each.line}: {each.rule}, fingerprint {each.fingerprint}" for each in found]
    answer(as_json, [asdict(each) for each in found], "\n".join(lines) or "Nothing found.", yes=not found)


@command("schema > events.schema.json")
def schema(_: Json = False) -> None:
    """The JSON Schema of the events that `append` takes."""
    from learngate.client.drafting import event_schema

    print(json.dumps(event_schema(), indent=2))
