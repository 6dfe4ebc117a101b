"""The log's events, with their texts put back, for a person or a program to read."""

from collections.abc import Iterator
from typing import Any

from learngate.events.commit import Entry, as_iso
from learngate.events.decided import Decision
from learngate.events.texts import Texts, text_of, withheld_by
from learngate.gate.evolve import in_order


def events_of(entry: Entry, texts: Texts, names: dict[str, str]) -> Iterator[dict[str, Any]]:
    """One commit's events in order. `names` gives each public key's name; `by` is None for what the gate decided."""
    commit = entry.commit
    author = commit.source and names.get(commit.source.author, commit.source.author)

    def readable(reference: str) -> object:
        if rule := withheld_by(reference, commit.withheld):
            return {"withheld": rule}
        text = text_of(texts, reference)
        return {"erased": reference} if text is None else text

    for event in in_order(entry):
        fields = event.model_dump(mode="json", exclude_none=True, exclude={"after"})
        if isinstance(event, Decision):
            fields |= {"author": author} if commit.refusal else {}
        else:
            fields |= {"text_ids": event.texts()} if event.TEXTS else {}
            for name in set(event.TEXTS) & fields.keys():
                value = fields[name]
                fields[name] = readable(value) if isinstance(value, str) else [readable(each) for each in value]
        by = None if isinstance(event, Decision) else author
        yield {"seq": commit.seq, "time": as_iso(commit.time), "by": by, **fields}
