"""Measure the privacy screen: false alarms on real prompts, and the cost of clean text.

    python benchmarks/privacy.py [FOLDER]

FOLDER holds one prompt a file (*.md or *.txt, at any depth). Exits with 1 if more than 0.5% of them are flagged.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from learngate.events.privacy import flagged, screen

MOST_FLAGGED = 0.005

PROSE = (
    "You are a careful reviewer. When two people edit the same file, say who they are and name the file. Keep the "
    "message short, and do not interrupt unless the edits overlap. If you are unsure, wait for the next change before "
    "you speak. Prefer the channel that the team chose, and never repeat an alert that was dismissed. Finish with one "
    "sentence that says what each person should do next, in plain words."
)
CLEAN = {
    "prose": PROSE,
    "prose with a colon and `key`": PROSE.replace("You are a careful reviewer.", "Role: you review key edits."),
    "prose in JSON with escapes": json.dumps({"text": PROSE.replace(". ", ".\n")}),
    "hex id": sha256(b"id").hexdigest()[:32],
    "situation": "auth.ts#alice+bob",
    "case id": "astropy__astropy-12907",
    "test id": "tests/test_auth.py::test_password[x]",
    "1,000 joined case ids": "\n".join(f"astropy__astropy-{n}" for n in range(12000, 13000)),
    "1,000 joined digests": "\n".join(sha256(b"%d" % n).hexdigest() for n in range(1000)),
}
NOTES = {
    "plain": PROSE[:295],
    "technical": (
        "Key point: the token refresh in src/auth/session_manager.ts failed after 3 tries (status=401), so the agent "
        f"asked alice@corp.org -> no reply. Commit {sha256(b'id').hexdigest()[:40]} changed the retry rule; it's "
        "basic, and costs $0.02 a run. See https://wiki.internal/auth."
    ),
    "not ASCII": "Résumé — “" + PROSE[:285],
    "with escapes": json.dumps({"text": PROSE[:280].replace(". ", ".\n")}),
}


def false_alarms(folder: Path) -> bool:
    files = sorted(path for path in folder.rglob("*") if path.suffix in (".md", ".txt") and path.is_file())
    prompts = {path.read_text(encoding="utf-8"): path for path in files}
    if not prompts:
        raise SystemExit(f"{folder} holds no .md or .txt file. Name a folder with one prompt a file.")
    alarms = {path: found for text, path in prompts.items() if (found := screen(text))}
    in_json = sum(screen(json.dumps({"prompt": text})) is not None for text in prompts)
    for path, found in alarms.items():
        print(f"  {path.relative_to(folder)}:{found.line} {found.rule}")
    print(f"Flagged {len(alarms)} of {len(prompts)} distinct prompts ({len(alarms) / len(prompts):.2%})", end="")
    print(f"; {in_json} when serialised as JSON. {dict(Counter(found.rule for found in alarms.values()))}\n")
    return max(len(alarms), in_json) <= MOST_FLAGGED * len(prompts)


def microseconds(call: Callable[[list[str]], object], texts: list[str]) -> float:
    """For each text, in the best of nine rounds. Every call gets new strings, whose hashes Python has not cached."""
    calls, rounds = max(5, 200_000 // sum(map(len, texts))), []
    for _ in range(9):
        batches = [[text.encode().decode() for text in texts] for _ in range(calls)]
        start = time.process_time()
        for batch in batches:
            call(batch)
        rounds.append(time.process_time() - start)
    return min(rounds) / calls / len(texts) * 1e6


def clean_cost() -> None:
    for name, text in CLEAN.items():
        print(f"{name:32}{len(text):7} characters {microseconds(lambda one: screen(one[0]), [text]):7.1f} µs")
    print(f"\n{'A note of about 300 characters':32}  alone   among 100   and one of them flagged")
    for name, note in NOTES.items():
        notes = [f"{number} {note}" for number in range(100)]
        alone, among, mixed = (microseconds(flagged, some) for some in (notes[:1], notes, [*notes[1:], "\x1b[0m"]))
        print(f"{name:32}{alone:4.1f} µs {among:8.1f} µs {mixed:8.1f} µs")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    arguments = parser.parse_args()
    quiet = false_alarms(arguments.folder) if arguments.folder else True
    clean_cost()
    return 0 if quiet else 1


if __name__ == "__main__":
    raise SystemExit(main())
