import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import cache

import httpx
import pytest

from tests.stories import LOSSES, SUITE, WINS

BASE = "Answer the question.\nBe brief about it.\n"


@pytest.fixture
def team(make_team):
    """`team.waiting` has passed its suite, and lacks only a reviewer's approval."""
    team = make_team(SUITE)
    team.baseline = team.operator.seed("prompt", BASE)
    team.waiting = team.agent.propose("prompt", f"{BASE}Open a ticket.\n", summary=f"Ticket {team.pod}", external=True)
    team.verifier.record(team.waiting.id, parent=LOSSES | {"case-0": 1}, candidate=WINS | {"case-0": 0})
    return team


@pytest.fixture(scope="session")
def console(shared_home):
    """Gives an unused link to the real command. Tests that pass the same arguments share one process."""

    def links(arguments):
        command = [sys.executable, "-P", "-m", "learngate", "console", "--json", *arguments]
        environment = os.environ | {"LEARNGATE_HOME": str(shared_home.path)}
        # Only on a terminal does it print the next link when one is used.
        ours, theirs = os.openpty()
        terminal = stack.enter_context(open(ours, encoding="utf-8"))  # noqa: SIM115
        process = stack.enter_context(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=theirs))
        stack.callback(process.terminate)
        os.close(theirs)
        link = json.loads(process.stdout.readline())["url"]
        while True:
            yield link
            httpx.get(link, trust_env=False, verify=False, timeout=60)  # In case the last test left it unused.
            line = terminal.readline()
            assert "For another browser: " in line, line
            link = line.split()[-1]

    with ExitStack() as stack:
        consoles = cache(links)
        yield lambda *arguments: next(consoles(arguments))


@pytest.fixture
def enter(console):
    """A client that has spent the link, with addresses relative to it."""
    with httpx.Client(trust_env=False, timeout=60, verify=False) as client:

        def run(*arguments):
            client.link = console(*arguments)
            client.base_url = client.link.partition("?")[0]
            client.own = {"Origin": f"http://{client.base_url.netloc.decode()}"}
            assert client.get(client.link).status_code == 200
            return client

        yield run


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("LEARNGATE_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if (program := next(filter(None, map(shutil.which, names)), None)) is None:
        pytest.skip("there is no Chromium on PATH; install it, or set LEARNGATE_CHROMIUM")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """It fails the test if a script throws, a dialog opens, or anything is fetched from elsewhere."""
    with browser.new_context() as context:
        troubles = []
        context.on("weberror", lambda error: troubles.append(error.error))
        context.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        context.on("request", lambda it: it.url.startswith(("http://127.0.0.1:", "file:")) or troubles.append(it.url))
        yield context.new_page()
    assert troubles == []
