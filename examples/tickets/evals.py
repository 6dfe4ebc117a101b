"""Scores a prompt on support tickets: `python evals.py PROMPT CASES RESULTS`.

CASES lists the ids to run, one a line, and RESULTS is the CSV file to write. The tickets are made up.
"""

import csv
import re
import sys
from pathlib import Path


def answer(prompt: str, ticket: str) -> str:
    """Stands in for a model: follows the first rule of the prompt that fits. Call your own model here."""
    for word, queue in re.findall(r'mention "(\w+)" to (\w+)', prompt):
        if word in words(ticket):
            return queue
    return "general"


def words(ticket: str) -> list[str]:
    return re.findall(r"\w+", ticket.lower())


def score(prompt: str, case: dict[str, str]) -> int:
    """1 if the answer is right, and 0 if not. Put your own grading here."""
    return int(answer(prompt, case["ticket"]) == case["queue"])


def load(name: str) -> dict[str, dict[str, str]]:
    """The rows of a CSV file beside this script, by their case id."""
    with Path(__file__).with_name(name).open(encoding="utf-8-sig", newline="") as file:
        return {row["case"]: row for row in csv.DictReader(file)}


def main(prompt_file: Path, ids_file: Path, results_file: Path) -> None:
    prompt, cases = prompt_file.read_text(encoding="utf-8"), load("cases.csv")
    scores = [(id, score(prompt, cases[id])) for id in ids_file.read_text(encoding="utf-8").splitlines()]
    with results_file.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("case", "score"), *scores])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
