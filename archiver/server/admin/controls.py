"""Fills the places that the read-only pages leave for the controls."""

from contextlib import suppress
from functools import partial
from typing import Any

from markupsafe import Markup
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from archiver.errors import UsageError
from archiver.server.admin.access import is_at_replay_domain
from archiver.server.admin.context import Admin
from archiver.server.admin.export_form import fields_for_search
from archiver.server.context import templates


class Controls:
    """Gives each request the function that its template calls as `controls`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if not is_at_replay_domain(request):
            request.state.controls = partial(_render, request)
            if request.url.path == "/":  # which lists the collections, as the file has them now
                with suppress(UsageError):  # the controls' own pages name a fault in it
                    request.app.state.admin.configuration(request.app)
        await self._app(scope, receive, send)


def _render(request: Request, place: str, **values: Any) -> Markup:
    admin: Admin = request.app.state.admin
    session, query = admin.access.session_of(request), request.query_params
    html = (
        templates()
        .get_template("admin/controls.html")
        .render(
            place=place,
            path=request.url.path,
            query=query,
            csrf=session and session.csrf,
            export=fields_for_search(query),
            **values,
        )
    )
    return Markup(html.strip())
