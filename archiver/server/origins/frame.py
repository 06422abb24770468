"""The page that a browser gets for `/web/<timestamp>/<url>`: the banner, and the frame under it."""

import base64
import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from archiver.archive.matching import Inexact, Match, Matcher, Wanted
from archiver.capture import HTML
from archiver.display import readable_url
from archiver.errors import ArchiverError, ColdError, UsageError
from archiver.server.context import page, rest_of, shared, url_asked_for, web_path, wildcard_for
from archiver.server.origins import policy, scripts
from archiver.server.origins.names import OWN, Site, Wildcard
from archiver.server.protocols import memento
from archiver.server.replay import page as plain_replay
from archiver.server.replay.address import NO_SCRIPTS, VARY
from archiver.server.replay.banner import Banner, banner_of, render_banner
from archiver.server.replay.headers import media_type_of
from archiver.server.replay.rewrite import ARCHIVED
from archiver.times import timestamp
from archiver.web.urls import origin_of, split_url

ROUTE = "pg_"  # the address is a router's. The path of the page that has the router follows

_ADDRESS = re.compile(rf"([0-9]{{4,20}})(?:{ROUTE}([\w-]+))?/(.*)", re.S | re.A)
# What the answer to a form says of itself: how it was matched, and its capture's millisecond.
_FORM = re.compile(r"(?P<match>exact|loose),(?P<time>-?[0-9]{1,16})?")


def replay(request: Request) -> Response:
    """A page in a browser's tab gets the frame. All else is replayed with no origin of its own."""
    wildcard = wildcard_for(request)
    address = _ADDRESS.fullmatch(rest_of(request, "/web/"))
    if wildcard and address and _is_tab(request, wildcard):
        url = url_asked_for(request, address[3])
        stamp = timestamp(memento.moment(address[1]))
        if framed := _framed(request, wildcard, url, stamp, _page_of(url, address[2])):
            return framed
    if address and address[2]:  # with no scripts there is no router, but there is its page
        document = _page_of(url_asked_for(request, address[3]), address[2])
        return RedirectResponse(web_path(address[1], document), 302, {"Vary": VARY})
    return plain_replay.replay(request)


def _is_tab(request: Request, wildcard: Wildcard) -> bool:
    if destination := request.headers.get("sec-fetch-dest"):
        return destination == "document"
    # Browsers leave that header out only over plain HTTP to another machine.
    return not wildcard.is_local and "upgrade-insecure-requests" in request.headers


def _page_of(url: str, encoded: str | None) -> str:
    """The URL of the document that shows `url`. Raises UsageError."""
    if not encoded:
        return url
    try:
        path = base64.urlsafe_b64decode(f"{encoded}===").decode("ascii")
    except ValueError:
        path = ""
    if not re.fullmatch("/[!-~]*", path):
        raise UsageError(f"The part of the address after {ROUTE} is damaged.")
    return origin_of(url) + path


def _match(request: Request, url: str, stamp: str) -> Match | None:
    return Matcher(shared(request).reader).match(Wanted(url, memento.moment(stamp), is_page=True))


def _framed(
    request: Request, wildcard: Wildcard, url: str, stamp: str, document: str
) -> Response | None:
    """None if the address has no page to show, or leads elsewhere."""
    if not url.startswith(ARCHIVED) or not (match := _match(request, document, stamp)):
        return None
    capture = match.capture
    if capture.location or match.moved_from(document):
        return None
    try:
        content = request.app.state.contents.get(capture, decoded=True)
    except ColdError:
        return None
    disposition = (content.head and content.head.get("content-disposition")) or ""
    if media_type_of(capture, content) not in HTML or disposition.lower().startswith("attachment"):
        return None
    site = Site(origin_of(url), stamp)
    load = start = wildcard.served(url, site)
    if document != url:
        load += f"{'&' if '?' in url else '?'}__archiver_page={quote(split_url(document)[3], '')}"
    response = page(
        request,
        "frame.html",
        capture.status if capture.status and capture.status >= 400 else 200,
        title=capture.title or readable_url(url),
        banner=_banner(url, stamp, match, drawn=document != url),
        sandbox=policy.SANDBOX,
        suffix=wildcard.suffix,
        start=start,
        load=load,
        plain=web_path(stamp + NO_SCRIPTS, document),
        probe=f"//{wildcard.host(site)}{OWN}here",
        script=Markup(scripts.of_frame_page()),
    )
    response.headers.update(
        {
            "Content-Security-Policy": policy.of_frame_page(wildcard),
            "Memento-Datetime": memento.http_date(capture.time),
            "Link": memento.link_header(request, capture),
            "Vary": VARY,
        }
    )
    return response


def _banner(url: str, stamp: str, match: Match | None, drawn: bool = False) -> Markup:
    """`drawn` says that the address was not captured, and the matched page's script shows it."""
    if match is None:
        shown = Banner(url, memento.moment(stamp), number=0, total=0)
    else:
        plain = web_path(stamp + NO_SCRIPTS, match.capture.url)
        shown = replace(banner_of(match), switch=("Turn scripts off", plain))
        if drawn:
            page = readable_url(match.capture.url)
            shown = replace(shown, inexact=f"This address was not captured. {page} draws it.")
    return Markup(render_banner(shown, in_flow=True))


def _banner_of_answer(request: Request, url: str, stamp: str, form: re.Match[str]) -> Markup:
    """For the answer to a form. It has no link to replay without scripts, which would be a GET."""
    capture = None
    if form["time"]:
        with suppress(ArchiverError):
            capture = Matcher(shared(request).reader).posted(url, int(form["time"]))
    if capture is None:
        return _banner(url, stamp, None)
    match = Match(capture, [capture], Inexact.NOISE if form["match"] == "loose" else None)
    return Markup(render_banner(replace(banner_of(match), answers_form=True), in_flow=True))


def _archived(request: Request, name: str) -> tuple[str, str]:
    """The archived URL and the time for a parameter that holds a served URL. Raises UsageError."""
    wildcard = wildcard_for(request)
    found = wildcard and wildcard.archived(request.query_params.get(name, ""))
    if not found:
        raise UsageError(f"`{name}` must be an address on an archived origin.")
    return url_asked_for(request, found[0]), found[1]


def banner(request: Request) -> Response:
    """The address and the banner for where the frame now is: `url`, in the document `page`."""
    (url, stamp), (document, _) = _archived(request, "url"), _archived(request, "page")
    form = _FORM.fullmatch(request.query_params.get("form", ""))
    if form and url == document:
        shown = _banner_of_answer(request, url, stamp, form)
        return JSONResponse({"address": web_path(stamp, url), "banner": shown})
    mode, match = "", None
    with suppress(ArchiverError):  # the frame says why there is no capture
        match = _match(request, url, stamp)
        # A server that knows nothing of a router's addresses answers them with an error.
        lacking = match is None or (match.capture.status or 0) >= 400
        routed = document != url and origin_of(document) == origin_of(url)
        if lacking and routed and (router := _match(request, document, stamp)):
            path = split_url(document)[3].encode()
            mode, match = ROUTE + base64.urlsafe_b64encode(path).decode().rstrip("="), router
    shown = _banner(url, stamp, match, drawn=bool(mode))
    return JSONResponse({"address": web_path(stamp + mode, url), "banner": shown})


def new_tab(request: Request) -> Response:
    """Redirects a tab that a frame has asked for to the address of the served `url`."""
    url, stamp = _archived(request, "url")
    return RedirectResponse(web_path(stamp, url), 302)
