"""A version's page and `explain` tell the same story, and leave nothing out that a reviewer needs."""

import re
from html import unescape

import httpx
import pytest
from playwright.sync_api import expect

from tests.learngate.console.test_browser import go
from tests.stories import CASES, SUITE


@pytest.fixture(scope="module")
def read(console):
    """Gives the text of a page of the real console."""
    link = console()
    with httpx.Client(base_url=link.partition("?")[0], trust_env=False, follow_redirects=True, timeout=60) as client:
        client.get(link)

        def text(path, **params):
            html = client.get(path, params=params).raise_for_status().text
            return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())

        yield text


@pytest.fixture
def told(read, cli):
    """Gives a version's page, and what `explain` prints."""

    def both(team, id):
        printed = cli("explain", team.pod, id, "--as", "operator").out
        return read(f"pods/{team.pod}/versions/{id}"), " ".join(printed.split())

    return both


def test_a_losing_live_trial_reads_as_one_and_a_queued_one_is_not_running(make_team, told, read):
    team = make_team({"plans": {"canary": {"design": "live", "share": 0.5, "harm_odds": 1e5}}})
    team.operator.seed("routing", {"default": "digest"})
    trial = team.agent.propose("routing", {"default": "card"}, summary="On trial")
    team.agent.propose("routing", {"default": "list"}, summary="In the queue")
    team.app.flush()
    for _ in range(40):
        run = team.app.serve("routing")
        run.outcome("dismissed" if run.version_id == trial.id else "accepted")
    team.app.flush()
    overview = read("", search=team.pod).rpartition("Running trials")[2]
    for text in (*told(team, trial.id), overview):
        assert "So far it is behind its parent: people accepted 0.0%" in text
        assert re.search(r"of a gain is 0\.\d+, and promotion needs \d+\. .* loss is \S+, and it would be", text)
    page, printed = told(team, trial.id)
    assert re.search(r"For: a gain 0\.\d+ promotion needs \d+ Against: a loss \S+ rejected at 100,000", page)
    assert re.search(r"evidence of a loss \S+ \S+; rejected at 100,000", printed)
    assert re.search(r"On trial .* Waiting In the queue .* Not served yet", overview)


def test_decisions_and_their_reasons_outlast_any_number_of_notes(team, told):
    id = team.waiting.id
    team.reviewer.approve(id, reason="The queue can take it")
    team.operator.rollback("prompt", reason="It could not")
    for n in range(205):
        team.agent.send([{"type": "EvidenceRecorded", "version": id, "form": "trace", "note": f"Note {n}."}])
    team.agent.flush()
    team.agent.propose("prompt", "Anything.\n", summary="Returns once the views have caught up")
    for text in told(team, id):
        assert re.search(r"The queue can take it .* It could not .* Note 204\.", text)
        assert "Note 100." not in text and "every decision" in text.lower()


def test_a_nested_change_names_its_path_and_locked_parts_show(make_team, told):
    team = make_team(SUITE | {"kinds": {"limits": {"locked": ["owner"]}}})
    base = {"owner": "ada", "rules": "<!-- locked -->Never refund twice.<!-- /locked -->"}
    old, new = (base | {"teams": {"refunds": {"limit": limit}, "sales": {"limit": 100}}} for limit in (100, 250))
    team.operator.seed("limits", old)
    for text in told(team, team.agent.propose("limits", new, summary="More").id):
        assert "teams.refunds.limit changed from 100 to 250" in text
        assert re.search(r"Locked.* owner \(?[Tt]he policy locks it now.* <!-- locked -->Never refund twice\.", text)


def test_a_race_shows_how_far_it_is_and_then_what_it_saved(make_team, told):
    cases = [f"case-{n}" for n in range(200)]
    team = make_team({"plans": {"evals": {"design": "race", "cases": cases}}})
    team.operator.seed("prompt", "Answer.\n")
    id = team.agent.propose("prompt", "Answer.\nBe kind.\n", summary="Kind").id
    assert "It has read 0 of 200 cases. It stops as soon" in told(team, id)[0]
    ran = []
    while missing := team.verifier.version(id).to_dict()["missing"]:
        batch = missing["parent"]
        team.verifier.record(id, parent=dict.fromkeys(batch, 0), candidate=dict.fromkeys(batch, 1))
        ran += batch
    for text in told(team, id):
        assert f"the race saved at least {2 * (200 - len(ran))} evaluations" in text
        assert "its intervals lean towards that answer" in text


def test_wins_and_losses_need_no_scrolling_and_a_loss_shows_its_difference(page, console, make_team):
    team = make_team(SUITE)
    team.operator.seed("prompt", "Answer.\n")
    id = team.agent.propose("prompt", "Answer.\nBe kind.\n", summary="Kind").id
    parent, candidate = dict.fromkeys(CASES, 0.5), dict.fromkeys(CASES, 1)
    team.verifier.record(id, parent=parent | {"case-0": 0.30000002}, candidate=candidate | {"case-0": 0.30000001})
    go(page, console(), "pods", team.pod, "versions", id)
    losses, wins = (page.get_by_role("group", name=name) for name in ("Losses", "Wins"))
    expect(losses.get_by_role("cell")).to_have_text(["0.30000002", "0.30000001"])
    expect(wins.get_by_role("rowheader")).to_have_count(19)
    assert wins.evaluate("group => [group, ...group.children].every(it => it.scrollHeight <= it.clientHeight + 1)")
