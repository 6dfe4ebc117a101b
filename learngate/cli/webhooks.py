"""Commands that manage a pod's webhooks."""

import sys
from typing import Annotated, Any, Literal

import typer

from learngate.cli.app import As, Json, Pod, command, group
from learngate.cli.output import answer
from learngate.cli.sessions import open_session
from learngate.presentation.wording import count

commands = group("webhooks", "Tell a chat or a service what happens in a pod.", "webhooks list support")


@command("webhooks add support https://hooks.example.com/learngate", "add", commands)
def add_webhook(
    pod: Pod,
    url: Annotated[str, typer.Argument(metavar="URL", help="Where to post, or - to read that from standard input.")],
    format: Annotated[
        Literal["json", "slack"], typer.Option("--format", metavar="FORMAT", help="json or slack.")
    ] = "json",
    key: As = "operator",
    as_json: Json = False,
) -> None:
    """Add a webhook, which posts what happens in the pod from now on to a URL.

    It prints the secret that signs the messages. The secret is not shown again.
    """
    from learngate.client import webhooks

    if url == "-":
        url = sys.stdin.buffer.read(10_000).decode("utf-8-sig", "replace").strip()
    with open_session(pod, key) as session:
        made = webhooks.add(session, url, format)
    answer(as_json, made, f"Added webhook {made['id']}. Its secret is not shown again:\n{made['secret']}")


@command("webhooks list support", "list", commands)
def list_webhooks(pod: Pod, key: As = "operator", as_json: Json = False) -> None:
    """List each webhook's id and host, and whether it works."""
    from learngate.client import webhooks

    with open_session(pod, key) as session:
        found = webhooks.listed(session)
    none = f"Pod {pod} has no webhooks. `learngate webhooks add` makes one."
    answer(as_json, found, "\n".join(map(describe_webhook, found)) or none)


@command("webhooks remove support 5c0e1f7a9b3d2e48", "remove", commands)
def remove_webhook(
    pod: Pod,
    id: Annotated[str, typer.Argument(metavar="ID", help="The id that `webhooks list` shows.")],
    key: As = "operator",
    as_json: Json = False,
) -> None:
    """Stop a webhook, and drop the messages that wait for it."""
    from learngate.client import webhooks

    with open_session(pod, key) as session:
        webhooks.remove(session, id)
    answer(as_json, {"removed": id}, f"Removed webhook {id}.")


def describe_webhook(found: dict[str, Any]) -> str:
    """One line about a row of the query `webhooks.listed`."""
    where = f" to {found['host']} ({found['format']})" if found["host"] else ""
    failing = f" FAILING since {found['failing_since']}: {found['last_error']}." if found["last_error"] else ""
    return f"Webhook {found['id']}{where} has {count(found['behind'], 'message')} waiting.{failing}"
