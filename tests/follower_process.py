"""A real `learngate audit POD --follow`, in a home of its own."""

import json
import os
import subprocess

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.command import COMMAND
from tests.stories import eventually


class FollowerProcess:
    """It runs inside a `with` block, and can be entered again, as a restart."""

    def __init__(self, pod, home, uri, *flags):
        self._command = [*COMMAND, "audit", pod, "--follow", "--metrics", "0", *map(str, flags)]
        self._settings = {"LEARNGATE_HOME": str(home), "LEARNGATE_URI": uri}
        self.folder, self.log = home / "followed" / pod, home.with_suffix(".log")

    def __enter__(self):
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(self._command, env=os.environ | self._settings, stderr=log)
        try:
            eventually(lambda: self.lines("started") or self.process.poll() is not None)
            self._url = self.lines("serving /health and /metrics")[0]["url"]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        assert "unexpected" not in self.log.read_text()

    def lines(self, event):
        whole = self.log.read_text().split("\n")[:-1]
        assert all(line.startswith("{") for line in whole), whole
        return [line for line in map(json.loads, whole) if line["event"] == event]

    def alarms(self):
        return [line["problem"] for line in self.lines("alarm")]

    def health(self):
        answer = urllib3.request("GET", f"{self._url}/health")
        assert answer.status == (200 if answer.json()["ok"] else 503)
        return answer.json()

    def metric(self, name):
        families = text_string_to_metric_families(urllib3.request("GET", f"{self._url}/metrics").data.decode())
        return next(each.value for family in families for each in family.samples if each.name == f"learngate_{name}")
