"""`/web/<timestamp>/<url>`: a capture, as a browser can show it or exactly as it was sent."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response

from archiver.archive.choice import SelfRedirects
from archiver.archive.matching import Match, Matcher, RedirectLoopError, Wanted
from archiver.archive.payloads import ColdCaptureError
from archiver.capture import HTML, Capture
from archiver.exchange import Body
from archiver.server.context import (
    link,
    replay_path,
    rest_of,
    shared,
    url_asked_for,
    url_named,
    wildcard_for,
)
from archiver.server.guard import replay_policy
from archiver.server.protocols import memento
from archiver.server.ranges import send_body
from archiver.server.replay import documents, refusals
from archiver.server.replay.address import (
    NO_SCRIPTS,
    RAW,
    VARY,
    Address,
    address_of,
    is_browser,
    is_for_frame,
    is_for_page,
    owner_of,
)
from archiver.server.replay.content import Content, Contents
from archiver.server.replay.headers import (
    clean,
    content_type_of,
    media_type_of,
    original_headers,
    redirect_of,
    status_of,
)
from archiver.server.replay.rewrite import FRAMED, Rewriter
from archiver.times import timestamp
from archiver.web.limits import MAX_DECODED_SIZE
from archiver.web.request_key import MAX_BODY

_FONTS = (b"wOFF", b"wOF2", b"OTTO", b"\0\1\0\0")


def replay(request: Request, body: bytes = b"") -> Response:
    """The capture nearest to the time in the address, or a redirect that leads to it."""
    address = address_of(request)
    url = address.url
    if address.period is not None:
        return RedirectResponse(link("/url", url=url, period=address.period or None), 302)
    if address.at is None:
        return _newest(request, address)
    if address.is_date:
        return RedirectResponse(address.path_of(url), 307)
    match = _match(request, address, body)
    if match is None:
        return refusals.not_captured(request, url)
    capture = match.capture
    if address.mode != RAW and request.method != "POST":  # relative links need the real address
        if not _for_browser(request, address):
            if capture.url != url and _bare(capture.url) != _bare(url):
                return RedirectResponse(replay_path(capture, address.mode), 302)
        elif (moved := match.moved_from(url)) and _bare(moved) != _bare(url):
            return RedirectResponse(address.path_of(moved), 302)
    contents: Contents = request.app.state.contents
    try:
        content = contents.get(capture, decoded=address.mode != RAW)
    except ColdCaptureError as error:
        return refusals.cold(request, error)
    return _answer(request, address, match, content)


async def replay_form(request: Request) -> Response:
    """What the site answered to a form that a reader sends again. It changes nothing here."""
    if not is_for_page(request):
        raise HTTPException(405)
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > MAX_BODY:  # no more of it tells one request from another
                break
    except ClientDisconnect:
        raise HTTPException(400) from None
    return await run_in_threadpool(replay, request, bytes(body))


def _for_browser(request: Request, address: Address) -> bool:
    """A program is given no inexact match, and a page whose links have the capture's own time."""
    return address.mode != RAW and (is_browser(request) or bool(address.owner))


def _match(request: Request, address: Address, body: bytes = b"") -> Match | None:
    reader = shared(request).reader
    wanted = Wanted(
        address.url,
        at=address.owner_time or address.at,
        method=request.method,
        body=body,
        content_type=request.headers.get("content-type", ""),
        crawl=address.owner_crawl,
        is_page=is_for_page(request),
    )
    if _for_browser(request, address):
        return Matcher(reader).match(wanted)
    if address.mode != RAW:
        with suppress(RedirectLoopError):  # a program may want the redirect itself
            return Matcher(reader).match(replace(wanted, exact=True))
    redirects = SelfRedirects.OWN if address.mode == RAW else SelfRedirects.NONE
    choice = reader.choose(address.url, address.at, redirects)
    return Match(*choice) if choice else None


def _newest(request: Request, address: Address) -> Response:
    if is_browser(request) and (match := _match(request, address)) and match.inexact:
        return RedirectResponse(replace(address, at=match.capture.time).path_of(address.url), 302)
    return timegate(request, address.url)


def _bare(url: str) -> str:
    """Without what a browser or the server changes on the way, which a redirect cannot mend."""
    return unquote(url_named(url)).removesuffix("?")


def timegate(request: Request, url: str | None = None) -> Response:
    """Redirects to the capture nearest to `Accept-Datetime`, or to the newest."""
    url = url or url_asked_for(request, rest_of(request, "/timegate/"))
    at = memento.accepted_time(request)
    choice = shared(request).reader.choose(url, at, SelfRedirects.NONE)
    if choice is None:
        return refusals.not_captured(request, url)
    return memento.timegate(request, choice.capture)


def _answer(request: Request, address: Address, match: Match, content: Content) -> Response:
    capture, mode, head, body = match.capture, address.mode, content.head, content.body
    status = status_of(head)
    mime = media_type_of(capture, content)
    sent_type = head.content_type if head else None
    in_tab = _for_browser(request, address) and is_for_page(request) and not is_for_frame(request)
    if in_tab and status >= 400 and mime not in HTML and not content.coding:
        body = Body.of(documents.error_as_page(content, mime))
        mime, sent_type = HTML[0], "text/html; charset=utf-8"
    rewriter = _rewriter(request, address, capture, mime)
    headers = original_headers(head) | {
        "Content-Type": content_type_of(sent_type, mime),
        "Memento-Datetime": memento.http_date(capture.time),
        "Link": memento.link_header(request, capture),
    }
    # Browsers show no PDF in a sandbox. They give it a process of its own instead.
    sandbox = mime != documents.PDF
    if rewriter.for_browser:
        headers["Vary"] = VARY
    if redirect := redirect_of(capture, head):
        target, fragment = redirect
        headers["Location"] = rewriter.url(target, mode + address.owner) + fragment
    if head and status == 206:
        headers["Content-Range"] = clean(head.get("content-range") or "")
    if content.coding:
        headers["Content-Encoding"] = clean(content.coding)
    if body.part(0, 4) in _FONTS:  # the page is in another origin, and fonts need leave for that
        headers["Access-Control-Allow-Origin"] = "*"
    is_xml = mime.endswith(("/xml", "+xml", "/xsl"))
    if mode == RAW and (is_xml or mime in HTML):
        # Its links and connection hints lead outside, and no policy stops those.
        headers["Vary"] = "sec-fetch-dest"
        if request.headers.get("sec-fetch-dest") == "document":
            headers["Content-Type"] = headers["Content-Type"].replace(mime, "text/plain", 1)
    if mode == RAW or not (mime in (*HTML, "text/css") or is_xml):
        headers["ETag"] = f'"{hashlib.sha256(capture.record_id.encode()).hexdigest()[:32]}"'
    elif content.coding or body.size > MAX_DECODED_SIZE:
        headers["Content-Disposition"] = "attachment"  # its links would still lead outside
    else:
        document = documents.rewritten(rewriter, body.read(), mime, headers["Content-Type"], mode)
        if mime in HTML:
            # Outside a sandbox the page has the dashboard's origin, so no script may run there.
            may_leave = rewriter.for_browser and not (rewriter.scripts and rewriter.has_scripts)
            matcher = Matcher(shared(request).reader)
            if may_leave and documents.breaks_in_sandbox(capture, rewriter, matcher):
                sandbox, document.text = False, documents.showing_noscript(document.text)
            document.text = documents.with_banner(
                document.text, match, rewriter, _switch(request, mode)
            )
        if document.codec is None:
            headers["Content-Type"] = f"{document.mime}; charset=utf-8"
        body = Body.of(document.encoded())
    headers["Content-Security-Policy"] = replay_policy(
        request.url.netloc, sandbox=sandbox, scripts=rewriter.scripts and sandbox
    )
    return send_body(request, body, status, headers)


def _rewriter(request: Request, address: Address, capture: Capture, mime: str) -> Rewriter:
    scripts = shared(request).settings.replay_scripts and mime in HTML
    scripts = scripts and address.mode not in (RAW, NO_SCRIPTS)
    if not _for_browser(request, address):
        return Rewriter(capture.url, timestamp(capture.time), address.mode, scripts=scripts)
    assert address.at is not None
    return Rewriter(
        capture.url,
        timestamp(address.at),
        FRAMED if is_for_frame(request) else address.mode,
        scripts=scripts,
        # What a style sheet loads belongs to the page that uses the sheet.
        owner=address.owner if address.owner and mime not in HTML else owner_of(capture),
    )


def _switch(request: Request, mode: str) -> tuple[str, str] | None:
    """The banner's way back to the page with its scripts."""
    if mode != NO_SCRIPTS or not wildcard_for(request):
        return None
    return "Turn scripts on", rest_of(request, "").replace(NO_SCRIPTS, "", 1)
