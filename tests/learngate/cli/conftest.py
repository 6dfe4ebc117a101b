import pytest

CASES = [f"case-{n}" for n in range(30)]


@pytest.fixture
def write(tmp_path):
    """Puts a file where the command runs, byte for byte, and returns its name."""

    def put(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return name

    return put


@pytest.fixture
def team(make_team):
    """A pod with one suite and a seeded prompt. Set-up goes through the client, which is much quicker."""
    team = make_team({"plans": {"evals": {"design": "suite", "cases": CASES}}})
    team.baseline = team.operator.seed("prompt", "Answer {question}.\n")

    def propose(line, summary="Add a line"):
        return team.agent.propose("prompt", team.agent.active("prompt").content + line, summary=summary)

    def prove(version):
        return team.verifier.record(version.id, parent=dict.fromkeys(CASES, 0), candidate=dict.fromkeys(CASES, 1))

    team.propose, team.prove = propose, prove
    return team
