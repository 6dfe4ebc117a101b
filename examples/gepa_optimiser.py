"""GEPA rewrites a support prompt, and the gate judges its winner on tickets that the search never saw.

Both models are local stand-ins, so the pod's keys are a demo's, and the promotion is labelled demo-backed.

    pip install ".[gepa]"
    learngate up --detach
    python examples/gepa_optimiser.py
"""

import re
import secrets
from collections.abc import Sequence
from typing import Any

from gepa.api import optimize
from gepa.core.result import GEPAResult

import learngate
import learngate.gepa

TEAMS = {"refund": "billing", "password": "accounts", "parcel": "shipping", "crash": "engineering"}
TICKETS = [
    {"id": f"ticket-{n}", "input": f"Customer {n} asks about a {topic}.", "answer": team, "additional_context": {}}
    for n, (topic, team) in enumerate(list(TEAMS.items()) * 16)
]
TRAIN, VALIDATION, HELD_OUT = TICKETS[:12], TICKETS[12:24], TICKETS[24:]

POLICY = {
    # An optimiser rewrites the whole prompt, which the gate would otherwise reject as too broad.
    "kinds": {"prompt": {"broad": "review"}},
    "plans": {"held-out": {"design": "suite", "kinds": ["prompt"], "cases": [ticket["id"] for ticket in HELD_OUT]}},
}
BASELINE = "You sort tickets.\nSend each refund to billing.\nBe brief.\n"
RULE = re.compile(r"Send each (\w+) to (\w+)\.")


def task_model(messages: Sequence[Any]) -> str:
    """Follows the rules that its prompt spells out, and knows no others."""
    prompt, ticket = (message["content"] for message in messages)
    return next((team for topic, team in RULE.findall(prompt) if topic in ticket), "unsure")


def reflection_model(prompt: Any) -> str:
    """Writes a new prompt, with a rule for each mistake in GEPA's feedback."""
    rules = dict(RULE.findall(prompt) + re.findall(r"about a (\w+)\..*?correct answer (?:is )?'(\w+)'", prompt, re.S))
    lines = [f"Send each {topic} to {team}." for topic, team in rules.items()]
    return "\n".join(["```", "You route support tickets.", *lines, "Reply with the team's name alone.", "```"])


def evaluate(prompt: str) -> dict[str, int]:
    """The verifier's run. In real use it is another process, whose key the agent cannot read."""
    return {
        str(ticket["id"]): int(task_model([{"content": prompt}, {"content": ticket["input"]}]) == ticket["answer"])
        for ticket in HELD_OUT
    }


class Quiet:
    def log(self, message: str) -> None:
        pass


def main() -> None:
    pod = f"support-{secrets.token_hex(2)}"
    learngate.init(pod, POLICY, demo=True)
    with learngate.connect(pod, "operator") as operator:
        baseline = operator.seed("prompt", BASELINE)

    with learngate.connect(pod, "agent") as agent:
        learngate.gepa.check_held_out(agent, "prompt", trainset=TRAIN, valset=VALIDATION)
        result: GEPAResult[Any, Any] = optimize(
            seed_candidate={"prompt": agent.active("prompt").content},
            trainset=TRAIN,
            valset=VALIDATION,
            task_lm=task_model,
            reflection_lm=reflection_model,
            max_metric_calls=120,
            logger=Quiet(),
        )
        version = learngate.gepa.propose(agent, "prompt", result, trainset=TRAIN, valset=VALIDATION)
    if version is None:
        print("GEPA found nothing better than the active prompt.")
        return
    scores = result.val_aggregate_scores
    print(f"GEPA's own score rose from {scores[0]:.2f} to {max(scores):.2f}: {version.status}")

    with learngate.connect(pod, "verifier") as verifier:
        version = verifier.record(version.id, parent=evaluate(baseline.content), candidate=evaluate(version.content))
    print(f"Verified on {len(HELD_OUT)} held-out tickets: {version.status}")
    for check in version.checks:
        if check.rule == "improves" or check.state != "pass":
            print(f"  {check.state:<7} {check.rule}: {check.detail}")

    if version.status == "candidate":
        with learngate.connect(pod, "reviewer") as reviewer:
            version = reviewer.approve(version.id, reason="The rewrite reads well")
        print(f"Approved: {version.status} [{version.provenance}]")
    print(f"See the whole story: learngate explain {pod} {version.id[:8]}")


if __name__ == "__main__":
    main()
