import json
import os
import subprocess
import sys

import httpx

WITH_A_BUG = """
from learngate.cli import main
from learngate.console import overview

def bug(actions, search, page, waiting):
    raise RuntimeError(search)

overview.overview = bug
main()
"""


def test_a_bug_gets_a_page_and_is_logged_with_its_frames_and_without_users_text(shared_home):
    command = [sys.executable, "-P", "-c", WITH_A_BUG, "console", "--json"]
    environment = os.environ | {"LEARNGATE_HOME": str(shared_home.path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            answer = httpx.get(json.loads(process.stdout.readline())["url"] + "&search=zebra", trust_env=False)
        finally:
            process.terminate()
        log = process.stderr.read()
    assert (answer.status_code, "failed unexpectedly" in answer.text, b"zebra" in log) == (500, True, False)
    [error] = json.loads(log)["error"]
    assert error["type"] == "RuntimeError"
    assert [frame.split(" in ")[1] for frame in error["frames"][-2:]] == ["Pages.overview", "bug"]
