"""A pod's signed head. Kept away from the database, it exposes a log that was cut short or rewritten."""

from typing import Literal, Self

from learngate.events.commit import Entry, head_message
from learngate.events.fields import Hex16, Hex32, Hex64, Name, Record
from learngate.events.signing import verifies


class Checkpoint(Record):
    learngate: Literal["checkpoint"] = "checkpoint"
    ledger: Hex16
    pod: Name
    seq: int
    hash: Hex32
    worker: Hex32
    signature: Hex64

    @classmethod
    def of(cls, head: Entry) -> Self:
        commit = head.commit
        return cls.model_construct(
            ledger=commit.ledger,
            pod=commit.pod,
            seq=commit.seq,
            hash=head.hash,
            worker=commit.worker,
            signature=head.signature,
        )

    def is_signed(self) -> bool:
        return verifies(self.worker, head_message(self.ledger, self.pod, self.seq, self.hash), self.signature)
