"""Versions, drawn for a person at a terminal."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from learngate.cli.layout import row, section, table
from learngate.cli.render_live import experiments
from learngate.presentation import metrics
from learngate.presentation.explanation import abridge, as_text, part_change, reorder_notes
from learngate.presentation.lineage import Story, nodes
from learngate.presentation.parts import parts_of
from learngate.presentation.verdicts import trial_notes, wear_warning
from learngate.presentation.wording import count, plain

_STATUS = {
    "active": ("●", "bold green"),
    "candidate": ("◌", "yellow"),
    "retired": ("○", ""),
    "rejected": ("✗", "red"),
    "rolled_back": ("↩", "magenta"),
}
_STATE = {"pass": "green", "fail": "bold red", "pending": "yellow"}
_SHOWN_NOTES = 20
_SHOWN_CHANGE = 4_000
_SHOWN_PARTS = 50


@dataclass
class Headline:
    """A version on one line. A summary that does not fit goes below, where it cannot pass for another version."""

    version: Story
    guides: str = ""
    margin: str = "  "
    step: int = 0

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        version = self.version
        mark, style = _STATUS[version["status"]]
        reasons = f" ({', '.join(version['reasons'])})" if version["reasons"] else ""
        step = self.step or (len(version["series"]) if version.get("extends") else 0)
        facts = Text.assemble(
            (f"{mark} ", style),
            (version["id"], "bold"),
            (f"  {version['status']}{reasons}", style),
            (f"  {version['provenance']}", "cyan"),
            (f" by {version['author']}" if version["provenance"] == "manual" else "", "cyan"),
            (f"  step {step}" if step else "", "blue"),
            ("  STALE" if version.get("stale") else "", "bold red"),
        )
        summary, room = Text(plain(_summary(version))), max(options.max_width - len(self.margin), 10)
        if summary.cell_len > 200:
            summary.truncate(200, overflow="ellipsis")
        if len(self.guides) + facts.cell_len + 2 + summary.cell_len <= options.max_width:
            lines = [Text.assemble(facts, "  ", summary)]
        else:
            lines = [*facts.wrap(console, room + 2), *summary.wrap(console, room)]
        for number, line in enumerate(lines):
            yield Text.assemble((self.margin if number else self.guides, "dim"), line)


def verdict(version: Story) -> RenderableType:
    """What a write shows: where the version stands, and why."""
    return Group(Headline(version), *_in_words(version), *_checks(version), *_earlier(version))


def active_periods(version: Story) -> RenderableType:
    """Since when a version was active, who caused that, and on what evidence."""
    return Group(Headline(version), *_activations(version), *_evidence(version))


def explanation(story: Story) -> RenderableType:
    origin = f"  {story['kind']} of pod {story['pod']}, by {story['author']} at {_when(story['proposed'])}"
    plan = "a manual edit" if story["provenance"] == "manual" else f"plan {story['plan'] or 'none'}"
    origin += f"\n  parent {story['parent']}, {plan}" if story["parent"] else ""
    if trial := story["trial"]:
        origin += f"\n  trial {trial['number']} since the last promotion by a test (alpha {trial['alpha']:.4g})"
    trial_parts = (_metrics, _checks, experiments, _evidence)
    parts = (_in_words, _series, _change, _locked, *trial_parts, _trail, _activations, _earlier, _waits)
    return Group(Headline(story), Text(origin, "dim"), *(each for part in parts for each in part(story)))


def lineage(versions: list[Story]) -> RenderableType:
    """Each kind's tree. The line that leads to the active version runs straight down, and the rest branch off it."""
    kinds: defaultdict[str, list[Story]] = defaultdict(list)
    for version in versions:
        kinds[version["kind"]].append(version)
    trees = [Group(Text("\n" * bool(n) + kind, "bold"), *_tree(kinds[kind])) for n, kind in enumerate(kinds)]
    return Group(*trees) if trees else Text("No versions yet. `learngate seed` sets the first.")


def _tree(versions: list[Story]) -> Iterator[RenderableType]:
    for number, node in enumerate(nodes(versions)):
        if node.above is None and number:  # Else it would read as a child of the line above.
            yield Text("")
        yield Headline(node.version, f"  {node.guides}", f"  {node.margin}", node.step)


def _in_words(story: Story) -> Iterator[RenderableType]:
    lines = [Text(plain(story["verdict"]), "bold"), *(Text(note, "dim") for note in trial_notes(story))]
    lines += [Text(f"Warning: {warning}", "yellow")] if (warning := wear_warning(story)) else []
    yield Padding(Group(*lines), (1, 0, 0, 0), expand=False)


def _series(story: Story) -> Iterator[RenderableType]:
    steps = table("", "", "", "")
    for number, step in enumerate(story["steps"], 1):
        standing = Text(" ".join(step["reasons"]) or step["status"], _STATUS[step["status"]][1])
        row(steps, f"step {number}", step["id"], standing, _summary(step))
    if story["steps"]:
        yield section("Its series", steps)
    if story["step_diff"] or story["step_parts"]:
        yield section("What this step changed", _difference(story, "step_"))


def _summary(version: Story) -> str:
    return "(summary withheld or erased)" if version["summary"] is None else " ".join(version["summary"].split())


def _change(story: Story) -> Iterator[RenderableType]:
    if story["content"] is None:
        gone = "Erased." if story["erased"] else f"Withheld by the privacy screen ({story['withheld']})."
        yield section("What changed", Text(gone))
    elif story["diff"] or story["parts"]:
        yield section("What the whole series changed" if story["steps"] else "What changed", _difference(story))
    elif parts := parts_of(story["content"], story.get("format")):
        starts = [(Text(plain(part.name), "bold"), _start(part.text, lines=4)) for part in parts]
        yield section("Content", _under_names(starts))
    else:
        yield section("Content", _start(story["content"], lines=20))


def _difference(story: Story, prefix: str = "") -> RenderableType:
    """The fields that `explanation.difference` gave, under names that start with `prefix`."""
    lines = [
        Text.assemble((plain(each["path"]), "bold"), " ", plain(each["change"])) for each in story[f"{prefix}paths"]
    ]
    lines += [Text("More paths changed. The diff has them all.", "dim")] * story[f"{prefix}more_paths"]
    lines += [Text(plain(note), "yellow") for note in reorder_notes({"reordered": story[f"{prefix}reordered"]})]
    return Group(*lines, _diffs(story[f"{prefix}parts"], story[f"{prefix}diff"]))


def _locked(story: Story) -> Iterator[RenderableType]:
    parts = [
        (Text(plain(f"{part['name']} (the policy locks it now)")), Text())
        if part["text"] is None
        else (Text(plain(f"a marked region of {part['name'] or 'the text'}")), _start(part["text"], lines=4))
        for part in story["locked"]
    ]
    if parts:
        yield section("Locked, so that only an operator's edit may change it", _under_names(parts))


def _start(content: object, lines: int) -> Text:
    return Text(plain(abridge(as_text(content), first=False, last=True, lines=lines, characters=100 * lines)))


def _diffs(parts: list[Story], whole: list[Story]) -> RenderableType:
    """A diff for each file or message, or else one of the whole content."""
    headings = (
        Text.assemble((plain(part["name"]), "bold"), (f"  {plain(part_change(part))}", "cyan")) for part in parts
    )
    diffs = [(heading, _diff(part["diff"])) for heading, part in zip(headings, parts, strict=True)]
    return _under_names(diffs) if parts else _diff(whole)


def _under_names(texts: list[tuple[Text, Text]]) -> Group:
    """Each text is indented, so that none of its lines can pass for a name."""
    lines: list[RenderableType] = []
    for number, (name, text) in enumerate(texts):
        is_shown = text and number < _SHOWN_PARTS
        lines += [name, Padding(text, (0, 0, 0, 4), expand=False)] if is_shown else [name]
    if texts[_SHOWN_PARTS:]:
        lines.append(Text(f"Only the first {_SHOWN_PARTS} are shown with their text. --json has them all.", "dim"))
    return Group(*lines)


def _diff(pieces: list[Story]) -> Text:
    text = Text()
    for n, piece in enumerate(pieces):
        if piece["side"] == "same":
            text.append(plain(abridge(piece["text"], first=n == 0, last=n == len(pieces) - 1)))
        else:
            _mark(text, piece["side"], piece["text"], whole_lines=n == len(pieces) - 1)
    return text


def _mark(text: Text, side: str, words: str, *, whole_lines: bool) -> None:
    """Brackets as well as colour, so that the diff survives a pipe."""
    if whole_lines and words.startswith("\n") and words.strip():  # Lines at the end start on a line of their own.
        text.append("\n")
        words = words[1:]
    if (more := len(words) - _SHOWN_CHANGE) > 0:
        words = f"{words[:_SHOWN_CHANGE]}… ({count(more, 'more character')}; --json has them all)"
    opening, closing, style = ("[-", "-]", "red") if side == "removed" else ("{+", "+}", "green")
    text.append(opening + plain(words) + closing, style)


def amount(tally: Story, number: int) -> str:
    """So much evidence of one form, in words."""
    return count(number, tally["form"].removesuffix("s"))


def _metrics(story: Story) -> Iterator[RenderableType]:
    """A table for each plan, with each interval under its difference, since more columns would not fit in 80."""
    *headings, _, result = metrics.HEADINGS[1:]
    tables: defaultdict[str, Table] = defaultdict(lambda: table(*headings, result))
    for each in story["metrics"]:
        plan, *cells, moved, interval, state = metrics.cells(each)
        below = f"\n95%: {interval.removesuffix(' points')}" if each["interval"] else ""
        row(tables[plan], *cells, Text.assemble(moved, (below, "dim")), Text(state, _STATE[state]))
    yield from (section(f"What was measured on plan {plan}", measured) for plan, measured in tables.items())
    yield from (Padding(Text(note, "dim"), (0, 0, 0, 2), expand=False) for note in story["metric_notes"])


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
        row(tallies, each["key"], each["role"], amount(each, each["amount"]), counted)
    if story["evidence"]:
        yield section("Evidence", tallies)


def _trail(story: Story) -> Iterator[RenderableType]:
    notes = table("", "", "", "")
    said = [item for item in story["trail"] if item["form"] != "results" or item["note_id"]]
    older = [n for n, item in enumerate(said) if not item["is_decision"]][:-_SHOWN_NOTES]
    for item in (item for n, item in enumerate(said) if item["is_decision"] or not older or n > older[-1]):
        gone = f"(withheld: {item['withheld']})" if item["withheld"] else "(erased)" if item["note_id"] else ""
        words = Text(plain(gone if item["note"] is None else item["note"]))
        row(
            notes,
            f"seq {item['commit']}",
            item["key"],
            item["form"],
            Text.assemble(words, (f"  (note {item['note_id'][:12]})" if item["note_id"] else "", "dim")),
        )
    if said:
        yield section(
            "Notes and reviews" + f" (every decision, and the last {_SHOWN_NOTES} notes)" * bool(older), notes
        )


def _activations(story: Story) -> Iterator[RenderableType]:
    times = table("", "", "")
    for each in story["activations"]:
        cause = f"restored in place of {each['undid']}" if each["undid"] else each["cause"]
        # An edit that had to wait becomes active on another key's submission.
        how = f"a manual edit by {story['author']}" if cause == "edited" else f"{cause}{_trigger(each)}"
        row(times, each["time"], f"seq {each['seq']}", how)
    if rollback := story["rollback"]:
        row(times, rollback["time"], f"seq {rollback['seq']}", f"rolled back: {rollback['detail']}")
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


def _when(place: Story) -> str:
    return f"{place['time']} (seq {place['seq']})"


def _trigger(activation: Story) -> str:
    if activation["by"] is None:
        return ", as runs timed out"
    return (
        f", on a submission from {activation['by']}" if activation["cause"] == "promoted" else f" by {activation['by']}"
    )
