"""How live trials and the watch end, through the real gate, on seeded traffic whose truth is known.

python -m benchmarks.simulate_live [--trials 180] [--seed 1] [--jobs 2] [--watch-alone]
"""

import argparse
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from copy import copy
from functools import cache, partial
from math import sqrt
from random import Random
from statistics import median
from typing import NamedTuple

from benchmarks.simulate import Pod
from learngate.events.policy import Plan
from learngate.events.submitted import OutcomeRecorded, ReviewGiven, RunServed, Submitted
from learngate.gate.statistics import Bet

PLAN = Plan(design="live")
BATCH = 100


class Arm(NamedTuple):
    """The chance that a run is accepted, fails, or interrupts. They are drawn independently."""

    accepts: float = 0.5
    errors: float = 0.02
    interrupts: float = 0.2


class Stream(NamedTuple):
    """`drift` moves both arms' accepts, and `ramp` the new version's share, evenly over `max_runs` runs."""

    name: str
    new: Arm = Arm()
    old: Arm = Arm()
    drift: float = 0.0
    ramp: tuple[float, float] | None = None
    earlier_trials: int = 0
    watched: bool = False


STREAMS = (
    Stream("Watch, no true change", watched=True),
    Stream("Watch, both arms drift 0.65 → 0.35", Arm(0.65), Arm(0.65), drift=-0.3, watched=True),
    Stream("Watch, a drop from 0.50 to 0.35", Arm(0.35), watched=True),
    Stream("No true change"),
    Stream("No true change, drift 0.35 → 0.65, share 5% → 50%", Arm(0.35), Arm(0.35), drift=0.3, ramp=(0.05, 0.5)),
    Stream("0.50 → 0.65", Arm(0.65)),
    Stream("0.50 → 0.65, no errors or interruptions", Arm(0.65, 0, 0), Arm(0.5, 0, 0)),
    Stream("0.50 → 0.65, fourth trial", Arm(0.65), earlier_trials=3),
    Stream("0.50 → 0.35", Arm(0.35)),
    Stream("0.50 → 0.65, errors 2% → 12%", Arm(0.65, errors=0.12)),
    Stream("No more accepts, interruptions 20% → 40%", Arm(interrupts=0.4)),
)


# Events are frozen, and building them again would cost a good part of the time.
@cache
def _served(number: int, version: str, drawn: str, watched: bool) -> RunServed:
    trial, watch = (None, drawn) if watched else (drawn, None)
    return RunServed(run=f"run-{number}", version=version, trial=trial, watch=watch)


@cache
def _outcome(number: int, accepted: bool, error: bool, interrupted: bool) -> OutcomeRecorded:
    reaction = "accepted" if accepted else "ignored"
    return OutcomeRecorded.model_validate(
        {"run": f"run-{number}", "reaction": reaction, "error": error, "interruptions": int(interrupted)}
    )


def send_traffic(pod: Pod, id: str, stream: Stream, random: Callable[[], float]) -> None:
    """Until the trial or the watch of `id` is over."""
    while (experiment := pod.state.experiments.get(id)) and not experiment.ended:
        if (experiment.mode == "watch") != stream.watched:
            return
        first, last = stream.ramp or (experiment.share, experiment.share)
        events: list[Submitted] = []
        for number in range(experiment.runs, experiment.runs + BATCH):
            progress = min(1.0, number / PLAN.max_runs)
            is_new = random() < first + (last - first) * progress
            arm, version = (stream.new, id) if is_new else (stream.old, experiment.control)
            accepted = random() < arm.accepts + stream.drift * progress
            events.append(_served(number, version, id, stream.watched))
            events.append(_outcome(number, accepted, random() < arm.errors, random() < arm.interrupts))
        pod.submit("app", *events)


def starting_point(stream: Stream) -> tuple[Pod, str]:
    """A pod whose trial, or watch, has just begun."""
    pod = Pod(PLAN)
    for _ in range(stream.earlier_trials):
        pod.submit("agent", ReviewGiven(version=pod.propose(), decision="withdraw"))
    id = pod.propose()
    if stream.watched:
        # A watch inherits no evidence from its trial, so any promotion will do.
        send_traffic(pod, id, Stream("", Arm(1, 0, 0), Arm(0, 0, 0)), Random(0).random)
    return pod, id


def endings(stream: Stream, trials: int, seed: int) -> list[tuple[str, int]]:
    """How each trial ended, and after how many runs. A stream has its own generator, so no row changes another."""
    random, (start, id), found = Random(f"{seed} {stream.name}"), starting_point(stream), []
    for _ in range(trials):
        send_traffic(pod := copy(start), id, stream, random.random)
        version = pod.state.versions[id]
        if stream.watched:
            ending = "rolled back" if version.rollback else "kept"
            experiment = version.watch or pod.state.experiments[id]
        else:
            assert version.live
            ending, experiment = f"`{version.reasons[0]}`" if version.reasons else "promoted", version.live
        found.append((ending, experiment.runs))
    return found


def watch_alone(stream: Stream, random: Callable[[], float]) -> tuple[str, int]:
    """The watch's bet without the gate around it: fast enough to tell a false rollback rate from 5%."""
    bet, number = Bet.starting_at(0.5), 0
    for _ in range(PLAN.watch_steps):
        runs, accepted = [0, 0], [0, 0]
        while not all(runs):
            is_new = random() >= PLAN.holdback
            rate = (stream.new if is_new else stream.old).accepts + stream.drift * min(1.0, number / PLAN.max_runs)
            runs[is_new] += 1
            accepted[is_new] += random() < rate
            number += 1
        bet = bet.on(accepted[0] / runs[0] - accepted[1] / runs[1], 1 / (2 * PLAN.watch_steps))
        if bet.e >= PLAN.rollback_odds:
            return "rolled back", number
    return "kept", number


def interval(count: int, trials: int) -> str:
    """Wilson's 95% interval, which stays honest near 0 and 100%."""
    z = 1.96
    middle, half = count + z * z / 2, z * sqrt(count * (trials - count) / trials + z * z / 4)
    low, high = (100 * max(0.0, end) / (trials + z * z) for end in (middle - half, middle + half))
    return f"{count / trials:.1%} ({low:.1f} to {high:.1f})"


def row(stream: Stream, trials: int, seed: int, alone: bool) -> str:
    random = Random(f"{seed} {stream.name} alone").random
    found = [watch_alone(stream, random) for _ in range(trials)] if alone else endings(stream, trials, seed)
    counts, subject = Counter(ending for ending, _ in found), "rolled back" if stream.watched else "promoted"
    others = ", ".join(f"{name} {count / trials:.1%}" for name, count in counts.most_common() if name != subject)
    runs = median(runs for _, runs in found)
    return f"| {stream.name} | {subject} {interval(counts[subject], trials)} | {others} | {runs:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate live trials and the watch, with 95% intervals.")
    parser.add_argument("--trials", type=int, default=180, help="trials or watches for each row")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2, help="processes; the figures do not depend on it")
    parser.add_argument("--watch-alone", action="store_true", help="only the watch's rows, and only its bet")
    options = parser.parse_args()
    if min(options.trials, options.jobs) < 1:
        parser.error("--trials and --jobs must be 1 or more")
    print("| Stream | Result (95% interval) | Otherwise | Median runs |\n| --- | --- | --- | --- |")
    streams = [stream for stream in STREAMS if stream.watched or not options.watch_alone]
    with ProcessPoolExecutor(options.jobs) as pool:
        for line in pool.map(
            partial(row, trials=options.trials, seed=options.seed, alone=options.watch_alone), streams
        ):
            print(line, flush=True)


if __name__ == "__main__":
    main()
