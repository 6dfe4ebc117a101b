"""An event of the log in a few words."""

from typing import Any

from learngate.presentation.checks import worded
from learngate.presentation.verdicts import finding
from learngate.presentation.wording import count

_NAMING = ("version", "kind", "name", "run", "situation", "arm", "decision", "reaction", "author", "code", "count")
_TEXTS = ("summary", "note", "reason", "detail", "message")
_MOST_CHARACTERS = 160
_PHRASES = {
    "to": "to {}",
    "role": "as {}",
    "engine": "engine {}",
    "extends": "extending {}",
    "reward": "reward {:g}",
    "number": "trial {}",
    "alpha": "at alpha {:.4g}",
}


def gist(event: dict[str, Any]) -> str:
    """`event` has its texts put back, as `learngate log --json` prints it."""
    event = worded(event)
    parts = [event[name] for name in _NAMING if isinstance(event.get(name), str | int)]
    parts += [f"({', '.join(event['reasons'])})"] if event.get("reasons") else []
    parts += [count(len(event["results"]), "result")] if event.get("results") else []
    parts += [phrase.format(event[name]) for name, phrase in _PHRASES.items() if name in event]
    parts += [name for name in ("reused", "revoked") if event.get(name)]
    if event.get("manual") or any(check.get("facts") == {"code": "manual"} for check in event.get("checks", ())):
        parts.append("(manual edit, no trial)")
    for name in _TEXTS:
        if (text := event.get(name)) is not None:
            parts.append(_shortened(text) if isinstance(text, str) else f"({next(iter(text))})")
    if event["type"] in ("VersionPromoted", "VersionRejected"):
        parts.append(finding([worded(check) for check in event["checks"]], event.get("reasons", [])))
    return " ".join(map(str, parts))


def cut_texts(event: dict[str, Any]) -> list[str]:
    """The whole of each text that `gist` cuts short."""
    texts = map(worded(event).get, _TEXTS)
    return [text for text in texts if isinstance(text, str) and len(" ".join(text.split())) > _MOST_CHARACTERS]


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line[:_MOST_CHARACTERS] + "…" * (len(line) > _MOST_CHARACTERS)
