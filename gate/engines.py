"""Every engine, and which one a pod is on."""

from learngate.events import limits
from learngate.events.decided import Check
from learngate.events.errors import Refused, some
from learngate.events.submitted import Submitted
from learngate.gate import experiment, revocation, rules, suite
from learngate.gate.content import reading
from learngate.gate.engine import Engine
from learngate.gate.engine1 import content as content1
from learngate.gate.engine1 import recording
from learngate.gate.engine1 import rules as rules1
from learngate.gate.state import State


def _refuse_newer_features(event: Submitted) -> None:
    if features := event.newer_features():
        raise Refused(
            f"This pod is on engine 1, which lacks {some(features)}. "
            "An operator moves it to the newest engine with `learngate upgrade POD`.",
            "needs_upgrade",
        )


ENGINES = {
    1: Engine(
        record_check=recording.record_check,
        record_decision=recording.record_decision,
        admit_features=_refuse_newer_features,
        is_blind=lambda _policy: False,
        outdates=rules1.outdates,
        content=content1.CONTENT_RULES,
        marks=rules1.marks,
        fix_repeats=rules1.fix_repeats,
        live=rules1.LIVE_RULES,
        remembered_runs=0,
        signs_serving=False,
        release=lambda _draft, _key: None,
        open_candidates=limits.OPEN_CANDIDATES,
    ),
    2: Engine(
        record_check=lambda check: check,
        record_decision=lambda decision: decision,
        admit_features=lambda _event: None,
        is_blind=lambda policy: policy.feedback == "verdict",
        outdates=rules.outdates,
        content=reading.CONTENT_RULES,
        marks=rules.marks,
        fix_repeats=suite.fix_repeats,
        live=experiment.LIVE_RULES,
        remembered_runs=50_000,
        signs_serving=True,
        release=revocation.release,
        open_candidates=limits.OPEN_CANDIDATES_OF_ALL_KEYS,
    ),
}


def engine_of(state: State) -> Engine:
    return ENGINES[state.engine]


def current_checks(state: State, id: str) -> list[Check]:
    """A version's checks in their recorded form: those of its verdict, or for a candidate as things stand."""
    if id not in state.candidates:
        return list(state.versions[id].checks)
    return [engine_of(state).record_check(check) for check in rules.checks_of(state, id)]
