import json

import pytest

import learngate

CASES = [f"case-{number}" for number in range(20)]


@pytest.fixture
def team(make_team):
    team = make_team({"plans": {"evals": {"design": "suite", "cases": CASES}}})
    team.operator.seed("prompt", "Be brief.\n")
    team.agent.propose("prompt", "Be brief.\nA rival's secret.\n", summary="Another secret")
    team.id = team.agent.propose("prompt", "Be brief.\nName the file.\n", summary="Name the file").id
    team.verifier.record(team.id, parent=dict.fromkeys(CASES, 0), candidate=dict.fromkeys(CASES, 1))
    return team


@pytest.mark.parametrize("flags", [(), ("--json",)], ids=["lines", "list"])
def test_a_stranger_derives_the_verdict_offline_and_cannot_restore_the_pod(team, cli, offline_cli, tmp_path, flags):
    (tmp_path / "head.json").write_text(cli("checkpoint", team.pod).out)
    (tmp_path / "proof").write_text(proof := cli("export", team.pod, "--only", team.id[:8], *flags).out)
    assert "Name the file" in proof and "secret" not in proof

    anchors = ("--checkpoint", "head.json", "--root", team.operator.audit().root)
    done = offline_cli("audit", "--file", "proof", *anchors)
    assert done.status == 0
    for seen in (f"ONE version only: {team.id}", "derived again: active", "40 results, counted", "left out"):
        assert seen in done.out
    assert offline_cli("audit", "--file", "proof", "--json").json["proof"]["status"] == "active"
    assert learngate.audit_file(tmp_path / "proof").proof["id"] == team.id
    assert not (tmp_path / "home").exists()

    refused = cli("restore", "proof", "--json")
    assert (refused.status, refused.json["error"]["code"]) == (1, "only_a_proof")


def test_a_proof_of_no_version_prints_nothing_but_the_cause(team, cli):
    for name, cause in (("0" * 16, "has no version"), ("", "is empty")):
        done = cli("export", team.pod, "--only", name)
        assert (done.status, done.out) == (2, "") and cause in done.err


def test_python_exports_a_proof_for_those_who_may_read_the_log(team):
    assert json.loads(next(team.reviewer.export(only=team.id)))["version"] == team.id
    with pytest.raises(learngate.Refused):
        list(team.agent.export(only=team.id))
