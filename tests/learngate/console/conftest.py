import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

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


@pytest.fixture
def console(shared_home):
    """Starts the real command, and returns the link that it printed."""
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-P", "-m", "learngate", "console", "--json", *arguments]
            environment = os.environ | {"LEARNGATE_HOME": str(shared_home.path)}
            process = stack.enter_context(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
            stack.callback(process.terminate)
            return json.loads(process.stdout.readline())["url"]

        yield start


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
