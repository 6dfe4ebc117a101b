"""Closing what an agent's key holds when it is revoked."""

from learngate.gate.state import State


def release(draft: State, key: str) -> None:
    """Close the key's candidates, and give back the share of each kind's error budget that its trials spent."""
    for id, candidate in list(draft.candidates.items()):
        if draft.versions[id].author == key:
            draft.put_candidate(id, candidate._replace(revoked=True))
    tried = sorted((each for each in draft.versions.values() if each.nth_trial), key=lambda each: each.nth_trial)
    for kind, slot in list(draft.slots.items()):
        counted = [each for each in tried if each.kind == kind and each.nth_trial not in slot.refunded]
        fixes = [each for each in counted if each.design == "fix"][::-1][: slot.fixes]
        own = frozenset(each.nth_trial for each in counted if each.author == key)
        others = sum(each.author != key for each in fixes)
        draft.put_slot(kind, slot._replace(refunded=slot.refunded | own, fixes=others, tips=slot.tips.discard(key)))
