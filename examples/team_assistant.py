"""A team assistant that warns of edit collisions learns its routing from people's reactions.

The people are simulated, so the pod's keys are a demo's, and all that it learns is labelled demo-backed.

    learngate up --detach
    python examples/team_assistant.py
"""

import random
import secrets
from collections.abc import Callable

import learngate

POLICY = {"plans": {"canary": {"design": "live", "kinds": ["routing"], "share": 0.5, "holdback": 0.3}}}
TEAM = ["alice", "bob", "carol", "dan", "erin", "farid"]
INTERRUPTS = {"digest": False, "card": False, "popup": True}


class Office:
    """The world outside. `welcome` is how often a warning on each channel is accepted; the assistant never sees it."""

    def __init__(self) -> None:
        self.welcome = {"digest": 0.35, "popup": 0.35, "card": 0.75}
        self._chance = random.Random(1)

    def collision(self) -> str:
        first, second = sorted(self._chance.sample(TEAM, 2))
        return f"src/module-{self._chance.randrange(500)}.ts#{first}+{second}"

    def accepts(self, channel: str) -> bool:
        return self._chance.random() < self.welcome[channel]


def work_until(done: Callable[[], bool], app: learngate.Client, office: Office) -> None:
    """The assistant's ordinary day: it warns, unless these people have dismissed this very warning."""
    for _ in range(200):
        app.flush()
        if done():
            return
        for _ in range(50):
            situation = office.collision()
            if app.recall("routing", situation, by_meaning=False).suppressed:
                continue
            run = app.serve("routing", situation)
            channel = run.content["routes"]["collision"]
            accepted = office.accepts(channel)
            run.outcome("accepted" if accepted else "dismissed", interruptions=INTERRUPTS[channel], channel=channel)


def try_channel(channel: str, agent: learngate.Client, app: learngate.Client, office: Office) -> learngate.Version:
    routing = agent.active("routing").content
    routing["routes"]["collision"] = channel
    id = agent.propose("routing", routing, summary=f"Warn of collisions by {channel}").id
    work_until(lambda: agent.version(id).status != "candidate", app, office)
    version = agent.version(id)
    print(f"{version.summary}: {version.status} {version.reasons or ''} [{version.provenance}]")
    for check in version.checks:
        if check.rule in ("improves", "interruptions"):
            print(f"  {check.state:<7} {check.rule}: {check.detail}")
    return version


def main() -> None:
    pod, office = f"team-{secrets.token_hex(2)}", Office()
    learngate.init(pod, POLICY, demo=True)
    with learngate.connect(pod, "operator") as operator:
        operator.seed("routing", {"default": "digest", "routes": {"collision": "digest"}})
    with learngate.connect(pod, "agent") as agent, learngate.connect(pod, "app") as app:
        try_channel("popup", agent, app, office)
        card = try_channel("card", agent, app, office)

        print("People tire of cards. Nobody tells the assistant.")
        office.welcome["card"] = 0.05
        work_until(lambda: agent.version(card.id).status != "active", app, office)
        print(f"{card.summary}: {agent.version(card.id).status}. Now: {agent.active('routing').content}")
    print(f"See the whole story: learngate history {pod}; learngate explain {pod} {card.id[:8]}")


if __name__ == "__main__":
    main()
