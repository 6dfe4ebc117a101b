"""An engine: the table of functions in which one release's rules differ from another's."""

from collections.abc import Callable
from dataclasses import dataclass

from learngate.events.decided import Check, Decided
from learngate.events.policy import Plan, Policy
from learngate.events.submitted import Submitted
from learngate.gate.content.reading import ContentRules
from learngate.gate.experiment import LiveRules
from learngate.gate.state import State, Version


@dataclass(frozen=True, slots=True)
class Engine:
    """Every other rule is shared. To correct one, add it here and move its released form to its engine's folder."""

    # The forms in which the log and the views keep what the rules found.
    record_check: Callable[[Check], Check]
    record_decision: Callable[[Decided], Decided]
    # Raises Refused for an event that uses what this engine lacks.
    admit_features: Callable[[Submitted], None]
    # Whether proposers are shown only their verdicts.
    is_blind: Callable[[Policy], bool]
    # Whether a change from one plan to another closes its candidates.
    outdates: Callable[[Plan | None, Plan | None], bool]
    content: ContentRules
    # What of a version that has ended needs approval to come back.
    marks: Callable[[State, Version], list[str]]
    # The repeats that a plan asks of a kind's n-th fix since its last promotion.
    fix_repeats: Callable[[int, int], int]
    live: LiveRules
    # How many of its latest runs a pod keeps in mind, and how many outcomes that came before their runs.
    remembered_runs: int
    # Whether the worker signs what apps should serve.
    signs_serving: bool
    # What follows from revoking a key, beyond refusing its submissions.
    release: Callable[[State, str], None]
    # How many candidates of one kind may be open, whoever proposed them.
    open_candidates: int
