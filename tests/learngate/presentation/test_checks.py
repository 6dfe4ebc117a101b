"""Every finding of the gate has a sentence. The stories of the golden logs are told again on engine 2 to reach them."""

import ast
import re
from functools import partial
from pathlib import Path

import pytest

import learngate.gate
from learngate.events.policy import Metric, Plan, Slice
from learngate.presentation import checks
from learngate.presentation.verdicts import verdict
from tests.compatibility.stories import common, live_trials, oversight, proposals, suites
from tests.harness import Pod, fix, race, suite
from tests.learngate.presentation.test_verdicts import story

CODES = set(checks._SENTENCES)


def series_and_races(new_pod):
    plans = {"race": race(100), "demanding": race(100, min_gain=2.0), "fix": fix(3, 1)}
    pod = new_pod(plans, {"prompt": {"max_steps": 3, "max_removed_floor": 0}})

    def extend(step, line="\nMore.", **fields):
        return pod.propose(**{"content": pod.contents[step] + line, "extends": step} | fields)

    pod.record(step := pod.propose())
    pod.add_key("rival", "agent")
    extend(step, by="rival")
    extend(step, plan="race")
    extend(extend(step, ""))
    for _ in range(3):
        pod.record(step := extend(step))
    pod.record(unfixed := pod.propose(fixes=["case-000"]))
    extend(unfixed, fixes=["case-000"])
    pod.record(shorter := pod.propose(content="You review code for {team}.\nBe brief."))
    extend(shorter, content="for {team}.\nBe brief.")
    for plan, wins in (("race", 0), ("demanding", 100), ("race", 100)):
        pod.record(pod.propose(plan=plan), wins=wins)
    extend(shorter, parent=pod.active())


def several_metrics(new_pod):
    def priced(scores, cost):
        return [{"score": float(score), "metrics": {"cost": cost}} for score in scores]

    guards = {"metrics": {"cost": Metric(better="lower")}, "slices": {"few": Slice(cases=["case-00*"], max_losses=0)}}
    for design in (suite, race):
        pod = new_pod({"suite": design(margin=0.1, **guards), "bare": design(**guards)})
        pod.propose(target="speed")
        pod.propose(target="cost", plan="bare")
        for losses, cost in ((100, 0.0), (9, 0.0), (0, 2.0), (0, 0.0)):
            scores = [1] * (100 - losses) + [0] * losses
            pod.record(pod.propose(target="cost"), parent=priced([1] * 100, 1.0), candidate=priced(scores, cost))
        pod.record(pod.propose(), parent=priced([0] * 100, 1.0), candidate=priced([1] * 100, 2.0))
        pod.record(pod.propose(), parent=["error"] * 100, candidate=priced([1] * 100, 1.0))
        halves = (["skipped"] * 50 + priced([1] * 50, cost) for cost in (1.0, 0.0))
        pod.record(pod.propose(target="cost"), parent=next(halves), candidate=next(halves))
    pod = new_pod({"quality": suite(required=True), "suite": Plan(design="live")})
    pod.propose(content=f"---\nallowed-tools: Bash\n---\n{pod.contents[pod.baseline]}")
    pod.pass_time(days=8)


def locks_templates_and_edits(new_pod):
    revoked = new_pod(engine=2)
    revoked.propose("Name the file.")
    revoked.revoke("agent")
    locked = "First.\n<!-- locked -->\nNever pay.\n<!-- /locked -->\nLast, {team}."
    skill = {"format": "files", "locked": ["SAFETY.md"]}
    pod = new_pod(kinds={"prompt": {"broad": "allow", "template": "jinja"}, "skill": skill}, prompt=locked)
    pod.propose(content=locked.replace("Never", "Always"))
    pod.propose(content=locked.removeprefix("First.\n") + "\nFirst.")
    pod.propose("Run !`date` first. " * 30)
    pod.propose("Today is {{ day }}.")
    pod.propose("{% if open %}")
    pod.edit("All new.")
    pod.seed(files := {"SAFETY.md": "Never pay."}, "skill")
    for path in ("SAFETY.md", ".hidden.md", "run.sh"):
        pod.propose(content=files | {path: "Pay."}, kind="skill")


@pytest.fixture(scope="module")
def told():
    """Each version as it stood after each commit that changed it, for a person and for its proposer."""
    stories = []

    class Watched(Pod):
        def deliver(self, envelope):
            before = self.state.versions
            entry = super().deliver(envelope)
            self.look(before)
            return entry

        def pass_time(self, *arguments, **options):
            before = self.state.versions
            super().pass_time(*arguments, **options)
            self.look(before)

        def look(self, before):
            for id, version in self.state.versions.items():
                if id in self.state.candidates or before.get(id) is not version:
                    stories.extend(story(self, id, blind=blind) for blind in (False, True))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(common, "Pod", partial(Watched, engine=2))
        for module in (proposals, suites, live_trials, oversight):
            for tell in module.STORIES:
                tell()
        series_and_races(partial(Watched, engine=2))
        several_metrics(partial(Watched, engine=2))
        locks_templates_and_edits(partial(Watched, engine=2))
    return stories


def findings(stories):
    return [each for story in stories for each in (*story["checks"], story["rollback"]) if each]


def test_the_stories_reach_every_sentence_and_no_code_without_one(told):
    assert {each["facts"]["code"] for each in findings(told)} == CODES | {"hidden"}


def test_every_sentence_and_verdict_is_filled_in(told):
    texts = {each["detail"] for each in findings(told)} | {verdict(each) for each in told}
    assert [text for text in texts if not text or re.search(r"[{}]|\bNone\b|\bnan\b|\.\.|  ", text)] == []


def test_every_ground_for_approval_is_put_in_words(told):
    grounds = {code.split()[0] for each in findings(told) for code in each["facts"].get("grounds", ())}
    assert grounds == set(checks._GROUNDS)


def test_a_change_that_is_too_broad_is_told_the_setting_and_the_way_out(told):
    broad = [each for each in findings(told) if each.get("state") == "fail"]
    broad = [each for each in broad if each["rule"] == "narrow" or each["facts"]["code"] == "series_too_long"]
    assert {each["facts"]["code"] for each in broad} == set(checks._WAYS_TO_NARROW)
    assert [
        each for each in broad if not re.search(r"max_\w+.*; .*, or ask an operator to raise", each["detail"])
    ] == []


def test_every_code_that_the_gate_spells_out_has_a_sentence():
    paths = Path(learngate.gate.__file__).parent.rglob("*.py")
    trees = (ast.parse(path.read_text()) for path in paths if path.parent.name != "engine1")
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    made = (call for call in calls if re.search(r"Check\.(passed|pending|failed)", ast.unparse(call.func)))
    codes = {each.value for call in made for each in call.args if isinstance(each, ast.Constant)}
    assert {"narrow", "guard_worse"} <= codes
    assert codes <= CODES
