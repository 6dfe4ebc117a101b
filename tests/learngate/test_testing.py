"""The plugin as a user meets it: one run of pytest on a small project, in a shell that points at a real ledger."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import learngate

CONFTEST = """
import pytest
from learngate.testing import Ledger

pytest_plugins = ["learngate.testing"]

@pytest.fixture
def support(ledger: Ledger):
    pod = ledger.init("support", {"plans": {"evals": {"design": "suite", "cases": [f"c{n}" for n in range(20)]}}})
    pod.operator.seed("prompt", "Answer.\\n")
    return pod
"""

TESTS = """
import functools, json, os, pathlib, subprocess, sys
import pytest
import learngate

with learngate.connect("production", key=None) as early:
    AT_IMPORT = early.active("prompt", default="unreached").content
os.environ["LEARNGATE_URI"] = os.environ["REAL_URI"]  # As a settings module might.

twice = pytest.mark.parametrize("turn", ["first", "second"])
cached = functools.cache(lambda key: learngate.connect("support", key=key))

def promote(agent, support, line):
    version = agent.propose("prompt", agent.active("prompt").content + line, summary="Add a line")
    parent, candidate = ({f"c{n}": score for n in range(20)} for score in (0, 1))
    return support.verifier.record(version.id, parent=parent, candidate=candidate)

def test_an_import_cannot_reach_the_real_ledger():
    assert AT_IMPORT == "unreached"

def test_a_test_without_the_fixture_cannot_reach_the_real_ledger():
    with learngate.connect("production", key=None) as client, pytest.raises(learngate.Error):
        client.history()

@twice
def test_plain_connect_finds_a_fresh_pod(support, turn):
    with learngate.connect("support", key="agent") as agent:
        assert len(agent.history()) == 1
        assert promote(agent, support, "Name the file.").status == "active"
    assert support.operator.audit().ok

@twice
def test_the_command_line_finds_a_fresh_pod(support, turn, tmp_path):
    (tmp_path / "new.txt").write_text("Answer.\\nName the file.\\n")
    command = ["propose", "support", "prompt", tmp_path / "new.txt", "--summary", "Name it", "--json"]
    printed = json.loads(subprocess.check_output([sys.executable, "-m", "learngate", *command]))
    assert [version.id for version in support.agent.history()[1:]] == [printed["id"]]

@twice
def test_a_cached_client_forgets_the_last_test(support, turn):
    assert cached("agent").active("prompt").content == "Answer.\\n"
    promote(cached("agent"), support, "Name the file.")
    cached("agent").wait(support.agent.active("prompt").id)

@twice
def test_unflushed_outcomes_do_not_leak(support, turn):
    app = cached("app")
    app.serve("prompt", situation="same").outcome("accepted")
    app.flush()
    assert app.recall("prompt", "same", by_meaning=False).accepted == 1
    app.serve("prompt", situation="same").outcome("accepted")

@twice
def test_keys_do_not_leak(support, turn):
    with pytest.raises(learngate.NotFound):
        learngate.connect("support", key="ci")
    support.operator.add_key("ci", "verifier")

def test_a_test_can_have_several_pods(ledger, support):
    assert ledger.init("sales").agent.history() == []

def test_roles_keep_their_database_rights(support):
    with pytest.raises(learngate.Refused):
        support.agent.checkpoint()

def test_the_ledger_prints_nothing(capfd, support):
    promote(support.agent, support, "Name the file.")
    assert tuple(capfd.readouterr()) == ("", "")

def test_home_is_what_the_environment_names(ledger):
    pathlib.Path("home.txt").write_text(str(ledger.home))
    assert os.environ["LEARNGATE_HOME"] == str(ledger.home)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory, shared_home):
    learngate.init("production", home=shared_home.path)
    with learngate.connect("production", "operator", home=shared_home.path) as operator:
        operator.seed("prompt", "The real prompt.")
    project, uri = tmp_path_factory.mktemp("project"), shared_home.uri("admin")
    (project / "conftest.py").write_text(CONFTEST)
    (project / "test_project.py").write_text(TESTS)
    real = {"LEARNGATE_HOME": str(shared_home.path), "LEARNGATE_URI": uri, "REAL_URI": uri}
    command = [sys.executable, "-m", "pytest", "-rA", "-W", "error"]
    done = subprocess.run(command, cwd=project, env=os.environ | real, capture_output=True, text=True, timeout=600)
    return SimpleNamespace(status=done.returncode, out=done.stdout + done.stderr, project=project)


@pytest.mark.parametrize(
    "name", [line[4:].partition("(")[0] for line in TESTS.splitlines() if line.startswith("def test_")]
)
def test_in_a_users_project(run, name):
    lines = [line for line in run.out.splitlines() if f" test_project.py::{name}" in line]
    assert {line.split()[0] for line in lines} & {"PASSED", "FAILED", "ERROR"} == {"PASSED"}, run.out


def test_the_run_ends_without_an_error_or_a_warning(run):
    assert run.status == 0, run.out


def test_the_real_ledger_is_untouched(run, shared_home):
    with learngate.connect("support", None, home=shared_home.path) as reader, pytest.raises(learngate.NotFound):
        reader.history()


def test_no_file_or_process_is_left_behind(run):
    home = (run.project / "home.txt").read_text()
    assert not Path(home).exists()
    assert not [each for each in psutil.process_iter(["cmdline"]) if home in " ".join(each.info["cmdline"] or ())]
