"""The web application: its routes, and what becomes of errors. Only `admin/` changes anything."""

from concurrent.futures import wait
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from archiver.archive.core import Archive
from archiver.archive.lookup import Lookup
from archiver.archive.reader import ArchiveReader
from archiver.config.load import Configuration
from archiver.errors import (
    ArchiverError,
    ColdError,
    HiddenError,
    MissingError,
    UsageError,
    sentence,
)
from archiver.server.background import Refreshed
from archiver.server.context import Shared, notice, static_file
from archiver.server.dashboard import crawls, overview, search, sites, timeline
from archiver.server.dashboard.activity import read_activity
from archiver.server.dashboard.figures import count_totals
from archiver.server.dashboard.live_search import LiveSearch
from archiver.server.guard import Guard
from archiver.server.origins import frame
from archiver.server.origins.app import Origins
from archiver.server.origins.embeds import Owners
from archiver.server.origins.names import Wildcards
from archiver.server.protocols import cdx, objects
from archiver.server.replay import page, refusals
from archiver.server.replay.content import Contents

if TYPE_CHECKING:
    from archiver.server.admin.context import Admin

_HEAD_START = 3  # seconds for the figures, so that the first visitor finds them ready
_FOR_PROGRAMS = ("/cdx", "/timemap/", "/objects/", "/frame/banner")
_ERRORS = {
    UsageError: (400, "That cannot be looked up"),
    MissingError: (404, "Not in the archive"),
    ColdError: (503, "In cold storage"),
}


def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, HiddenError):
        return refusals.hidden(request)
    known = (answer for kind, answer in _ERRORS.items() if isinstance(error, kind))
    status, heading = next(known, (500, "The archive could not be read"))
    text = sentence(error)
    if isinstance(error, HTTPException):
        status, heading = error.status_code, error.detail.capitalize()
        text = "There is no such page." if status == 404 else "This server only reads."
        if status == 405 and request.app.state.admin:
            text = "This address cannot be opened in that way. Go back, and use the page's form."
    if request.url.path.startswith(_FOR_PROGRAMS):
        response: Response = JSONResponse({"message": text}, status)
    else:
        response = notice(request, status, heading, text)
    if status == 405:
        is_form = request.url.path.startswith("/admin/") and request.method in ("GET", "HEAD")
        response.headers["Allow"] = "POST" if is_form else "GET, HEAD"
    return response


def _static(request: Request) -> Response:
    return static_file("archiver.server", request.path_params["name"])


def make_app(
    archive: Archive, configuration: Configuration, admin: "Admin | None" = None
) -> Starlette:
    """The application. It starts to index the catalog and to count the overview's figures."""
    settings = configuration.settings
    routes = {
        "/web/{rest:path}": frame.replay,
        "/frame/banner": frame.banner,
        "/frame/open": frame.new_tab,
        "/cdx": cdx.cdx,
        "/timegate/{rest:path}": page.timegate,
        "/timemap/{rest:path}": cdx.timemap,
        "/objects/{key:path}": objects.stored_record,
        "/": overview.overview,
        "/live": crawls.live,
        "/crawls": crawls.crawls,
        "/crawl": crawls.crawl,
        "/search": search.search,
        "/sites": sites.sites,
        "/url": timeline.timeline,
        "/diff": timeline.diff,
        "/static/{name}": _static,
    }
    names = (settings.serve_host, *settings.serve_names)
    wildcards = Wildcards(settings.replay_domain, settings.serve_names)
    middleware = [Middleware(Guard, names=(*names, *wildcards.domains))]
    has_origins = (configuration.shared | configuration.given).get("replay_scripts", True)
    if has_origins:
        middleware.insert(0, Middleware(Origins, wildcards=wildcards))
    controls = []
    if admin:  # a server that only reads does not even load the code that writes
        from archiver.server.admin.controls import Controls
        from archiver.server.admin.routes import routes as admin_routes

        controls = admin_routes()
        middleware.append(Middleware(Controls))
    app = Starlette(
        routes=[
            *(Route(path, handler) for path, handler in routes.items()),
            Route("/web/{rest:path}", page.replay_form, methods=["POST"]),
            *controls,
        ],
        middleware=middleware,
        exception_handlers=dict.fromkeys((ArchiverError, HTTPException, OSError), _failed),
    )
    lookup = Lookup(archive, settings)
    lookup.refresh()
    reader = ArchiveReader(archive, lookup=lookup, collections=settings.serve_collections)
    # Objects change their storage class without a commit, so totals also grow old.
    totals = Refreshed(lambda: count_totals(lookup, settings), life=300)
    activity = Refreshed(lambda: read_activity(archive, configuration, reader.published), life=1)
    text_search = LiveSearch(archive, settings)
    app.state.shared = Shared(
        archive, configuration, settings, reader, lookup, totals, activity, text_search
    )
    app.state.contents = Contents(reader)
    app.state.wildcards = wildcards if has_origins else None
    app.state.admin = admin
    app.state.owners = Owners()
    wait([totals.start(lookup.edition)], _HEAD_START)
    return app
