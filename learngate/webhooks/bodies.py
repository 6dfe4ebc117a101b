"""The body that is posted for a message, as plain JSON or as Slack's blocks."""

import html
import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from learngate.events.commit import as_iso
from learngate.events.webhook import Format
from learngate.presentation.wording import plain
from learngate.webhooks.messages import Message

_REASON_CHARACTERS = 500
_QUOTE_CHARACTERS = 20
_SLACK_CHARACTERS = 3_000

_CAUSES = {"smoke": "it failed a smoke case", "watch": "it did worse after its promotion"}


def body(message: Message, format: Format, texts: Sequence[str | None] = ()) -> bytes:
    """`texts` are those that the message names, with None for one that was erased or withheld."""
    checkpoint = message.checkpoint
    data = {"pod": checkpoint.pod, "seq": checkpoint.seq} | message.data
    if texts and len(readable := [text for text in texts if text is not None]) == len(texts):
        data["reason"] = without_quotes(readable[0], readable[1:])
    if format == "slack":
        return json.dumps(_slack(message, data)).encode()
    fields = {"type": message.type, "timestamp": as_iso(message.time), "data": data}
    return json.dumps(fields | {"checkpoint": checkpoint.model_dump()}).encode()


def without_quotes(reason: str, contents: Sequence[str]) -> str:
    """The start of a reason, on one line, with `[…]` for each stretch that one of the contents has too."""
    line = " ".join(reason.split())
    shown, quoted = line[:_REASON_CHARACTERS], set[int]()
    for content in contents:
        # Structured content is JSON, in which a person's quotation has its line breaks and quotes escaped.
        folded = _folded(" ".join(re.sub(r"\\[nrt]", " ", content).replace('\\"', '"').split()))
        width, candidate = min(_QUOTE_CHARACTERS, len(folded)), _folded(line)
        for start in range(min(len(shown), len(line) - width + 1)):
            if candidate[start : start + width] in folded:
                quoted.update(range(start, start + width))
    runs = groupby(enumerate(shown), lambda each: each[0] in quoted)
    kept = "".join("[…]" if hidden else "".join(character for _, character in run) for hidden, run in runs)
    return kept + "…" * (len(line) > len(shown))


def _folded(text: str) -> str:
    return text.replace("İ", "i").lower()  # The one letter whose lower case is longer, which would shift the places.


def _slack(message: Message, data: dict[str, Any]) -> dict[str, Any]:
    # Slack finds no mention, link or markup in `plain_text`. It does in the top `text`, which is therefore fixed words.
    lines = [_sentence(message, data)]
    if data.get("reason"):
        lines.append(f"Reason: {data['reason']}")
    blocks: list[dict[str, Any]] = [{"type": "section", "text": _plain_text(line)} for line in lines]
    blocks.append({"type": "context", "elements": [_plain_text(message.checkpoint.model_dump_json())]})
    title = "learngate: " + re.sub("[._]", " ", message.type)
    return {"text": title, "blocks": blocks, "unfurl_links": False, "unfurl_media": False}


def _plain_text(text: str) -> dict[str, Any]:
    escaped = html.escape(plain(text), quote=False)
    if len(escaped) > _SLACK_CHARACTERS:
        escaped = re.sub("&[a-z]*$", "", escaped[: _SLACK_CHARACTERS - 1]) + "…"
    return {"type": "plain_text", "text": escaped, "emoji": False}


def _sentence(message: Message, data: dict[str, Any]) -> str:
    pod, id = data["pod"], data.get("version")
    version = f"Version {id} of {data.get('kind')} in pod {pod}, by {data.get('author')},"
    explain = f"See: learngate explain {pod} {id}"
    match message.type:
        case "version.awaiting_approval":
            until = f" It will be rejected at {data['deadline']} without one." if data["deadline"] else ""
            return f"{version} needs a reviewer's approval.{until} {explain}"
        case "version.deadline_near":
            approval = " It still needs a reviewer's approval." * data["awaits_approval"]
            return f"{version} will be rejected at {data['deadline']} if it has no verdict by then.{approval} {explain}"
        case "version.promoted":
            return f"{version} was promoted ({data['provenance']})."
        case "version.rejected":
            return f"{version} was rejected ({', '.join(data['reasons'])}). {explain}"
        case "version.rolled_back":
            why = f"because {_CAUSES[data['cause']]}" if data["cause"] in _CAUSES else f"by {data['by']}"
            return f"{version} was rolled back {why}. Version {data['to']} is active."
        case "policy.changed":
            frozen = " and frozen" * data["frozen"]
            return f"The policy of pod {pod} was changed by {data['by']}. It is on engine {data['engine']}{frozen}."
        case "key.changed":
            done = "revoked" if data["revoked"] else "added"
            return f"The {data['role']} key {data['name']} of pod {pod} was {done} by {data['by']}."
        case "pod.halted":
            return f"Pod {pod} is halted. {data['why']}"
