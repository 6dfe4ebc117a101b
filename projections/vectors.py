"""The vectors of situations and of proposals' summaries, and the search among them.

The view only saves work: a reader embeds for itself whatever it lacks. So it may lag, or be dropped, at no loss.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learngate.events.store.schema import SITUATIONS, VECTORS, VERSIONS, Db, Document
from learngate.projections import queries
from learngate.projections.meaning import Model

MOST_SEARCHED = 20_000
LEAST_SIMILARITY = 0.5
MOST_HITS = 5

Vector = NDArray[np.float32]


class Item(NamedTuple):
    """A document of another view. `text` is None once there is nothing to embed."""

    view: str
    id: str
    text: str | None

    @property
    def key(self) -> str:
        return f"{self.view}/{self.id}"


def changed_items(db: Db, pod: str, after: int, kind: str | None = None) -> Iterator[Item]:
    """The most recently changed, oldest first."""
    query: Document = {"pod": pod, "seq": {"$gt": after}} | ({"kind": kind} if kind else {})
    for view, field in ((SITUATIONS, "situation"), (VERSIONS, "summary")):
        found = db[view].find(query, {field: 1, "parent": 1}, sort=[("seq", -1)], limit=MOST_SEARCHED // 2)
        for document in reversed(list(found)):
            text = document[field]
            meaningless = (text or "").startswith("hashed:") if view == SITUATIONS else document["parent"] is None
            yield Item(view, document["_id"], None if meaningless else text or None)


def stored(db: Db, model: Model, items: list[Item]) -> dict[str, Vector]:
    found = db[VECTORS].find({"_id": {"$in": [item.key for item in items]}, "model": model.id})
    return {document["_id"]: np.frombuffer(document["vector"], np.float32) for document in found}


def embedded(model: Model, items: list[Item]) -> dict[str, Vector]:
    vectors = model.embed([item.text or "" for item in items]) if items else ()
    return {item.key: vector for item, vector in zip(items, vectors, strict=True)}


class Index:
    """One kind's vectors in memory. Each search first takes in what has changed since the last."""

    def __init__(self, pod: str, kind: str) -> None:
        self._pod, self._kind = pod, kind
        self._seq = 0
        self._vectors: dict[tuple[str, str], Vector] = {}

    def search(self, db: Db, model: Model, text: str) -> list[tuple[str, str, float]]:
        """The view, id and cosine similarity of the nearest documents."""
        self._catch_up(db, model)
        if not self._vectors:
            return []
        places, scores = list(self._vectors), np.stack(list(self._vectors.values())) @ model.embed([text])[0]
        best = np.argsort(-scores)[:MOST_HITS]
        return [(*places[n], float(scores[n])) for n in map(int, best) if scores[n] >= LEAST_SIMILARITY]

    def _catch_up(self, db: Db, model: Model) -> None:
        seq = queries.position(db, self._pod).get("seq", 0)
        if seq == self._seq:
            return
        items = list(changed_items(db, self._pod, self._seq, self._kind))
        new = [item for item in items if item.text and item[:2] not in self._vectors]
        vectors = stored(db, model, new)
        vectors |= embedded(model, [item for item in new if item.key not in vectors])
        for item in items:
            known = self._vectors.pop(item[:2], None)  # Put back last, so that the least recent goes first.
            if item.text:
                self._vectors[item[:2]] = vectors[item.key] if known is None else known
        for place in list(self._vectors)[:-MOST_SEARCHED]:
            del self._vectors[place]
        self._seq = seq
