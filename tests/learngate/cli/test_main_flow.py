import json
from datetime import datetime, timedelta, timezone

import pytest


def scores(cases, passing):
    return "case,score\n" + "".join(f"c{n},{int(n < passing)}\n" for n in cases)


def test_propose_prove_promote_roll_back_and_audit(cli, write):
    made = cli("init", "flow", "--cases", write("before.csv", scores(range(30), 5)))
    assert "Next: learngate seed flow prompt FILE" in made.out
    baseline = cli("seed", "flow", "prompt", "-", "--json", stdin=b"Be brief.\n").json
    assert (baseline["status"], baseline["provenance"]) == ("active", "seeded")
    new = write("new.txt", "Be kind.\n")
    id = cli("propose", "flow", "prompt", new, "--summary", "Kinder", "--json").json["id"]

    most, rest = write("most.csv", scores(range(28), 25)), write("rest.csv", scores([28, 29], 25))
    dry = cli("evidence", "flow", id[:8], "--parent", "before.csv", "--candidate", most, "--dry-run")
    assert "Still missing for the candidate: c28, c29." in dry.err
    partial = cli("evidence", "flow", id[:8], "--candidate", most, "--json")
    assert (partial.status, partial.json["status"]) == (0, "candidate")
    assert len(partial.json["missing"]["parent"]) == 30  # So the dry run recorded nothing.
    assert partial.json["missing"]["candidate"] == ["c28", "c29"]
    proved = cli("evidence", "flow", id[:8], "--parent", "before.csv", "--candidate", rest, "--json").json
    assert (proved["status"], proved["provenance"], proved["parent"]) == ("active", "tested", baseline["id"])
    story = cli("explain", "flow", id[:8]).out
    assert "Be [-brief.-]{+kind.+}" in story
    assert "20 wins, 0 losses" in story

    for _ in range(2):
        back = cli("rollback", "flow", "prompt", "--reason", "Too soft", "--from", id[:8], "--json")
        assert (back.status, back.json["id"]) == (0, baseline["id"])
    assert [each["status"] for each in cli("history", "flow", "--json").json] == ["active", "rolled_back"]
    audit = cli("audit", "flow", "--json")
    assert (audit.status, audit.json["ok"], audit.json["problems"]) == (0, True, [])
    assert cli("rebuild", "flow", "--json").json["pods"]["flow"]["mended"] == 0


def test_what_was_active_when_who_caused_it_and_on_what_evidence(cli, team):
    promoted = team.prove(team.propose("Name the file.\n"))
    team.operator.rollback("prompt", reason="Too terse")
    (moment,) = promoted.to_dict()["activations"]
    in_tokyo = datetime.fromisoformat(moment["time"]).astimezone(timezone(timedelta(hours=9)))

    def active(at):
        return cli("active", team.pod, "prompt", "--at", at, "--json")

    then = active(in_tokyo.isoformat()).json
    assert (then["id"], then["author"]) == (promoted.id, "agent")
    assert (then["activated"]["cause"], then["activated"]["by"]) == ("promoted", "verifier")
    assert [(each["key"], each["amount"]) for each in then["evidence"]] == [("verifier", 60)]
    before = active((in_tokyo - timedelta(milliseconds=1)).isoformat()).json
    assert (before["id"], before["activated"]["cause"]) == (team.baseline.id, "seeded")
    after = active(moment["seq"] + 1).json["activated"]
    assert (after["cause"], after["by"], after["undid"]) == ("rollback", "operator", promoted.id)
    assert active("2001-01-01").json["error"]["code"] == "no_baseline"
    assert "this is the present" in active(20260301).err
    assert cli("replay", team.pod, "--at", moment["seq"], "--json").json["active"] == {"prompt": promoted.id}


def test_a_large_prompt_comes_back_unchanged(cli, team, write):
    line = '日本語で答えてください 👩‍👩‍👧 {"a": {"b": {{name}}}} \t e\u0301  \r\n'
    prompt = line * 2700 + "no final newline "
    assert len(prompt.encode()) > 200_000
    team.operator.set_policy({"kinds": {"system": {"format": "text"}}})
    assert cli("seed", team.pod, "system", write("big.txt", prompt), "--json").json["content"] == prompt
    assert cli("active", team.pod, "system", "--raw").out == prompt
    assert team.agent.active("system").content == prompt


def test_a_rejection_exits_with_1_and_prints_the_version_without_its_secret(cli, team, write):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0" + "kLmNoPqRsTuVwXyZ"
    leaky = write("leaky.txt", f"Answer {{question}}.\nUse {token}.\n")
    rejected = cli("propose", team.pod, "prompt", leaky, "--summary", "Log in", "--json")
    assert (rejected.status, rejected.json["status"], rejected.json["reasons"]) == (1, "rejected", ["privacy"])
    story, screened = cli("explain", team.pod, rejected.json["id"]), cli("screen", leaky)
    assert "Withheld by the privacy screen" in story.out
    assert (screened.status, "line 2" in screened.out) == (1, True)
    assert token not in rejected.out + story.out + screened.out


def test_reviews_and_waiting(cli, team):
    held = team.agent.propose("prompt", "Answer {question}.\nSend mail.\n", summary="Mail", external=True)
    vetoed, withdrawn = team.propose("One.\n"), team.propose("Two.\n")
    team.prove(held)
    waited = cli("wait", team.pod, held.id, "--timeout", 0, "--json")
    assert (waited.status, waited.json["error"]["code"]) == (3, "timeout")
    assert cli("approve", team.pod, held.id, "--as", "agent").status == 1
    assert cli("veto", team.pod, vetoed.id, "--json").json["reasons"] == ["vetoed"]
    assert cli("withdraw", team.pod, withdrawn.id, "--json").json["reasons"] == ["withdrawn"]
    assert cli("wait", team.pod, vetoed.id).status == 1
    assert cli("approve", team.pod, held.id, "--json").json["status"] == "active"


def test_append_names_the_versions_that_it_made_and_the_line_that_is_wrong(cli, team):
    event = {"type": "VersionProposed", "kind": "prompt", "content": "Answer {question}!\n", "summary": "Louder"}
    line = json.dumps(event | {"parent": team.baseline.id, "plan": "evals"}).encode() + b"\n"
    first, again = (cli("append", team.pod, "-", "--id", "once", "--json", stdin=line).json for _ in range(2))
    assert first == again
    assert [each["id"] for each in first["versions"]] == [team.agent.history()[-1].id]
    wrong = cli("append", team.pod, "-", stdin=line + b'{"type": "Promote"}\n')
    assert (wrong.status, "standard input, line 2" in wrong.err) == (2, True)
    assert len(team.agent.history()) == 2


def test_a_shown_policy_can_be_set_again_and_keys_come_and_go(cli, team, write):
    shown = cli("policy", "show", team.pod).out
    before = team.operator.policy()
    assert cli("policy", "set", team.pod, write("policy.toml", "frozen = true\n" + shown)).status == 0
    assert team.operator.policy() == before | {"frozen": True}
    assert cli("keys", "add", team.pod, "nightly", "--role", "verifier").status == 0
    assert cli("keys", "revoke", team.pod, "nightly").status == 0
    assert [key["name"] for key in cli("keys", "list", team.pod, "--json").json if key["revoked"]] == ["nightly"]


@pytest.mark.parametrize("form", [[], ["--json"]], ids=["lines", "list"])
def test_an_export_is_audited_in_either_form(cli, team, write, form):
    team.propose("Name the file.\n", summary="Honest words")
    export = cli("export", team.pod, *form).out
    anchor = write("head.json", json.dumps(team.operator.checkpoint()))
    assert cli("audit", "--file", write("export", export), "--checkpoint", anchor).status == 0
    edited = cli("audit", "--file", write("edited", export.replace("Honest", "Better")), "--json")
    assert (edited.status, edited.json["ok"], edited.json["problems"][0]["seq"]) == (1, False, 3)


def test_users_text_cannot_style_or_steer_the_terminal(cli, team):
    trick = "[bold]x[/] :smile: \x08\x07\u202e"
    version = team.propose(trick + "\n", summary=trick)
    team.agent.note(version.id, trick)
    team.prove(version)
    for command in (["explain", version.id], ["history"], ["log"], ["active", "prompt"]):
        out = cli(command[0], team.pod, *command[1:]).out
        assert r"[bold]x[/] :smile: \x08\x07\u202e" in out
        assert not set(out) & set("\x08\x07\u202e")
