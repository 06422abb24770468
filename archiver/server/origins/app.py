"""What the archived origins answer: captures, our scripts, and nothing of the dashboard."""

import re
from urllib.parse import unquote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from archiver.errors import ArchiverError, UsageError
from archiver.server.context import rest_of
from archiver.server.origins import captures, policy, scripts, stand_ins
from archiver.server.origins.asked import Asked
from archiver.server.origins.names import OWN, Wildcard, Wildcards, url_in_detour
from archiver.server.protocols.memento import moment
from archiver.web.request_key import MAX_BODY

_WORKER = re.compile(r"[?&]__archiver_worker=(classic|module),(-?[0-9]{1,16})?")
_PAGE = re.compile(r"[?&]__archiver_page=(%2F[^&]*)")


class Origins:
    """Takes the requests for names under a wildcard, and leaves the others to `app`."""

    def __init__(self, app: ASGIApp, wildcards: Wildcards) -> None:
        self._app = app
        self._wildcards = wildcards

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        host = Headers(scope=scope).get("host", "").lower()
        wildcard = self._wildcards.of_origin(host)
        if wildcard is None:
            await self._app(scope, receive, send)
            return
        try:
            response = await _answer(Request(scope, receive), wildcard, host)
        except ClientDisconnect:
            return
        for name, value in policy.of_origins(wildcard).items():
            response.headers.setdefault(name, value)
        await response(scope, receive, send)


async def _answer(request: Request, wildcard: Wildcard, host: str) -> Response:
    site = wildcard.site(host)
    path = rest_of(request, "")
    try:
        time = site and moment(site.stamp)
    except UsageError:
        time = None
    if site is None or time is None or not path.startswith("/"):
        return PlainTextResponse("No archived site has this name. Reload the whole page.\n", 421)
    if "service-worker" in request.headers:
        return PlainTextResponse("Service workers are not replayed.\n", 403)
    asked = Asked(request, wildcard, site, time, path)
    if request.method == "OPTIONS" and "access-control-request-method" in request.headers:
        return Response(status_code=204, headers=asked.preflight())
    if path.startswith(OWN) and not path.startswith(f"{OWN}pdf/"):
        return _own(asked)
    if asked.destination == "document":
        return _to_dashboard(asked, path.removeprefix(f"{OWN}pdf"))
    if path.startswith(OWN):
        asked.path, asked.pdf = path.removeprefix(f"{OWN}pdf"), True
    elif worker := _WORKER.search(path):
        asked.path, asked.worker = _WORKER.sub("", path), worker[1]
        asked.shift = int(worker[2]) if worker[2] else None
    elif page := _PAGE.search(path):
        asked.path = unquote(page[1])
    async for piece in request.stream():
        asked.body += piece
        if len(asked.body) > MAX_BODY:  # no more of it tells one request from another
            break
    return await run_in_threadpool(_capture, asked)


def _capture(asked: Asked) -> Response:
    try:
        return captures.answer(asked)
    except (ArchiverError, OSError) as error:
        return stand_ins.refusal(asked, error)


def _own(asked: Asked) -> Response:
    name = asked.path.removeprefix(OWN).partition("?")[0]
    if name in scripts.NAMES:
        shift = asked.request.query_params.get("shift", "")
        shift = shift if re.fullmatch("-?[0-9]{1,16}", shift) else "0"
        text = scripts.script(name, asked.wildcard, asked.site, int(shift))
        headers = {}
        if asked.path.endswith(f"?{scripts.version()}"):
            headers["Cache-Control"] = "private, max-age=31536000, immutable"
        return Response(text, headers=headers, media_type="text/javascript")
    if name == "here":  # the browser has found this name
        return Response(status_code=204, headers={"Cache-Control": "private, max-age=600"})
    if name.startswith("tab/"):
        return _to_dashboard(asked, asked.path.removeprefix(f"{OWN}tab"))
    if name.startswith("to/") and (url := url_in_detour(asked.path)):
        target = asked.wildcard.served(url, asked.site)
        return RedirectResponse(target, 307, asked.cors())
    return PlainTextResponse("There is no such page.\n", 404)


def _to_dashboard(asked: Asked, path: str) -> Response:
    """A page is kept inside only by the frame around it, so a tab of its own gets that frame."""
    address = f"//{asked.wildcard.dashboards[0]}/web/{asked.site.stamp}/{asked.site.origin}{path}"
    return Response(status_code=302, headers={"Location": address, "Vary": "sec-fetch-dest"})
