"""Digests of the views that the projector derives from an export, with no database."""

import hashlib
import json

from learngate.gate.chain import extend
from learngate.gate.state import State
from learngate.projections.projection import Projection


class MemoryViews:
    def __init__(self):
        self.documents = {}

    def get(self, view, ids):
        return {id: self.documents[view, id] for id in ids if (view, id) in self.documents}

    def put(self, view, documents):
        self.documents |= {(view, document["_id"]): document for document in documents}

    def finish(self):
        pass


def views_after_each_commit(path):
    """Every view document by "view id", without `seq`, which only says when it was last written."""
    *lines, closing = map(json.loads, path.read_text().splitlines())
    sources = [json.loads(line["commit"])["source"] for line in lines]
    texts = {source["digest"]: line["texts"] for source, line in zip(sources, lines, strict=True) if source}
    state, store = State(), MemoryViews()
    projection = Projection(closing["pod"], state, store, texts.__getitem__)
    for line in lines:
        effects = []
        entry, state = extend(state, closing["pod"], line, effects)
        projection.take(entry, state, effects)
        projection.flush()
        yield {" ".join(key): document | {"seq": None} for key, document in store.documents.items()}


def view_digests(path):
    spellings = (json.dumps(views, sort_keys=True) for views in views_after_each_commit(path))
    return [hashlib.sha256(spelling.encode()).hexdigest()[:12] for spelling in spellings]
