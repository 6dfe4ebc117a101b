"""What a person reads of a live trial while it runs, and after."""

import pytest

from learngate.events.policy import Plan
from learngate.presentation.live import evidence_notes, evidence_rows
from tests.gate.test_live_traffic import NO, YES, steps
from tests.harness import Pod
from tests.learngate.presentation.test_verdicts import story


def led_and_then_lost(engine, lead, losses, **settings):
    pod = Pod({"live": Plan(design="live", **settings)}, engine=engine)
    steps(pod, id := pod.propose(plan="live"), lead, new=YES, old=NO)
    steps(pod, id, losses, new=NO, old=YES)
    return pod, id


def test_a_losing_trial_gives_its_present_evidence_both_ways_and_not_its_best():
    pod, id = led_and_then_lost(2, lead=6, losses=14)
    bets, told = pod.state.experiments[id].bets, story(pod, id)
    assert bets.gain.e < 1 < bets.best_gain
    assert [(row["of"], row["e"], row["threshold"]) for row in evidence_rows(told)] == [
        ("a gain", pytest.approx(bets.gain.e, rel=1e-3), pytest.approx(told["live"]["critical"])),
        ("a loss", pytest.approx(bets.loss.e, rel=1e-3), 20),
    ]
    assert "So far it is behind its parent: people accepted 30.0% of its 20 runs, against 70.0%" in told["verdict"]
    assert f"The evidence of a loss is {bets.loss.e:.3g}, and it would be rejected at 20." in told["verdict"]


def test_engine_1_says_that_it_does_not_know_the_evidence_of_a_loss_until_that_rejects():
    pod, id = led_and_then_lost(1, lead=6, losses=14, harm_odds=30)
    gain, loss = evidence_rows(told := story(pod, id))
    assert gain["e"] == pytest.approx(pod.state.experiments[id].bets.gain.e, rel=1e-3)
    assert (loss["e"], loss["threshold"]) == (None, 30)
    assert "behind its parent" in told["verdict"] and "evidence of a loss" not in told["verdict"]
    assert "only when it rejects a trial" in evidence_notes(told)[0]

    steps(pod, id, 40, new=NO, old=YES)
    gain, loss = evidence_rows(told := story(pod, id))
    assert gain["e"] < 1 and loss["e"] >= loss["threshold"] == 30
    assert evidence_notes(told) == []


@pytest.mark.parametrize(("engine", "words"), [(1, "whatever came after"), (2, "not behind its parent")])
def test_an_earlier_peak_is_named_only_when_it_counts(engine, words):
    pod, id = led_and_then_lost(engine, lead=25, losses=20)
    assert words in evidence_notes(story(pod, id))[0]


@pytest.mark.parametrize("engine", [1, 2])
def test_errors_count_against_a_trial_that_leads(engine):
    pod = Pod({"live": Plan(design="live")}, engine=engine)
    steps(pod, id := pod.propose(plan="live"), 4, new=YES | {"error": True}, old=NO)
    assert evidence_rows(story(pod, id))[2]["e"] == pytest.approx(pod.state.experiments[id].bets.crashes.e, rel=1e-3)
    assert "The evidence of more errors is" in story(pod, id)["verdict"]


@pytest.mark.parametrize("engine", [1, 2])
def test_a_vetoed_trial_and_a_queued_one_claim_nothing(engine):
    pod, id = led_and_then_lost(engine, lead=6, losses=14)
    queued = pod.propose(plan="live")
    assert f"Not served yet: it waits for the trial of {id} to end." in story(pod, queued)["verdict"]
    pod.veto(id)
    assert evidence_rows(story(pod, id))[0]["e"] < 1
    assert "So far" not in story(pod, id)["verdict"]
