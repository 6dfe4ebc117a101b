"""On pure noise, how often GEPA announces a better prompt, and how often the gate behind it promotes one.

The stand-in model ignores its prompt, so every announcement and every promotion is false. GEPA, the database, the
worker and the gate are the real ones. The reviewer approves everything.

    python benchmarks/gepa_noise.py [--runs 100] [--seed 0]
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from gepa.api import optimize
from gepa.core.result import GEPAResult

import learngate
import learngate.gepa
from learngate.local.throwaway import throwaway_home

ACCURACY, METRIC_CALLS = 0.6, 1_000
EXAMPLES = [{"id": f"tuning-{n}", "input": f"{n}?", "answer": "right", "additional_context": {}} for n in range(100)]
TRAIN, VALIDATION = EXAMPLES[:50], EXAMPLES[50:]
HELD_OUT = [f"held-out-{n}" for n in range(200)]
POLICY = {"kinds": {"prompt": {"broad": "review"}}, "plans": {"evals": {"design": "suite", "cases": HELD_OUT}}}


class Team(NamedTuple):
    operator: learngate.Client
    agent: learngate.Client
    verifier: learngate.Client
    reviewer: learngate.Client


class Quiet:
    def log(self, message: str) -> None:
        pass


def any_prompt(chance: random.Random) -> str:
    # Its first and last lines differ from any other's, so that each rewrite is broad and goes to the reviewer.
    return f"You are helper {chance.randrange(10**9)}.\nAnswer the question.\nUse style {chance.randrange(10**9)}."


@contextmanager
def new_pod(name: str, home: Path) -> Iterator[Team]:
    learngate.init(name, POLICY, demo=True, home=home)
    with ExitStack() as clients:
        team = Team(*(clients.enter_context(learngate.connect(name, role, home=home)) for role in Team._fields))
        team.operator.seed("prompt", any_prompt(random.Random(0)))
        yield team


def search(prompt: str, chance: random.Random) -> GEPAResult[Any, Any]:
    def task_model(messages: Sequence[Any]) -> str:
        return "right" if chance.random() < ACCURACY else "wrong"

    def reflection_model(prompt: Any) -> str:
        return f"```\n{any_prompt(chance)}\n```"

    return optimize(
        seed_candidate={"prompt": prompt},
        trainset=TRAIN,
        valset=VALIDATION,
        task_lm=task_model,
        reflection_lm=reflection_model,
        max_metric_calls=METRIC_CALLS,
        logger=Quiet(),
        seed=chance.randrange(2**32),
    )


def run(team: Team, seed: str) -> Counter[str]:
    chance = random.Random(seed)
    active = next(version for version in team.agent.history("prompt") if version.status == "active")
    result = search(active.content, chance)
    scores = result.val_aggregate_scores
    counts = Counter(announced=int(max(scores) > scores[0]))
    if version := learngate.gepa.propose(team.agent, "prompt", result, trainset=TRAIN, valset=VALIDATION):
        team.reviewer.approve(version.id)
        parent, candidate = ({case: int(chance.random() < ACCURACY) for case in HELD_OUT} for _ in range(2))
        version = team.verifier.record(version.id, parent=parent, candidate=candidate)
        counts["promoted" if version.status == "active" else "+".join(version.reasons) or "undecided"] += 1
    return counts


def report(title: str, runs: int, counts: Counter[str]) -> None:
    rest = ", ".join(f"{n} {why}" for why, n in sorted(counts.items()) if why not in ("announced", "promoted"))
    print(f"{title}: in {runs} runs GEPA announced {counts['announced']}, the gate promoted {counts['promoted']}")
    print(f"  the rest: {rest or 'none'}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    # Both settings get the same draws, so that they differ only in the error budget.
    seeds = [f"{options.seed}/{n}" for n in range(options.runs)]
    with throwaway_home() as home:
        counts: Counter[str] = Counter()
        for n, seed in enumerate(seeds):
            with new_pod(f"fresh-{n}", home.path) as team:
                counts += run(team, seed)
        report("A fresh pod for each run", len(seeds), counts)
        with new_pod("throughout", home.path) as team:
            report("One pod throughout", len(seeds), sum((run(team, seed) for seed in seeds), Counter[str]()))


if __name__ == "__main__":
    main()
