"""What every request handler needs: the archive, and the ways to answer with a page."""

import mimetypes
import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from importlib.resources import files
from typing import Any
from urllib.parse import quote_from_bytes, urlencode

import jinja2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from archiver.archive.core import Archive
from archiver.archive.lookup import Lookup
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.config.load import Configuration
from archiver.config.settings import Settings
from archiver.display import human_size, human_time, plural, printable
from archiver.errors import UsageError
from archiver.server.background import Refreshed
from archiver.server.dashboard import labels
from archiver.server.dashboard.activity import Activity
from archiver.server.dashboard.figures import Totals
from archiver.server.dashboard.listings import CurrentListings
from archiver.server.dashboard.live_search import LiveSearch
from archiver.server.origins.names import Wildcard, Wildcards
from archiver.server.replay.rewrite import ARCHIVED
from archiver.store.prices import dollars
from archiver.times import from_iso, timestamp
from archiver.web.seeds import parse_seed
from archiver.web.urls import normalize, redact

_VISIBLE = bytes(range(0x21, 0x7F))


@dataclass
class Shared:
    archive: Archive
    configuration: Configuration  # with --admin, its collections follow the file
    settings: Settings
    reader: ArchiveReader
    lookup: Lookup  # the reader's, for the state of the index
    totals: Refreshed[Totals]
    activity: Refreshed[Activity]
    text_search: LiveSearch

    @cached_property
    def listings(self) -> CurrentListings:
        """Call it for the lists that hold under today's blocks."""
        return CurrentListings(self.reader, self.lookup)


def shared(request: Request) -> Shared:
    """What all requests of this server share."""
    found: Shared = request.app.state.shared
    return found


def origin(request: Request) -> str:
    """The scheme, host and port at which the client reached this server."""
    return f"{request.url.scheme}://{request.url.netloc}"


def wildcard_for(request: Request) -> Wildcard | None:
    """Where the browser that sent a request to the dashboard finds the origins, if it can."""
    wildcards: Wildcards | None = request.app.state.wildcards
    return wildcards.of_dashboard(request.headers.get("host", "")) if wildcards else None


def url_named(text: str) -> str:
    """A URL as a person or a client wrote it. Raises UsageError."""
    url = normalize(text)
    if url and url.startswith(ARCHIVED):
        return redact(url)
    if not text.strip():
        raise UsageError("A URL is needed.")
    return parse_seed(text)


def url_asked_for(request: Request, text: str) -> str:
    """As `url_named`, but an imported URL of another scheme, such as `urn:`, stands as it is."""
    if text.lower().startswith(ARCHIVED):
        return url_named(text)
    return shared(request).reader.url_meant(text, url_named)


def rest_of(request: Request, prefix: str) -> str:
    """What follows a route's prefix, with its query, and with its escapes as they were sent."""
    rest, query = request.scope["raw_path"][len(prefix) :], request.scope["query_string"]
    return quote_from_bytes(rest + b"?" + query if query else rest, _VISIBLE)


def page_number(request: Request) -> int:
    """The `page` parameter, or 1. Raises UsageError."""
    text = request.query_params.get("page") or "1"
    if not re.fullmatch("[1-9][0-9]{0,5}", text):
        raise UsageError("The page must be a number from 1 to 999999.")
    return int(text)


def replay_path(capture: Capture, mode: str = "") -> str:
    """The path at which this capture is replayed."""
    return web_path(timestamp(capture.time) + mode, capture.url)


def web_path(stamp: str, url: str) -> str:
    """The path at which a URL is replayed. `stamp` is a time, with any modifier."""
    url = quote_from_bytes(url.encode("utf-8", "replace"), _VISIBLE.translate(None, b'<>"'))
    return f"/web/{stamp}/{url}"


def link(path: str, **query: Any) -> str:
    """A path with a query, from which the values that are None are left out."""
    return f"{path}?{urlencode({k: v for k, v in query.items() if v is not None})}"


def _when(time: datetime | str, seconds: bool = False) -> str:
    time = from_iso(time) if isinstance(time, str) else time
    clock = f"{time:%H:%M:%S}" if seconds else f"{time:%H:%M}"
    return f"{time.day} {time:%b %Y}, {clock}"


def _shown(value: Any) -> Any:
    """A title must not be able to reverse the text around it."""
    return printable(value) if type(value) is str else value


def _no_controls(place: str, **values: Any) -> str:
    """Where a template calls `controls`, `serve --admin` adds its own. Otherwise nothing is."""
    return ""


@cache
def templates() -> jinja2.Environment:
    """The pages' templates, which escape every value that they are given."""
    admin = jinja2.PrefixLoader({"admin": jinja2.PackageLoader("archiver.server.admin")})
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("archiver.server"), admin]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"link": link, "replay_path": replay_path}
    environment.filters |= {"size": human_size, "duration": human_time, "plural": plural}
    environment.filters |= {"when": _when, "dollars": dollars, "count": "{:,.0f}".format}
    environment.filters |= labels.FILTERS
    return environment


def page(request: Request, name: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    """An answer with one of the templates."""
    location = shared(request).archive.store.location
    controls = getattr(request.state, "controls", _no_controls)
    html = templates().get_template(name).render(location=location, controls=controls, **values)
    # A live site that opened the tab must not exchange messages with an archived page in it. All
    # our pages say so, because a browser starts a new process wherever this header changes.
    return HTMLResponse(html, status, {"Cross-Origin-Opener-Policy": "same-origin"})


def static_file(package: str, name: str) -> Response:
    """A file in a package's `static`. Not StaticFiles, which cannot read from a zipped package."""
    for file in files(package).joinpath("static").iterdir():
        if file.name == name:
            return Response(file.read_bytes(), media_type=mimetypes.guess_type(name)[0])
    raise HTTPException(404)


def notice(request: Request, status: int, heading: str, text: str, **more: Any) -> HTMLResponse:
    """An answer that has only a heading and a sentence."""
    return page(request, "notice.html", status, heading=heading, text=text, **more)
