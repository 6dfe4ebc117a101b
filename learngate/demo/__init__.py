"""The demo: the whole story on a real database, in a home that is thrown away."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from learngate.demo.story import POD, Story
from learngate.local.throwaway import throwaway_home


def run(say: Callable[[str], None]) -> dict[str, Any]:
    say("Starting MongoDB, the worker and the projector in a throwaway home.")
    with throwaway_home(say) as home, ExitStack() as clients:
        outcome = Story(home.path, say, clients).tell()
    say(f"\nEvery version of pod {POD} is labelled demo-backed. For one of your own: learngate up --detach")
    return outcome
