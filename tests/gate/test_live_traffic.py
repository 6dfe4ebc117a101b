"""Runs and outcomes for the live tests, and a check that they are the traffic that those tests take them for."""

from itertools import count
from random import Random

from learngate.events.policy import Plan
from learngate.events.submitted import OutcomeRecorded, RunServed
from tests.harness import Pod

YES, NO = {"reaction": "accepted"}, {"reaction": "dismissed"}
_numbers = count()


def live_pod(kinds=None, **settings):
    return Pod({"live": Plan(design="live", **settings)}, kinds)


def on_trial(**settings):
    pod = live_pod(**settings)
    return pod, pod.propose(plan="live")


def under_watch(**settings):
    pod, id = on_trial(**settings)
    steps(pod, id, 50, new=YES, old=NO)
    assert pod.active() == id
    return pod, id


def served(version, **fields):
    return RunServed(run=f"run-{next(_numbers)}", version=version, **fields)


def outcome(run, fields=YES):
    return OutcomeRecorded(run=run.run, **fields)


def answered(version, fields, **tags):
    return [run := served(version, **tags), outcome(run, fields)]


def drawn_by(pod, id):
    return {"trial" if pod.status(id) == "candidate" else "watch": id}


def steps(pod, id, number, *, new, old, by="app"):
    """In one submission, a run of the parent and then one of `id`, `number` times."""
    arms, tags = ((pod.version(id).parent, old), (id, new)), drawn_by(pod, id)
    return pod.submit(*(event for _ in range(number) for arm in arms for event in answered(*arm, **tags)), by=by)


def traffic(pod, id, runs, *, new, old, seed=1):
    """Random arms at the plan's share. `new` and `old` give an outcome from a generator and the run's number."""
    random, tags, experiment = Random(seed), drawn_by(pod, id), pod.state.experiments[id]
    events = []
    for number in range(runs):
        version, arm = (id, new) if random.random() < experiment.share else (experiment.control, old)
        events += answered(version, arm(random, number), **tags)
    for start in range(0, len(events), 1000):
        pod.submit(*events[start : start + 1000], by="app")


def people(accepts, *, interrupts=0.0, errors=0.0, drift=0.0):
    def react(random, number):
        reaction = YES if random.random() < accepts + drift * number else NO
        return reaction | {"interruptions": int(random.random() < interrupts), "error": random.random() < errors}

    return react


def test_random_traffic_reaches_the_gate_at_the_plans_share_and_the_given_rate():
    pod, id = on_trial(harm_odds=1e12, min_steps=1000)
    traffic(pod, id, 1000, new=people(0.8), old=people(0.3))
    parent, candidate = pod.state.experiments[id].totals
    assert parent.runs + candidate.runs == 1000 and 160 < candidate.runs < 240
    assert 0.7 < candidate.accepted / candidate.runs < 0.9 and 0.25 < parent.accepted / parent.runs < 0.35
