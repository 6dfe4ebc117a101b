"""The command that runs the MCP server."""

from learngate.cli.app import As, Json, Pod, Timeout, command, connect
from learngate.cli.output import warn
from learngate.events.errors import InvalidInput


@command("mcp support --as agent")
def mcp(pod: Pod, key: As = "agent", timeout: Timeout = None, as_json: Json = False) -> None:
    """Run an MCP server through which a model can propose changes.

    Its tools read the active version, propose changes and show their verdicts, all with an agent's key. An MCP host
    starts it and talks to it on standard input and output. It ends when its input does.
    --json affects only an error that keeps it from starting.
    """
    try:
        from learngate.mcp.server import serve
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "mcp":
            raise
        message = "The MCP server needs version 2 of the MCP SDK. In learngate's clone, run `pip install '.[mcp]'`."
        raise InvalidInput(message, "missing_extra") from None
    with connect(pod, key, timeout) as client:
        serve(client, warn)
