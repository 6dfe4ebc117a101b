"""The console's access control."""

import secrets
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_COOKIE = "learngate"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_NO_LINK = "Open the newest link that `learngate console` printed. Each link works once."


class Auth:
    """Admits only a browser that has opened a one-time link, and only from the console's own pages.

    `renewed` is called with the next link whenever one is used.
    """

    def __init__(self, port: int, renewed: Callable[[str], None] = lambda _: None) -> None:
        self._host, self._renewed = f"127.0.0.1:{port}", renewed
        self._token, self._session = secrets.token_hex(20), secrets.token_hex(20)
        # Browsers send a host's cookies to all its ports. Under a path that nobody can guess, another server on this
        # machine, such as an agent's, never receives ours.
        self.base = f"/{secrets.token_hex(8)}"

    @property
    def link(self) -> str:
        return f"http://{self._host}{self.base}/?token={self._token}"

    def protect(self, app: ASGIApp) -> ASGIApp:
        async def protected(scope: Scope, receive: Receive, send: Send) -> None:
            request, added = HTTPConnection(scope), dict(_HEADERS)
            entering = scope["method"] == "GET" and _same(request.query_params.get("token"), self._token)
            refusal = self._refusal(request, entering)
            if entering and not refusal:
                self._token = secrets.token_hex(20)
                self._renewed(self.link)
                added["Set-Cookie"] = f"{_COOKIE}={self._session}; Path={self.base}; HttpOnly; SameSite=Strict"

            async def with_headers(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(added)
                await send(message)

            answer = app
            if refusal:
                answer = PlainTextResponse(f"{refusal}\n", 403)
            elif _is_foreign(request):
                # Firefox reloads a page as a request from wherever it first came, which we would then refuse.
                answer = HTMLResponse(forwarding(f"{self.base}/"))
            await answer(scope, receive, with_headers)

        return protected

    def _refusal(self, request: HTTPConnection, entering: bool) -> str | None:
        headers, own = request.headers, f"http://{self._host}"
        if headers.get("host") != self._host:
            return f"The console answers only at {own}."
        # The link itself may be clicked anywhere. All else must come from our own pages, or from the address bar.
        foreign = _is_foreign(request) and not entering
        if foreign or headers.get("origin", own if request.scope["method"] == "GET" else None) != own:
            return "The console takes no request from another site."
        return None if entering or _same(request.cookies.get(_COOKIE), self._session) else _NO_LINK


def forwarding(address: str) -> str:
    """A page that goes on to the address at once. Unlike after a redirect, that request comes from the page."""
    return f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">'


def _is_foreign(request: HTTPConnection) -> bool:
    return request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(errors="replace"), secret.encode())
