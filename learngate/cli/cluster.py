"""The command that prepares someone's own MongoDB."""

from pathlib import Path
from typing import Annotated

import typer

from learngate.cli.app import Json, command
from learngate.cli.output import answer
from learngate.events.errors import InvalidInput, suggest

Users = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Make a user for each role, and put its address in ROLE.env there."),
]
Renew = Annotated[list[str] | None, typer.Option(metavar="ROLE", help="With --users: give that user a new password.")]


@command("setup --users /etc/learngate")
def setup(
    users: Users = None,
    renew: Renew = None,
    no_roles: Annotated[bool, typer.Option("--no-roles", help="Leave roles to a provider that manages them.")] = False,
    as_json: Json = False,
) -> None:
    """Prepare your own MongoDB: make or mend its collections, indexes and roles.

    Set LEARNGATE_URI to your cluster's address. Its user needs the role readWrite, and also userAdmin to make the
    roles. The command changes no data, and is safe to repeat even while the daemons run.
    """
    from learngate.admin.cluster import DATABASE_ROLES, prepare
    from learngate.local.home import Home

    home = Home.find()
    if (renew and not users) or (users and no_roles):
        raise InvalidInput("--renew needs --users, and --users does not go with --no-roles.", "usage")
    if unknown := sorted(set(renew or ()) - set(DATABASE_ROLES)):
        raise InvalidInput(f'--renew "{unknown[0]}" is not a role. {suggest(unknown[0], DATABASE_ROLES)}', "usage")
    if users and not home.remote:
        raise InvalidInput("The local database has its users. --users is for your own: set LEARNGATE_URI.", "usage")
    done = prepare(home, not no_roles, users, renew or ())
    lines = [f"The database {done['database']} at {done.pop('address')} has its collections, validators and indexes."]
    lines += [f"Sharded: {', '.join(done['sharded'])}."] if done["sharded"] else []
    lines += [f"Roles: {', '.join(done['roles'])}."] if done["roles_made"] else []
    for role, made in done["users"].items():
        where = made["file"] or f"its file is elsewhere; --renew {role} writes one, with a new password"
        lines.append(f"  {made['user']:<20} {made['state']:<8} {where}")
    answer(as_json, done, "\n".join([*lines, *done["warnings"]]))
