#!/bin/sh
# From a proposal to a promotion, with pytest as the verifier and no person in the loop.
# Needs pytest, and a running ledger: `learngate up --detach`.
set -eu
pod=${1:-pytest-example-$$}
work=$(mktemp -d)
watcher=
trap '[ -z "$watcher" ] || { kill "$watcher"; wait "$watcher"; }; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
cp -R "$(dirname "$0")/." "$work"
cd "$work"

# The operator registers the suite's cases. The baseline fails some of them, so pytest exits with 1.
pytest --junitxml=cases.xml || [ $? -eq 1 ]
learngate init "$pod" --policy policy.toml
# The cases are made up, so whatever rests on them is labelled demo-backed.
learngate keys add "$pod" pytest --role verifier --demo
learngate seed "$pod" detector baseline.json --demo

learngate verify "$pod" --watch --as pytest --timeout 120 --run 'pytest --detector={content} --junitxml={results}' >&2 &
watcher=$!

# The agent's part: it proposes, and waits. `wait` exits with 1 for a rejection.
try() {
    echo "{\"max_lines_apart\": $1}" >candidate.json
    version=$(learngate propose "$pod" detector candidate.json --summary "$2" --json |
        python3 -c 'import json, sys; print(json.load(sys.stdin)["id"])')
    learngate wait "$pod" "$version" --timeout 120 >/dev/null
}
try 500 "Warn about any two edits to a file" || [ $? -eq 1 ]
try 15 "Warn about edits within one function"

learngate history "$pod"
