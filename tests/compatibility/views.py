"""Digests of the views that the projector derives from an export, with no database.

Clients of engine 2 ignore fields that they do not know, so a later release may add one. Its digests therefore cover
only the fields that the views had when the log was written. Those of engine 1 cover whole documents.
"""

import hashlib
import json
from collections import defaultdict

from learngate.gate.chain import extend
from learngate.gate.state import State
from learngate.projections.projection import Projection

# The keys of these are data, or are recorded in the log, so none may be added.
_WHOLE = ("salts", "withheld", "facts")


class MemoryViews:
    """A store of views. `spellings` has each document's JSON by "view id", as `pinned` gives it."""

    def __init__(self, pinned):
        self.pinned, self.documents, self.spellings = pinned, {}, {}

    def get(self, view, ids):
        return {id: self.documents[view, id] for id in ids if (view, id) in self.documents}

    def put(self, view, documents):
        for document in documents:
            self.documents[view, document["_id"]] = document
            # `seq` only says when it was last written.
            if pinned := self.pinned(view, document | {"seq": None}):
                self.spellings[f"{view} {document['_id']}"] = json.dumps(pinned, sort_keys=True)

    def finish(self):
        pass


def view_digests(lines, fields=None):
    """One digest of all the views after each commit. With `fields`, from `fields_of`, of those fields alone."""
    if fields is None:
        return _digests(lines, lambda _view, document: document)
    names = {path: set(each.split()) for path, each in fields.items()}
    return _digests(lines, lambda view, document: _only(document, view, lambda path, name: name in names.get(path, ())))


def fields_of(lines):
    """The names of the views' fields, by the dotted path of the object that has them."""
    names = defaultdict(set)

    def note(path, name):
        names[path].add(name)
        return True

    _digests(lines, lambda view, document: _only(document, view, note))
    return {path: " ".join(sorted(names[path])) for path in sorted(names)}


def _only(value, path, keeps):
    if path == "evidence.items" and isinstance(value, str):
        value = json.loads(value)
    if isinstance(value, list):
        return [_only(item, path, keeps) for item in value]
    if not isinstance(value, dict) or path.endswith(_WHOLE):
        return value
    return {name: _only(item, f"{path}.{name}", keeps) for name, item in value.items() if keeps(path, name)}


def _digests(lines, pinned):
    *documents, closing = map(json.loads, lines)
    sources = [json.loads(each["commit"])["source"] for each in documents]
    texts = {source["digest"]: each["texts"] for source, each in zip(sources, documents, strict=True) if source}
    state, store, digests = State(), MemoryViews(pinned), []
    projection = Projection(closing["pod"], state, store, texts.__getitem__)
    for document in documents:
        effects = []
        entry, state = extend(state, closing["pod"], document, effects)
        projection.take(entry, state, effects)
        projection.flush()
        members = ", ".join(f"{json.dumps(key)}: {spelling}" for key, spelling in sorted(store.spellings.items()))
        digests.append(hashlib.sha256(f"{{{members}}}".encode()).hexdigest()[:12])
    return digests
