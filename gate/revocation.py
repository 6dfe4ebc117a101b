"""Closing what an agent's key holds when it is revoked."""

from learngate.gate.state import State


def release(draft: State, key: str) -> None:
    """Close the key's candidates, and give back the share of each kind's error budget that its trials spent."""
    for id, candidate in list(draft.candidates.items()):
        if draft.versions[id].author == key:
            draft.put_candidate(id, candidate._replace(revoked=True))
    for kind, slot in list(draft.slots.items()):
        refunded = slot.refunded.union(slot.trials_of.get(key) or ())
        fixes = tuple(author for author in slot.fixes if author != key)
        draft.put_slot(kind, slot._replace(refunded=refunded, fixes=fixes, tips=slot.tips.discard(key)))
