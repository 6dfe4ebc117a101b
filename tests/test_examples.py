import os
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(home, *command, cwd=None):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"LEARNGATE_HOME": str(home.path), "PATH": path}
    done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_team_assistant_learns_its_routing_and_unlearns_it(shared_home):
    told = run(shared_home, sys.executable, EXAMPLES / "team_assistant.py")
    for seen in ("by popup: rejected", "by card: active  [demo-backed]", "by card: rolled_back"):
        assert seen in told
