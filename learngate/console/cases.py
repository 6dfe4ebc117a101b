"""A version against its parent, case by case, from the results that counted."""

from collections import defaultdict
from typing import NamedTuple

from learngate.client.session import Session
from learngate.events.policy import Plan
from learngate.gate.cases import ARMS, NOT_RUN
from learngate.gate.gains import gains_of
from learngate.gate.state import Cell, Pair, Score
from learngate.gate.wager import ordered
from learngate.presentation.effects import facts_of
from learngate.presentation.lineage import Story
from learngate.projections import queries
from learngate.projections.queries import browsing


class ChangedCase(NamedTuple):
    """A case on which the two versions differ. `gain` is signed so that more is better."""

    id: str
    parent: str
    candidate: str
    gain: float


class CaseComparison(NamedTuple):
    """The cases won and lost on the score, the largest change first, and the number of ties."""

    wins: list[ChangedCase]
    losses: list[ChangedCase]
    ties: int
    lower_is_better: bool


def compare(session: Session, story: Story) -> CaseComparison | None:
    if story["design"] == "live" or not any(each["role"] == "verifier" for each in story["evidence"]):
        return None
    scores: defaultdict[tuple[str, str], list[Score]] = defaultdict(list)
    for item in session.read(queries.verifier_results, story["id"]):
        for case, value, mark, interruptions, *_, why_not in item["results"]:
            if not why_not and item.get("plan") in (None, story["plan"]):
                scores[item["arm"], case].append(Score(item["repeat"], value, mark, interruptions))
    ids = sorted(case for arm, case in scores if arm == "parent" and ("candidate", case) in scores)
    ids = _read_by_race(session, story, ids) if story["design"] == "race" else ids
    if not ids or (plan := _plan_then(session, story)) is None:
        return None
    # Until a case has all its repeats, the gate has not compared it.
    if not (ids := [id for id in ids if all(len(scores[arm, id]) >= plan.repeats for arm in ARMS)]):
        return None
    pairs = [(Cell(tuple(scores["parent", id])), Cell(tuple(scores["candidate", id]))) for id in ids]
    gains = zip(ids, pairs, gains_of(pairs, plan), strict=True)
    cases = sorted((ChangedCase(id, *_told_apart(pair), gain) for id, pair, gain in gains if gain), key=_largest_first)
    wins, losses = [case for case in cases if case.gain > 0], [case for case in cases if case.gain < 0]
    return CaseComparison(wins, losses, len(ids) - len(cases), plan.better == "lower")


def _largest_first(case: ChangedCase) -> float:
    return -abs(case.gain)


def _read_by_race(session: Session, story: Story, ids: list[str]) -> list[str]:
    """The cases that the race has read for its target. After that it reads only its guards' cases."""
    facts = {check["rule"]: facts_of(check) for check in story["checks"]}
    read = facts.get("improves", {}).get("cases", facts.get("evidence", {}).get("read", 0))
    commits = session.read(browsing.latest_commits, {}, {"types": ["TrialOpened"], "versions": [story["id"]]})
    opened = (event for commit in commits for event in commit["events"] if event["type"] == "TrialOpened")
    salt = next((event["salt"] for event in opened if event["version"] == story["id"]), None)
    return sorted(ordered(ids, salt)[:read]) if salt else []


def _plan_then(session: Session, story: Story) -> Plan | None:
    """The plan as it was when the version was proposed: the policy may since have turned its metric round."""
    seq, rules = story["proposed"]["seq"], session.rules(max_age=60)
    if rules.seq <= seq:
        return rules.policy.plans.get(story["plan"])
    plan = session.read(browsing.plan_at, story["plan"], seq)
    return Plan.model_validate(plan) if plan else None


def _told_apart(pair: Pair) -> tuple[str, str]:
    """Each arm's repeats, with as many digits as it takes to show that they differ."""
    for digits in range(6, 18):
        old, new = ([_score_text(score, digits) for score in sorted(cell.scores)] for cell in pair)
        if sorted(old * len(new)) != sorted(new * len(old)):  # Neither their order nor their number is a difference.
            break
    return ", ".join(old), ", ".join(new)


def _score_text(score: Score, digits: int) -> str:
    return str(score.mark) if score.mark in NOT_RUN else f"{score.value:.{digits}g}"
