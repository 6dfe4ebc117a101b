"""What every family of rules shares: patterns compiled on first use, and the form of a hit.

Python's engine backtracks, so a pattern stays linear only if each unbounded repeat either cannot be followed by a
failure, or cannot be entered again from inside the run that it has just crossed.
"""

import re
from functools import cache

Hit = tuple[str, int, int]
"""A rule's name, and the start and end of the span that it matched."""


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    # Most processes meet only clean text, and should not pay at import for rules that they never run.
    return re.compile(pattern, re.ASCII)
