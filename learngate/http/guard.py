"""What every request passes before it is routed: the token, the size limit, strict JSON and the log line."""

import time

from pymongo.errors import PyMongoError
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.typing import FilteringBoundLogger

from learngate.events import limits
from learngate.events.errors import Error, InvalidInput, Refused
from learngate.events.fields import parse_json
from learngate.events.store.connection import translate
from learngate.http import tokens
from learngate.http.callers import Callers
from learngate.http.failures import answer_to, failure

_BODY_HEADERS = (b"content-type", b"content-length", b"transfer-encoding")


class Guard:
    """Around the router and not on each route, so that a new route cannot be open by mistake."""

    def __init__(self, app: ASGIApp, callers: Callers, log: FilteringBoundLogger) -> None:
        self._app, self._callers, self._log = app, callers, log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.monotonic(), 0

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, await self._admit(Request(scope, receive)), sending)
        except ClientDisconnect:
            pass
        except Exception as error:
            if isinstance(error, Error | PyMongoError):
                answer = answer_to(error if isinstance(error, Error) else translate(error))
            else:
                self._log.error("unexpected", error=type(error).__name__)  # Its message may quote the request.
                answer = failure(500, "internal", "The server failed unexpectedly. Please report it.")
            if not status:
                await answer(scope, receive, sending)
        # The route's name and never the path, the query or a header: a caller may have put a token in any of them.
        grant, route = scope.get("state", {}).get("grant"), getattr(scope.get("route"), "name", None)
        who = {"pod": grant.pod, "key": grant.name} if grant else {}
        self._log.info("request", route=route, status=status, ms=round((time.monotonic() - began) * 1000), **who)

    async def _admit(self, request: Request) -> Receive:
        if request.scope["path"] == "/health":
            return request.receive
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        grant = tokens.find(self._callers.home, token.strip()) if scheme.lower() == "bearer" else None
        if grant is None:
            message = "Send `Authorization: Bearer TOKEN`, with a token that is not revoked. An operator makes one."
            raise Refused(message, "unauthorized")
        request.state.grant, request.state.client = grant, self._callers.client(grant)
        if request.method != "POST":
            return request.receive
        body = await _read(request)
        _check(body)
        # Whatever it was labelled: `curl -d` and `fetch` both default to another type.
        headers = [(name, value) for name, value in request.scope["headers"] if name not in _BODY_HEADERS]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        waiting: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return waiting.pop() if waiting else await request.receive()

        return replay


async def _read(request: Request) -> bytes:
    body = bytearray()
    _check_size(int(request.headers.get("content-length", 0)))
    async for chunk in request.stream():
        _check_size(len(body) + len(chunk))
        body += chunk
    return bytes(body)


def _check_size(size: int) -> None:
    if size > limits.SUBMISSION_BYTES:
        raise InvalidInput(f"The body is over the limit of {limits.SUBMISSION_BYTES // 2**20} MiB.", "too_large")


def _check(body: bytes) -> None:
    try:
        parse_json(body)
    except ValueError:
        raise InvalidInput("The body is not strict JSON: UTF-8, no NaN and no repeated key.", "malformed") from None
    if tokens.PATTERN.search(body.decode(errors="replace")):
        raise InvalidInput("The body holds a bearer token, which must not reach the log. Remove it.", "privacy")
