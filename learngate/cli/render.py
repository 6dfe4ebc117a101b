"""Versions, drawn for a person at a terminal."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from learngate.cli.output import plain
from learngate.client.explanation import abridge, as_text

Story = dict[str, Any]

_STATUS = {
    "active": ("●", "bold green"),
    "candidate": ("◌", "yellow"),
    "retired": ("○", ""),
    "rejected": ("✗", "red"),
    "rolled_back": ("↩", "magenta"),
}
_STATE = {"pass": "green", "fail": "bold red", "pending": "yellow"}
_SHOWN_NOTES = 20


def table(*headers: str) -> Table:
    made = Table(box=None, pad_edge=False, show_header=any(headers), header_style="dim")
    for header in headers:
        made.add_column(header, overflow="fold")
    return made


def row(into: Table, *cells: object) -> None:
    into.add_row(*(cell if isinstance(cell, Text) else Text(plain(cell)) for cell in cells))


def section(title: str, body: RenderableType) -> Group:
    return Group(Text(f"\n{title}", "bold"), Padding(body, (0, 0, 0, 2), expand=False))


def headline(version: Story) -> Text:
    mark, style = _STATUS[version["status"]]
    reasons = f" ({', '.join(version['reasons'])})" if version["reasons"] else ""
    summary = version["summary"] if version["summary"] is not None else "(summary withheld or erased)"
    return Text.assemble(
        (f"{mark} ", style),
        (version["id"], "bold"),
        (f"  {version['status']}{reasons}", style),
        (f"  {version['provenance']}", "cyan"),
        ("  STALE" if version.get("stale") else "", "bold red"),
        "  " + plain(" ".join(summary.split()))[:200],
    )


def verdict(version: Story) -> RenderableType:
    """What a write shows: where the version stands, and why."""
    return Group(headline(version), *_checks(version), *_earlier(version))


def content(version: Story) -> RenderableType:
    text = "(withheld or erased)" if version["content"] is None else as_text(version["content"])
    return Group(headline(version), *_activations(version), Text(""), Text(plain(text)))


def explanation(story: Story) -> RenderableType:
    origin = f"{story['kind']} of pod {story['pod']}, by {story['author']} at {_when(story['proposed'])}"
    origin += f"\nparent {story['parent']}, plan {story['plan'] or 'none'}" if story["parent"] else ""
    if trial := story["trial"]:
        origin += f", trial {trial['number']} since the last promotion by a test (alpha {trial['alpha']:.4g})"
    parts = [_change(story), _checks(story), _evidence(story), _trail(story), _activations(story), _earlier(story)]
    return Group(headline(story), Text(origin, "dim"), *(each for part in parts for each in part), *_waits(story))


def lineage(versions: list[Story]) -> RenderableType:
    """Each kind's tree. The line that leads to the active version runs straight down, and the rest branch off it."""
    kinds: defaultdict[str, list[Story]] = defaultdict(list)
    for version in versions:
        kinds[version["kind"]].append(version)
    trees = [section(kind, Group(*_tree(members))) for kind, members in kinds.items()]
    return Group(*trees) if trees else Text("No versions yet. `learngate seed` sets the first.")


def _tree(versions: list[Story]) -> Iterator[Text]:
    by_id = {version["id"]: version for version in versions}
    children: defaultdict[str | None, list[Story]] = defaultdict(list)
    seen: set[str] = set()
    for version in versions:
        children[version["parent"] if version["parent"] in seen else None].append(version)
        seen.add(version["id"])
    # (version, what goes before it, what goes before its descendants)
    stack = [(root, "", "") for root in reversed(children[None])]
    while stack:
        version, own, inherited = stack.pop()
        yield Text(own, "dim") + headline(version)
        below = children[version["id"]]
        heir = next((child for child in reversed(below) if by_id[child["id"]]["activations"]), None)
        if heir and heir["status"] == "rolled_back" and version["status"] != "rolled_back":
            heir = None
        branches = [child for child in below if child is not heir]
        stack += [(heir, inherited, inherited)] if heir else []
        for child in reversed(branches):
            last = heir is None and child is branches[-1]
            stack.append((child, inherited + ("└─" if last else "├─"), inherited + ("  " if last else "│ ")))


def _change(story: Story) -> Iterator[RenderableType]:
    if story["content"] is None:
        gone = "Erased." if story["erased"] else f"Withheld by the privacy screen ({story['withheld']})."
        yield section("What changed", Text(gone))
    elif pieces := story["diff"]:
        text = Text()
        for n, piece in enumerate(pieces):
            if piece["side"] == "same":
                text.append(plain(abridge(piece["text"], first=n == 0, last=n == len(pieces) - 1)))
            elif piece["side"] == "removed":
                text.append(f"[-{plain(piece['text'])}-]", "red")
            else:
                text.append(f"{{+{plain(piece['text'])}+}}", "green")
        yield section("What changed", text)
    else:
        yield section(
            "Content",
            Text(plain(abridge(as_text(story["content"]), first=False, last=True, lines=20, characters=2000))),
        )


def _checks(story: Story) -> Iterator[RenderableType]:
    checks = table("", "", "")
    for check in story["checks"]:
        row(checks, Text(check["state"], _STATE[check["state"]]), check["rule"], check["detail"])
    if story["checks"]:
        yield section("Checks", checks)


def _evidence(story: Story) -> Iterator[RenderableType]:
    tallies = table("key", "role", "evidence", "counted")
    for each in story["evidence"]:
        counted = Text(f"no: {each['why_not']}", "yellow") if each["why_not"] else Text("yes", "green")
        row(tallies, each["key"], each["role"], f"{each['amount']} × {each['form']}", counted)
    if story["evidence"]:
        yield section("Evidence", tallies)


def _trail(story: Story) -> Iterator[RenderableType]:
    notes, said = (
        table("", "", "", ""),
        [item for item in story["trail"] if item["form"] != "results" or item["note_id"]],
    )
    for item in said[-_SHOWN_NOTES:]:
        gone = f"(withheld: {item['withheld']})" if item["withheld"] else "(erased)" if item["note_id"] else ""
        words = Text(plain(gone if item["note"] is None else item["note"]))
        row(
            notes,
            f"seq {item['commit']}",
            item["key"],
            item["form"],
            words + Text(f"  {(item['note_id'] or '')[:12]}", "dim"),
        )
    if said:
        yield section("Notes and reviews" + (f" (the last {_SHOWN_NOTES})" if said[_SHOWN_NOTES:] else ""), notes)


def _activations(story: Story) -> Iterator[RenderableType]:
    times = table("", "")
    for each in story["activations"]:
        cause = f"by the rollback of {each['undid']}" if each["undid"] else each["cause"]
        row(times, _when(each), f"active, {cause}{_trigger(each)}")
    if ending := story["rollback"]:
        row(times, _when(ending), f"rolled back ({ending['cause']}): {ending['detail']}")
    if story["activations"]:
        yield section("When it was active", times)


def _earlier(story: Story) -> Iterator[RenderableType]:
    verdicts = [f"{each['id']}: {' '.join([each['status'], *each['reasons']])}" for each in story.get("earlier", [])]
    if verdicts:
        yield section("The same content was seen before", Text("\n".join(verdicts)))


def _waits(story: Story) -> Iterator[RenderableType]:
    if story["status"] == "candidate":
        deadline = f"The deadline is {story['deadline']}." if story["deadline"] else "The deadline is paused."
        yield section("Still waits for", Text(plain("\n".join([*story["waits_for"], deadline]))))


def _when(moment: Story) -> str:
    return f"{moment['time']} (seq {moment['seq']})"


def _trigger(activation: Story) -> str:
    return f", on a submission from {activation['by']}" if activation["by"] else ", as runs timed out"
