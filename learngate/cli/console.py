"""Commands that show a ledger to a person: the demo, the console and the report."""

from learngate.cli.app import Json, command
from learngate.cli.output import answer, say, warn


@command("demo")
def demo(as_json: Json = False) -> None:
    """The whole story in under a minute, in a throwaway home."""
    from learngate.demo import run

    outcome = run(warn if as_json else say)
    if as_json:
        answer(as_json, outcome, "")
