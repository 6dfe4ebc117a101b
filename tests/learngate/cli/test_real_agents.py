"""Published per-case scores of real agents. Their licences keep them out of the repository."""

import random
from itertools import combinations
from pathlib import Path

import pytest

AGENTS = Path(__file__).resolve().parents[4] / "shared/data/agents"

pytestmark = pytest.mark.skipif(not AGENTS.is_dir(), reason="the real agents' scores are not beside the checkout")


def first_trial(make_team, cases):
    team = make_team({"plans": {"evals": {"design": "suite", "cases": str(cases)}}})
    team.operator.seed("prompt", "Use the old model.\n")
    return team, team.agent.propose("prompt", "Use the new model.\n", summary="Change the model").id


@pytest.mark.parametrize(
    ("parent", "candidate", "tally", "z", "reasons"),
    [
        ("gpt-5-nano", "gpt-5-mini", "144 wins, 19 losses", "9.7124", []),
        ("gpt-5-mini", "gpt-5", "54 wins, 28 losses", "2.7608", []),
        ("gpt-5", "gpt-5.1", "35 wins, 30 losses", "0.4961", ["inconclusive"]),
        ("gpt-5", "o3", "26 wins, 59 losses", "-3.6878", ["regressed"]),
    ],
)
def test_verdicts_survive_shuffling_splitting_and_resending(
    cli, make_team, write, parent, candidate, tally, z, reasons
):
    team, id = first_trial(make_team, AGENTS / f"swebench-{parent}.csv")
    chance, parts = random.Random(candidate), {}
    for arm, model in (("parent", parent), ("candidate", candidate)):
        header, *rows = (AGENTS / f"swebench-{model}.csv").read_text().splitlines(keepends=True)
        chance.shuffle(rows)
        cut = chance.randrange(100, 400)
        for half, some in enumerate((rows[:cut], rows[cut:])):
            parts[arm, half] = [f"--{arm}", write(f"{arm}-{half}.csv", header + "".join(some))]

    early = cli("evidence", team.pod, id, *parts["candidate", 1], *parts["parent", 0], "--json")
    resent = cli("evidence", team.pod, id, *parts["candidate", 1], *parts["parent", 1], "--json")
    assert early.json["status"] == resent.json["status"] == "candidate"
    last = cli("evidence", team.pod, id, *parts["candidate", 0], *parts["parent", 0], "--json")
    assert (last.status, last.json["status"]) == ((1, "rejected") if reasons else (0, "active"))
    assert last.json["reasons"] == reasons
    detail = next(check["detail"] for check in last.json["checks"] if check["rule"] == "improves")
    assert tally in detail
    assert f"z = {z}" in detail


@pytest.mark.parametrize(("one", "other"), list(combinations(range(4), 2)))
def test_an_agent_is_neither_better_nor_worse_than_itself(cli, make_team, one, other):
    first, second = (AGENTS / f"tau-airline-run{n}.csv" for n in (one, other))
    for parent, candidate in ((first, second), (second, first)):
        team, id = first_trial(make_team, parent)
        done = cli("evidence", team.pod, id, "--parent", parent, "--candidate", candidate, "--json")
        assert (done.status, done.json["reasons"]) == (1, ["inconclusive"])
