"""Measure the privacy screen: false alarms on real prompts, the cost of clean text, and growth on the worst inputs.

    python benchmarks/privacy.py [FOLDER] [--mib 8]

FOLDER holds one prompt a file (*.md or *.txt, at any depth). Exits with 1 if more than 0.5% of them are flagged, or if
any input grows faster than linearly.
"""

import argparse
import json
import time
from collections import Counter
from hashlib import sha256
from pathlib import Path

from learngate.events.privacy import findings, screen

MOST_FLAGGED = 0.005
# Eight times the input takes 8 times as long if linear, and 64 times if quadratic.
GROWTH, MOST_RATIO = 8, 16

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
# Each is the start of some rule's match, repeated so that the match keeps almost succeeding.
WORST = (
    *("a", "aB3", " ", "\n", "\\", "\\n", "\\u005c", "a" * 40 + "\n", "-eyJ", "eyJaaaaaaaaaaaa.", "sk-", "sk-ant-"),
    *("glpat-", "AKIA", "-BEGIN " + "PRIVATE KEY-----", "://a:", "@a", "a@a:~", "token=", 'password":"', "key "),
    *("cookie:a=", "cookie=", "bearer ", "authorization:", "data:;base64,", "$ a\n", '"$ a', "$ a\nb\n", "PS C:"),
    *("\x1b[\n", "curl -u a:", "%20eyJ", "/eyJ", "password:"),
)
# Opens every prefilter, so that the rules themselves are measured.
OPENER = "\n" + "z" * 40 + " a@b: $ = key bearer sk- >"


def false_alarms(folder: Path) -> bool:
    files = sorted(path for path in folder.rglob("*") if path.suffix in (".md", ".txt") and path.is_file())
    prompts = {path.read_text(encoding="utf-8"): path for path in files}
    if not prompts:
        raise SystemExit(f"{folder} holds no .md or .txt file. Name a folder with one prompt a file.")
    flagged = {path: found for text, path in prompts.items() if (found := screen(text))}
    in_json = sum(screen(json.dumps({"prompt": text})) is not None for text in prompts)
    for path, found in flagged.items():
        print(f"  {path.relative_to(folder)}:{found.line} {found.rule}")
    print(f"Flagged {len(flagged)} of {len(prompts)} distinct prompts ({len(flagged) / len(prompts):.2%})", end="")
    print(f"; {in_json} when serialised as JSON. {dict(Counter(found.rule for found in flagged.values()))}\n")
    return max(len(flagged), in_json) <= MOST_FLAGGED * len(prompts)


def clean_cost() -> None:
    for name, text in CLEAN.items():
        calls = max(5, 100_000 // len(text))
        rounds = []
        for _ in range(9):
            start = time.process_time()
            for _ in range(calls):
                screen(text)
            rounds.append((time.process_time() - start) / calls)
        print(f"{name:32}{len(text):7} bytes {min(rounds) * 1e6:9.1f} µs")
    print()


def seconds(unit: str, size: int) -> float:
    text = unit * (size // len(unit)) + OPENER
    start = time.process_time()
    for _ in findings(text):
        pass
    return time.process_time() - start


def growth(size: int) -> bool:
    linear = True
    for unit in WORST:
        seconds(unit, 1000)  # Compiles the patterns.
        small, large = seconds(unit, size // GROWTH), seconds(unit, size)
        print(f"{unit[:20]!r:32}{large:7.2f} s, {large / small:4.1f} times that of an eighth of the input", flush=True)
        linear &= large / small <= MOST_RATIO
    return linear


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--mib", type=float, default=8, help="size of the worst inputs; 0 leaves them out")
    arguments = parser.parse_args()
    quiet = false_alarms(arguments.folder) if arguments.folder else True
    clean_cost()
    linear = growth(int(arguments.mib * 2**20)) if arguments.mib else True
    return 0 if quiet and linear else 1


if __name__ == "__main__":
    raise SystemExit(main())
