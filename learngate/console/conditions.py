"""What a person must know of a pod before trusting its pages: whether it is halted, frozen or behind its log."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from learngate.client.session import Session
from learngate.events.errors import NotFound
from learngate.projections.queries import browsing, status

_USUAL_LAG = timedelta(seconds=2)  # A busy pod's views are always a few commits behind.


class Conditions(NamedTuple):
    """`halted` says why, and `behind` counts the commits that the views should have shown by now."""

    halted: str | None
    frozen: bool
    behind: int


def conditions(session: Session) -> Conditions:
    described, lag = session.read(status.of_pod)
    [oldest] = session.read(browsing.commit_times, [described["seq"] - lag + 1]) if lag else [None]
    is_late = oldest and datetime.now(UTC) - datetime.fromisoformat(oldest) > _USUAL_LAG
    try:
        frozen = session.rules(max_age=1).policy.frozen
    except NotFound:  # It halted on its first commit, or its views are being rebuilt.
        frozen = False
    return Conditions(described["halted"], frozen, lag if is_late and not described["halted"] else 0)
