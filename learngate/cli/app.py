"""The command tree, and the arguments that commands share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

import learngate
from learngate.cli.help import Command, Group

if TYPE_CHECKING:
    from learngate.client.client import Client

F = TypeVar("F", bound=Callable[..., object])

app = typer.Typer(
    cls=Group,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    help="A promotion gate and tamper-evident ledger for AI agents that tune themselves.",
    epilog="Exit status: 0 done; 1 the answer is no; 2 bad usage or input; 3 no answer yet.\n"
    "Every command takes --help and --json.\n\nExample:\n  learngate demo",
)

Pod = Annotated[str, typer.Argument(metavar="POD", help="One team or deployment.")]
Kind = Annotated[str, typer.Argument(metavar="KIND", help="What is learned, such as prompt, detector or routing.")]
VersionId = Annotated[str, typer.Argument(metavar="VERSION", help="A version's id, or a unique prefix of it.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
As = Annotated[str, typer.Option("--as", metavar="KEY", help="The signing key's name or path.")]
ReadAs = Annotated[str | None, typer.Option("--as", metavar="KEY", help="Read with this key's rights only.")]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", min=0, help="How long to wait for an answer.")]


def command(example: str, name: str | None = None, group: typer.Typer = app) -> Callable[[F], F]:
    return group.command(name, cls=Command, epilog=f"Example:\n  learngate {example}")


def group(name: str, about: str, example: str) -> typer.Typer:
    commands = typer.Typer(cls=Group, help=about, rich_markup_mode=None, epilog=f"Example:\n  learngate {example}")
    app.add_typer(commands, name=name)
    return commands


def connect(pod: str, key: str | None, timeout: float | None = None) -> "Client":
    return learngate.connect(pod, key, timeout=timeout)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"learngate {learngate.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass
