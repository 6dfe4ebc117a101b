"""The inbox: where submissions wait, durably, for the worker."""

from collections.abc import Sequence
from dataclasses import dataclass

from bson import Timestamp

from learngate.events.store.schema import INBOX, Db, Document
from learngate.events.submission import Envelope

_BATCH_BYTES = 4 * 2**20


@dataclass(frozen=True, slots=True)
class Batch:
    """Some of one pod's waiting documents: the `_id` of each, and its envelope unless it is not one at all."""

    items: list[tuple[object, Envelope | None]]
    more: bool

    @property
    def envelopes(self) -> list[Envelope]:
        return [envelope for _, envelope in self.items if envelope]


def send(db: Db, envelope: Envelope) -> None:
    # The server fills in an empty timestamp. A client could forge it, so it is only a hint for the order.
    fields = {name: getattr(envelope, name) for name in Envelope.__slots__}
    db[INBOX].insert_one({"ts": Timestamp(0, 0), **fields})


def waiting_pods(db: Db) -> list[str]:
    return [pod for pod in db[INBOX].distinct("pod") if isinstance(pod, str)]


def take(db: Db, pod: str, most: int) -> Batch:
    """The oldest submissions. There is no watermark: one that became visible late would be skipped for good."""
    items: list[tuple[object, Envelope | None]] = []
    size = 0
    with db[INBOX].find({"pod": pod}, sort=[("ts", 1)], limit=most, batch_size=most) as documents:
        for document in documents:
            envelope = _envelope(document)
            items.append((document["_id"], envelope))
            if envelope:
                size += len(envelope.body) + len(envelope.texts)
            if size > _BATCH_BYTES:
                return Batch(items, more=True)
    return Batch(items, more=len(items) == most)


def discard(db: Db, pod: str, ids: Sequence[object]) -> None:
    if ids:
        db[INBOX].delete_many({"pod": pod, "_id": {"$in": ids}})


def _envelope(document: Document) -> Envelope | None:
    values = [document.get(name) for name in Envelope.__slots__]
    match values:
        case [str(pod), str(author), str(id), str(signature), bytes(body), bytes(texts)]:
            return Envelope(pod, author, id, signature, bytes(body), bytes(texts))
    return None
