"""The errors that learngate raises. Tell them apart by class and `code`, never by message."""

import difflib
from collections.abc import Iterable, Sequence


class Error(Exception):
    """Something that learngate could not do. The message names the cause and the way out."""

    code = "error"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code


class InvalidInput(Error):
    """An argument or a file is wrong. Nothing was recorded."""

    code = "invalid_input"


class NotFound(InvalidInput):
    """No such pod, kind, key or version."""

    code = "not_found"


class Refused(Error):
    """The answer is no: the gate did not take the submission."""

    code = "refused"


class Unavailable(Error):
    """No answer yet: the database is away, or a wait timed out. A write may still be committed."""

    code = "unavailable"


class RateLimited(Unavailable):
    """The key is over its rate limit. Nothing was recorded; send the same again after `retry_after` seconds."""

    code = "rate_limited"

    def __init__(self, message: str, code: str | None = None, retry_after: float = 1.0) -> None:
        super().__init__(message, code)
        self.retry_after = retry_after


class BrokenLog(Error):
    """A pod's log cannot be trusted or understood from some commit on."""

    code = "broken_log"


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that points from a misspelt word to the nearest choice, or else lists them."""
    known = sorted(choices)
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {some(known, 30)}." if known else "There are none yet."


def some(names: Sequence[str], most: int = 5, total: int | None = None) -> str:
    """The first few names, and how many more there are."""
    more = (len(names) if total is None else total) - min(most, len(names))
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")
