"""What holds after any history of a pod."""

from collections import Counter
from contextlib import closing, suppress
from itertools import cycle

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from learngate.events.store.schema import VIEWS
from learngate.gate.evolve import evolve
from learngate.gate.state import State
from learngate.projections.projection import Projection
from learngate.projections.stores import ScratchViews
from tests.harness import Pod, Refusal, fix, suite

KINDS = ("prompt", "graph_rule")
picks = st.integers(0, 30)
kinds = st.sampled_from(KINDS)


def views(pod, batches):
    with closing(ScratchViews()) as store:
        state, sizes = State(), cycle(batches)
        projection, left = Projection(pod.name, state, store, pod.fetch), next(sizes)
        for entry in pod.entries:
            state = evolve(state, entry, effects := [])
            projection.take(entry, state, effects)
            if not (left := left - 1):
                projection.flush()
                left = next(sizes)
        projection.flush()
        return {(view, each["_id"]): each | {"seq": None} for view in VIEWS for each in store.rest(view)}


class History(RuleBasedStateMachine):
    def __init__(self, reached):
        super().__init__()
        self.pod = Pod({"suite": suite(20, smoke=["case-000"]), "fix": fix(2, repeats=2)})
        self.pod.seed({"level": -1}, "graph_rule")
        self.reached, self.batches, self.folded = reached, [1], State()

    def pick(self, index, *statuses):
        versions = sorted(self.pod.state.versions.values(), key=lambda version: -version.number)
        fitting = [version for version in versions if version.status in statuses] or versions
        return fitting[index % len(fitting)].id

    def proposed(self, kind, number, **fields):
        # Few contents, so that some come back after a rollback.
        content = f"Serve {{team}} by rule {number}." if kind == "prompt" else {"level": number}
        return self.pod.propose(content=content, kind=kind, situation=f"situation {number % 2}", **fields)

    @initialize(batches=st.lists(st.integers(1, 6), min_size=1, max_size=5))
    def choose_batches(self, batches):
        self.batches = batches

    @rule(kind=kinds, number=st.integers(0, 5), external=st.booleans(), fixing=st.booleans())
    def propose(self, kind, number, external, fixing):
        with suppress(Refusal):
            self.proposed(kind, number, external=external, **({"fixes": ["case-000"]} if fixing else {}))

    @rule(kind=kinds, number=st.integers(0, 5), by=st.sampled_from(["verifier", "verifier", "agent"]))
    def propose_and_win(self, kind, number, by):
        with suppress(Refusal):
            self.pod.record(self.proposed(kind, number), wins=20, by=by)

    @rule(
        index=picks,
        old=st.sampled_from([0, 1, None]),
        new=st.sampled_from([1, 1, 0, "error", "skipped"]),
        extra=st.booleans(),
    )
    def report(self, index, old, new, extra):
        parent, repeats = None if old is None else [old] * 20, [3, 2, 1] if extra else None
        self.pod.record(self.pick(index, "candidate"), parent=parent, candidate=[new] * 20, repeats=repeats)

    @rule(index=picks)
    def fail_smoke(self, index):
        self.pod.record(self.pick(index, "active"), candidate=[0])

    @precondition(lambda self: len(self.pod.state.candidates))
    @rule(index=picks, act=st.sampled_from(["approve", "approve", "veto", "withdraw"]))
    def review(self, index, act):
        getattr(self.pod, act)(self.pick(index, "candidate"))

    @rule(index=picks)
    def roll_back(self, index):
        with suppress(Refusal):
            self.pod.roll_back(self.pick(index, "active", "rolled_back"))

    @rule(index=picks, replace=st.booleans())
    def erase(self, index, replace):
        id = self.pick(index)
        fresh = "Serve {team}." if self.pod.version(id).kind == "prompt" else {"level": -2}
        with suppress(Refusal):
            self.pod.erase(id, replacement=fresh if replace else None)

    @rule(change=st.sampled_from(["thaw", "thaw", "freeze", "plan"]), deadline=st.sampled_from([60.0, 1e6]))
    def change_policy(self, change, deadline):
        if change == "plan":
            self.pod.set_plan("suite", suite(20, smoke=["case-000"], deadline=deadline))
        else:
            self.pod.set_policy(frozen=change == "freeze")

    @rule(days=st.sampled_from([1, 8]))
    def wait(self, days):
        self.pod.pass_time(days=days)

    @invariant()
    def each_kind_has_one_active_version_whose_text_is_there(self):
        for kind in KINDS:
            active = [each for each in self.pod.state.versions.values() if (each.kind, each.status) == (kind, "active")]
            assert [each.id for each in active] == [self.pod.active(kind)]
            assert active[0].content in self.pod.fetch(active[0].source)

    @invariant()
    def each_closed_candidate_has_one_verdict(self):
        verdicts = Counter(each.version for each in self.pod.decisions("VersionPromoted", "VersionRejected"))
        closed = [
            each.id for each in self.pod.state.versions.values() if not each.baseline and each.status != "candidate"
        ]
        assert verdicts == Counter(closed)

    @invariant()
    def every_promotion_rests_on_a_verifier_and_passed_every_check(self):
        for promotion in self.pod.decisions("VersionPromoted"):
            counted = {tally.key for tally in self.pod.version(promotion.version).evidence if not tally.why_not}
            assert counted == {self.pod.signers["verifier"].public}
            assert {check.state for check in promotion.checks} == {"pass"}

    @invariant()
    def no_submission_of_an_agent_promotes(self):
        for commit in (entry.commit for entry in self.pod.entries):
            if commit.source and commit.source.author == self.pod.signers["agent"].public:
                assert "VersionPromoted" not in [decision.type for decision in commit.decisions]

    @invariant()
    def evolve_reaches_the_state_that_decide_did(self):
        for entry in self.pod.entries[self.folded.seq :]:
            self.folded = evolve(self.folded, entry)
        assert self.folded == self.pod.state

    def teardown(self):
        assert self.pod.replay() == self.pod.state
        assert self.pod.audit().problems == []
        assert views(self.pod, self.batches) == views(self.pod, [len(self.pod.entries)])
        for decision in self.pod.decisions():
            self.reached.update([decision.type, getattr(decision, "cause", ""), *getattr(decision, "reasons", ())])


def test_the_invariants_hold_through_any_history():
    reached = Counter()
    quick = settings(max_examples=60, stateful_step_count=40, suppress_health_check=[HealthCheck.too_slow])
    run_state_machine_as_test(lambda: History(reached), settings=quick)
    # Else they might hold only because nothing happened.
    assert min(reached["VersionPromoted"], reached["VersionRolledBack"]) >= 10, reached
    assert {"request", "smoke", "superseded", "evidence_missing", "stability", "SubmissionRefused"} <= reached.keys()
