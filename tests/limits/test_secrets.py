"""What other users of the machine, and whoever collects its logs, can see."""

import json
import secrets
import stat

import psutil

from learngate.local import supervisor
from tests.stories import SUITE


def test_no_secret_is_in_a_log_or_an_argument_and_every_file_that_holds_one_is_private(own_home, make_team, cli):
    cli("down", home=own_home)
    cli("up", "--detach", home=own_home)
    team = make_team(SUITE, own_home)
    team.operator.seed("prompt", "Mention Harbourview.\nBe brief about it.\n")
    leak = "ghp_" + secrets.token_hex(18)
    assert team.agent.propose("prompt", f"Use {leak}.", summary="About Harbourview").reasons[0] == "privacy"
    token = cli("tokens", "add", team.pod, "web", "--role", "app", "--json", home=own_home).json["token"]
    assert cli("keys", "rotate-worker", home=own_home).status == 0

    keys = list(own_home.path.rglob("*.key"))
    hidden = [*json.loads(own_home.database_file.read_text())["passwords"].values(), leak, token, "Harbourview"]
    hidden += [json.loads(text)["seed"] if "{" in text else text for text in (key.read_text() for key in keys)]
    logs = [path.read_text() for path in own_home.path.rglob("*.log")]
    arguments = [" ".join(psutil.Process(pid).cmdline()) for pid in supervisor.processes(own_home).values()]
    assert len(keys) >= 8 and len(logs) >= 4 and len(arguments) >= 4
    assert [secret for secret in hidden if any(secret in text for text in logs + arguments)] == []
    assert {stat.S_IMODE(path.stat().st_mode) for path in (*keys, own_home.database_file)} == {0o600}
