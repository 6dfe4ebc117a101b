import json
import socket
import struct
from collections import Counter
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest

from learngate.daemon.metrics import expose
from learngate.events.errors import InvalidInput


@pytest.fixture
def daemon():
    health = {"is_healthy": lambda: False, "trouble": lambda: "No right."}
    return SimpleNamespace(name="worker", counts=Counter(commits=3), halted={"pod": "why"}, **health)


def get(url):
    try:
        page = urlopen(url)
    except HTTPError as error:
        page = error
    with page:
        return page.status, page.headers.get_content_type(), page.read().decode()


def test_it_answers_health_and_metrics_on_loopback_and_nothing_else(daemon):
    url = expose(daemon, "0")
    assert urlsplit(url).hostname == "127.0.0.1"
    unwell = '{"ok": false, "daemon": "worker", "halted_pods": 1, "why": "No right."}'
    assert get(f"{url}/health") == (503, "application/json", unwell)
    status, kind, page = get(f"{url}/metrics")
    assert (status, kind) == (200, "text/plain")
    assert {"learngate_up 0.0", "learngate_commits_total 3.0"} <= set(page.splitlines())
    assert get(f"{url}/") == (404, "text/plain", "There are /health and /metrics.\n")
    daemon.is_healthy = lambda: True
    assert get(f"{url}/health")[0] == 200


@pytest.mark.parametrize(("path", "healthy", "status"), [("health", 1, 200), ("health", 0, 503), ("metrics", 0, 200)])
def test_head_gives_the_status_and_no_body(daemon, path, healthy, status):
    url, daemon.is_healthy = expose(daemon, "0"), lambda: bool(healthy)
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as probe, probe.makefile("rb") as answer:
        probe.sendall(f"HEAD /{path} HTTP/1.0\r\n\r\n".encode())
        head, _, body = answer.read().partition(b"\r\n\r\n")
    assert (int(head.split()[1]), body, b"Content-Length: 0" in head) == (status, b"", False)


@pytest.mark.parametrize("path", ["health", "metrics"])
def test_a_bug_is_logged_without_its_message_and_the_next_request_is_served(daemon, capsys, path):
    def bug():
        raise KeyError("Jane Roe")

    url, daemon.is_healthy = expose(daemon, "0"), bug
    status, _, page = get(f"{url}/{path}")
    written = capsys.readouterr().err
    assert (status, "Jane" in page + written) == (500, False)
    assert json.loads(written)["error"][0]["frames"][-1].endswith("bug")
    daemon.is_healthy = lambda: False
    assert get(f"{url}/metrics")[0] == 200


def test_a_scraper_that_hangs_up_leaves_no_line_in_the_log(daemon, capsys):
    url = expose(daemon, "0")
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as scraper:
        scraper.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # Closing resets it.
        scraper.sendall(b"GET /met")
    assert get(f"{url}/metrics")[0] == 200
    assert capsys.readouterr().err == ""


def test_an_address_that_cannot_be_used_is_named(daemon):
    taken = str(urlsplit(expose(daemon, "0")).port)
    for address in (taken, "eighty", "70000", "-1", "127.0.0.1:"):
        with pytest.raises(InvalidInput, match=f'"{address}"'):
            expose(daemon, address)
