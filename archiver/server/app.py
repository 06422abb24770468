"""The web application: its routes, and what becomes of errors. It never writes to the archive."""

import mimetypes
from concurrent.futures import wait
from importlib.resources import files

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
from archiver.server.context import Shared, notice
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
        status, heading = error.status_code, error.detail
        text = "There is no such page." if status == 404 else "This server only reads."
    if request.url.path.startswith(_FOR_PROGRAMS):
        response: Response = JSONResponse({"message": text}, status)
    else:
        response = notice(request, status, heading, text)
    if status == 405:
        response.headers["Allow"] = "GET, HEAD"
    return response


def _static(request: Request) -> Response:
    # Not StaticFiles, which cannot read from a zipped package.
    for file in files("archiver.server").joinpath("static").iterdir():
        if file.name == request.path_params["name"]:
            return Response(file.read_bytes(), media_type=mimetypes.guess_type(file.name)[0])
    raise HTTPException(404)


def make_app(archive: Archive, configuration: Configuration) -> Starlette:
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
    app = Starlette(
        routes=[
            *(Route(path, handler) for path, handler in routes.items()),
            Route("/web/{rest:path}", page.replay_form, methods=["POST"]),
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
    app.state.owners = Owners()
    wait([totals.start(lookup.edition)], _HEAD_START)
    return app
