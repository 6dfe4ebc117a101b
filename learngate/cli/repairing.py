"""Commands for when something has gone wrong: a leak, or a lost database."""

from pathlib import Path
from typing import Annotated

import typer

from learngate.cli.app import As, Json, Pod, Timeout, command, connect
from learngate.cli.auditing import CheckpointFile, Root, describe, public_key, read_checkpoint
from learngate.cli.output import answer, progress
from learngate.cli.writing import read_content
from learngate.presentation.wording import count

_SHOWN = 20


@command('erase support 3fa2 --reason "It names a customer"')
def erase(
    pod: Pod,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")],
    version: Annotated[
        str | None, typer.Argument(metavar="VERSION", help="A version's id, or a unique prefix of it.")
    ] = None,
    note: Annotated[
        str | None, typer.Option(metavar="ID", help="Erase only this note, or with the word summary only that.")
    ] = None,
    seq: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=2**53, help="The number of the commit that has the note.")
    ] = None,
    replace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The content that replaces an erased baseline.")
    ] = None,
    key: As = "operator",
    timeout: Timeout = None,
    as_json: Json = False,
) -> None:
    """Erase a version's text, or one note, for good.

    The event stays, and the audit still passes. Roll an active version back first. For a run's trace, which belongs
    to no version, give --seq and --note.
    """
    with connect(pod, key, timeout) as client:
        replacement = read_content(client, client.version(version).kind, replace) if replace and version else None
        erasure = client.erase(version, reason=reason, note=note, seq=seq, replacement=replacement)
        story = client.version(version).to_dict() if version else {}
    lines = [f"Erased, at seq {erasure.receipt.seq}. Exports and backups made before now still hold the text."]
    if repeats := list(erasure.repeats.items()):
        lines += [f"Some of it is still in {count(len(repeats), 'version')}:"]
        lines += [f"  {id}  {how}" for id, how in repeats[:_SHOWN]]
        lines += ["  --json lists the rest."] if repeats[_SHOWN:] else []
    listed = [{"id": id, "holds": how} for id, how in repeats]
    answer(as_json, story | {"receipt": erasure.receipt._asdict(), "repeats": listed}, "\n".join(lines))


@command("restore support.jsonl --checkpoint support.checkpoint.json")
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An export. - is standard input.")],
    checkpoint: CheckpointFile = None,
    root: Root = None,
    key: As = "operator",
    as_json: Json = False,
) -> None:
    """Audit an export, and make it a pod of this database.

    If the database has the first part of the same log, it adds the rest. An export holds no private key, so the pod
    takes writes again only if this home has an operator's key, with which to register this database's worker.
    """
    from learngate.admin import recovery
    from learngate.files.exports import read_export
    from learngate.local.home import Home

    home = Home.find()
    expected, founder = read_checkpoint(checkpoint) if checkpoint else None, public_key(root, None) if root else None
    with progress("Auditing", None) as done:
        restored = recovery.restore(home, read_export(file), expected, founder, key, done)
    report, pod = restored.report, restored.report.pod
    result = f"Restored {count(restored.added, 'commit')} of pod {pod}." if report.ok else "Nothing was restored."
    if restored.worker:
        result += (
            f" It can be read, but takes no writes until an operator registers this database's worker. Copy the pod's "
            f"keys to {home.path / 'keys' / pod} and run this again, or:\n"
            f"  learngate keys add {pod} worker-{restored.worker[:8]} --role worker --public {restored.worker}"
        )
    outcome = report.to_dict() | {"restored": restored.added, "writable": report.ok and not restored.worker}
    answer(as_json, outcome, f"{describe(report)}\n{result}", yes=report.ok)


@command("accept-loss support", "accept-loss")
def accept_loss(pod: Pod, as_json: Json = False) -> None:
    """Let a pod whose log was cut short go on from the last commit that is left.

    Whatever was committed later is given up, and older checkpoints will fail the audit for good. Run it in the home
    of each worker, then `forget` in every other home that has a client.
    """
    from learngate.admin import recovery
    from learngate.local.home import Home

    head = recovery.accept_loss(Home.find(), pod)
    elsewhere = f"run `learngate forget {pod}` in each other home that has a client"
    followers = f"In each follower's home, move followed/{pod} away."
    text = f"Pod {pod} goes on from seq {head}. Take a new checkpoint, and {elsewhere}. {followers}"
    answer(as_json, {"pod": pod, "seq": head}, text)


@command("forget support")
def forget(
    pod: Pod,
    root: Annotated[str | None, typer.Option(metavar="KEY", help="The new root key, if the pod was made anew.")] = None,
    as_json: Json = False,
) -> None:
    """Clear what this home remembers of a pod, after `accept-loss`.

    Clients refuse a pod whose log has been cut or rewritten. This makes them trust the pod as it is now, so run it
    only after a loss that you have accepted. It clears the last commit and the last good versions that the home
    remembers, and keeps the root key. Running clients follow within seconds. It needs no database.
    """
    from learngate.admin import recovery
    from learngate.local.home import Home

    home, founder = Home.find(), public_key(root, pod) if root else None
    recovery.forget(home, pod, founder)
    text = f"The clients of {home.path} now take pod {pod} as they find it."
    answer(as_json, {"pod": pod, "home": str(home.path), "root": founder}, text)
