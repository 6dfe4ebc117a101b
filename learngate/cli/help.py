"""The help pages. Typer's own cut descriptions short and show Python's types and ranges."""

from collections.abc import Iterable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

SECTIONS = {
    "Start": ("demo", "up", "status", "down", "init", "seed"),
    "Change": ("propose", "evidence", "verify", "approve", "veto", "withdraw", "rollback", "append"),
    "Look": ("console", "active", "explain", "history", "wait", "log", "recall"),
    "Audit": ("audit", "report", "checkpoint", "export", "replay", "rebuild"),
    "Repair": ("erase", "restore", "accept-loss"),
    "Administer": ("setup", "policy", "keys", "tokens", "serve", "worker", "projector", "embedder"),
    "Check files": ("results", "screen", "schema"),
}


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        arguments: list[Any] = [each for each in self.get_params(ctx) if each.param_type_name == "argument"]
        options: list[Any] = [each for each in self.get_params(ctx) if each.param_type_name == "option"]
        needed = [_spelling(option) for option in options if option.required]
        formatter.write_usage(ctx.command_path, " ".join([*(each.metavar for each in arguments), *needed, "[OPTIONS]"]))
        self.format_help_text(ctx, formatter)
        _section(formatter, "Arguments", ((each.metavar.strip("[]"), each.help or "") for each in arguments))
        _section(formatter, "Options", ((_spelling(option), _meaning(option)) for option in options))
        formatter.write(f"\n{self.epilog}\n")


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write_usage(ctx.command_path, "COMMAND ...")
        self.format_help_text(ctx, formatter)
        about = {name: (command.help or "").partition("\n")[0] for name, command in self.commands.items()}
        width = max(map(len, about))
        for title, names in ({} if ctx.parent else SECTIONS).items():
            _section(formatter, title, [(name.ljust(width), about.pop(name)) for name in names if name in about])
        _section(formatter, "Commands", about.items())
        _section(formatter, "Options", ((_spelling(option), _meaning(option)) for option in self.get_params(ctx)))
        formatter.write(f"\n{self.epilog}\n")


def page(app: typer.Typer, arguments: list[str]) -> str | None:
    """The page, if the arguments are a command and `--help`. Typer's parser would load pydantic on the way to it."""
    if arguments[-1] not in ("-h", "--help"):
        return None
    command: Any = typer.main.get_command(app)
    context = command.context_class(command, info_name="learngate", **command.context_settings)
    for name in arguments[:-1]:
        if (command := getattr(command, "commands", {}).get(name)) is None:
            return None
        context = command.context_class(command, info_name=name, parent=context)
    return str(command.get_help(context))


def _section(formatter: Any, title: str, rows: Iterable[tuple[str, str]]) -> None:
    if listed := list(rows):
        with formatter.section(title):
            formatter.write_dl(listed)


def _spelling(option: Any) -> str:
    names = ", ".join(sorted(option.opts, key=len))
    return names if option.is_flag else f"{names} {option.metavar or option.name.upper()}"


def _meaning(option: Any) -> str:
    has_default = not option.is_flag and isinstance(option.default, str | int) and option.default
    return f"{option.help or ''}{f' Default: {option.default}.' if has_default else ''}"
