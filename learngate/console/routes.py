"""The console's routes."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from learngate.client.drafting import format_of
from learngate.client.reader import Reader, session_of
from learngate.console import as_of, learning, log_page, overview, pages, tree
from learngate.console.actions import ACTIONS, Actions
from learngate.events import limits
from learngate.events.errors import Error, InvalidInput, NotFound, Unavailable
from learngate.projections import queries
from learngate.projections.queries import browsing, commits

Fields = Mapping[str, str]

_VERSIONS_A_PAGE, _VERSIONS_A_KIND, _COMMITS_A_PAGE = 100, 20, 50
_FORM_BYTES = 16 * limits.NOTE_CHARACTERS
_UNEXPECTED = Error("The console failed unexpectedly. Please report it, with the line that it logged.", "internal")


class Pages:
    """Answers the console's requests. Each method takes the fields of its query or form, then those of its path."""

    def __init__(self, actions: Actions, base: str) -> None:
        self._actions, self._pods, self._base = actions, actions.pods, base
        self._templates = pages.templates(self._link, url=self._url, ACTIONS=ACTIONS, key_name=actions.key_name)
        self._audits: dict[str, log_page.DatedAudit] = {}

    def application(self) -> Starlette:
        version = "/pods/{pod}/versions/{id}"
        routes = [
            self._route("/", self.overview),
            self._route("/revision", lambda _: PlainTextResponse(overview.revision(self._pods))),
            self._route("/pods/{pod}/learning", self.learning),
            self._route("/pods/{pod}/lineage", self.lineage),
            self._route("/pods/{pod}/log", self.log),
            self._route("/pods/{pod}/audit", self.audit, "POST"),
            self._route(version, self.version),
            self._route(version + "/{action}", self.confirm),
            self._route(version + "/{action}", self.act, "POST"),
            Mount("/static", StaticFiles(packages=[("learngate.console", "static")])),
        ]
        handlers = {
            404: lambda *_: self._failure(NotFound("There is no such page."), {}),
            # Starlette raises the exception again afterwards, and `run_app` logs it.
            500: lambda *_: self._page("failure", None, 500, error=_UNEXPECTED, code=500, back=None),
        }
        return Starlette(routes=[Mount(self._base, routes=routes)], exception_handlers=handlers)

    def overview(self, fields: Fields) -> Response:
        search, page = fields.get("search", ""), _number(fields, "page") or 0
        revision = overview.revision(self._pods)  # First, so that a change during the reading is not missed.
        shown = overview.overview(self._pods, search, page)
        return self._page("overview", revision=revision, search=search, page=page, **shown)

    def learning(self, fields: Fields, pod: str) -> Response:
        session, kind = session_of(reader := self._actions.reader(pod)), fields.get("kind")
        if kind:
            format_of(session.rules().policy, kind)
        revision, before = overview.revision(self._pods), _number(fields, "before")
        curves = [
            learning.learning_curve(session, each, before)
            for each in ([kind] if kind else session.read(browsing.kinds))
        ]
        return self._page("learning", reader, revision=revision, curves=curves, kind=kind, paged=bool(before))

    def lineage(self, fields: Fields, pod: str) -> Response:
        session, kind = session_of(reader := self._actions.reader(pod)), fields.get("kind")
        if kind:
            format_of(session.rules().policy, kind)
        revision = overview.revision(self._pods)
        then = as_of.place(session, fields.get("at", ""), _number(fields, "shown"))
        at, before = then.seq if then else None, _number(fields, "before")
        kinds, most = session.read(browsing.kinds), _VERSIONS_A_PAGE if kind else _VERSIONS_A_KIND
        trees = [
            (tree.tree(session, each, at, before, most), as_of.active(session, each, at))
            for each in ([kind] if kind else kinds)
        ]
        choices = {"kind": kind, "kinds": kinds, "then": then, "paged": "before" in fields}
        curves = [learning.learning_curve(session, each.kind) for each, _ in trees if not (then or before)]
        return self._page("lineage", reader, revision=revision, trees=trees, curves=curves, **choices)

    def version(self, fields: Fields, pod: str, id: str) -> Response:
        reader, revision = self._actions.reader(pod), overview.revision(self._pods)
        version, done = reader.version(id), fields.get("done")
        story, offered = pages.story_of(session_of(reader), version), self._actions.offered(reader, version)
        return self._page("version", reader, revision=revision, story=story, offered=offered, done=done)

    def confirm(self, fields: Fields, pod: str, id: str, action: str, problem: str | None = None) -> Response:
        reader = self._actions.reader(pod)
        self._actions.check(reader, version := reader.version(id), action)
        story, reason, most = (
            pages.story_of(session_of(reader), version),
            fields.get("reason", ""),
            limits.NOTE_CHARACTERS,
        )
        form = {"action": action, "reason": reason, "most": most, "problem": problem}
        return self._page("confirm", reader, 400 if problem else 200, story=story, **form)

    def act(self, fields: Fields, pod: str, id: str, action: str) -> Response:
        try:
            self._actions.act(self._actions.reader(pod), id, action, fields.get("reason", "").replace("\r\n", "\n"))
        except (InvalidInput, Unavailable) as error:  # The form comes back, with what the person wrote.
            return self.confirm(fields, pod, id, action, error.message)
        return RedirectResponse(self._url("pods", pod, "versions", id, done=action), 303)

    def log(self, fields: Fields, pod: str) -> Response:
        session = session_of(reader := self._actions.reader(pod))
        chosen = {name: fields.get(name, "").strip() for name in ("type", "by", "version")}
        among, keys = log_page.wanted(session, chosen), [*(key["name"] for key in reader.keys()), log_page.CLOCK]
        rows = list(log_page.rows(session, among, _number(fields, "before"), _COMMITS_A_PAGE + 1))
        paging = {"older": rows.pop()["seq"] + 1 if rows[_COMMITS_A_PAGE:] else None, "paged": "before" in fields}
        choices = {"types": log_page.TYPES, "keys": keys, "chosen": chosen, "among": among}
        audited = {"audit": self._audits.get(pod), "head": session.read(commits.length)}
        return self._page("log", reader, rows=rows, **audited, **choices, **paging)

    def audit(self, _: Fields, pod: str) -> Response:
        self._audits[pod] = log_page.audit(self._actions.reader(pod))
        return RedirectResponse(self._url("pods", pod, "log"), 303)

    def _route(self, path: str, page: Callable[..., Response], method: str = "GET") -> Route:
        def answer(fields: Fields, path_fields: dict[str, Any]) -> Response:
            try:
                return page(fields, **path_fields)
            except Error as error:
                return self._failure(error, path_fields)

        async def endpoint(request: Request) -> Response:
            body = b""
            async for chunk in request.stream():
                if len(body := body + chunk) > _FORM_BYTES:
                    return self._failure(InvalidInput("That reason is too long. Go back and shorten it."), {})
            fields = dict(parse_qsl(body.decode(errors="replace"))) if method == "POST" else request.query_params
            return await run_in_threadpool(answer, fields, request.path_params)

        return Route(path, endpoint, methods=[method])

    def _page(self, name: str, reader: Reader | None = None, status: int = 200, /, **values: Any) -> Response:
        layout: dict[str, object] = {"pod": None, "key": None, "halted": None, "revision": None, "tab": name}
        if reader:
            halted = session_of(reader).read(queries.halted)
            layout |= {"pod": reader.pod, "key": self._actions.key(reader), "halted": halted}
        return HTMLResponse(self._templates.get_template(f"{name}.html").render(layout | values), status)

    def _failure(self, error: Error, path_fields: dict[str, Any]) -> Response:
        statuses = ((NotFound, 404), (InvalidInput, 400), (Unavailable, 503), (Error, 409))
        status = 403 if error.code == "read_only" else next(code for kind, code in statuses if isinstance(error, kind))
        back = self._link(path_fields["pod"], path_fields["id"]) if "action" in path_fields and status != 404 else None
        return self._page("failure", None, status, error=error, code=status, back=back)

    def _link(self, pod: str, id: str) -> str:
        return self._url("pods", pod, "versions", id)

    def _url(self, *parts: str, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value})
        return f"{self._base}/{'/'.join(parts)}{'?' if given else ''}{given}"


def _number(fields: Fields, name: str) -> int | None:
    text = fields.get(name, "")
    if text and not (text.isascii() and text.isdecimal() and len(text) < 16):
        raise InvalidInput(f'"{name}" in the address must be a whole number.')
    return int(text) if text else None
