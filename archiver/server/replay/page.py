"""`/web/<timestamp>/<url>`: a capture, as a browser can show it or exactly as it was sent."""

import hashlib
import mimetypes
import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from w3lib.encoding import html_to_unicode

from archiver.archive.choice import SelfRedirects, redirect_target
from archiver.archive.matching import Match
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
from archiver.server.replay import refusals
from archiver.server.replay.banner import banner_of, render_banner
from archiver.server.replay.content import Content, Contents
from archiver.server.replay.rewrite import ARCHIVED, FRAMED, SHEET, Rewriter
from archiver.times import timestamp
from archiver.web.css import decode_sheet
from archiver.web.head import Head, media_type
from archiver.web.limits import MAX_DECODED_SIZE

RAW = "id_"
NO_SCRIPTS = "ns_"  # the reader has turned them off for this page
_ADDRESS = re.compile(r"(?:(\*|[0-9]{4,20})(cs_[a-z0-9_-]{1,20}|[a-z]{2}_)?/)?(.*)", re.S)
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.A)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_CHARSET = re.compile(r";\s*charset\s*=\s*\"?([\w.:-]{1,40})", re.I | re.A)
_LOOKS_LIKE_HTML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!|[a-z][a-z0-9]*[\s>])", re.I)
_UNKNOWN = (None, "unknown/unknown", "application/unknown")
_FONTS = (b"wOFF", b"wOF2", b"OTTO", b"\0\1\0\0")
# Any other header could set a cookie, open a connection or steer a proxy in front of this server.
_PASSED = ("Content-Disposition", "Content-Language", "Last-Modified")
_MAX_HEADER_TEXT = 32 << 10  # clients refuse much more


def replay(request: Request) -> Response:
    """The capture nearest to the time in the address, or a redirect that leads to it."""
    address = _ADDRESS.fullmatch(rest_of(request, "/web/"))
    assert address is not None  # every part of it is optional
    stamp, mode, url = address[1], address[2] or "", url_asked_for(request, address[3])
    if mode == SHEET or not mode.startswith((RAW, FRAMED, SHEET, NO_SCRIPTS)):
        mode = ""  # other tools have more, which mean nothing here
    if stamp == "*":
        return RedirectResponse(link("/url", url=url), 302)
    if stamp is None:
        return timegate(request, url)
    redirects = SelfRedirects.OWN if mode == RAW else SelfRedirects.NONE
    choice = shared(request).reader.choose(url, memento.moment(stamp), redirects)
    if choice is None:
        return refusals.not_captured(request, url)
    capture, found = choice
    if (
        mode != RAW and capture.url != url and _bare(capture.url) != _bare(url)
    ):  # relative links need the real address
        return RedirectResponse(replay_path(capture, mode), 302)
    contents: Contents = request.app.state.contents
    try:
        content = contents.get(capture, decoded=mode != RAW)
    except ColdCaptureError as error:
        return refusals.cold(request, error)
    return _answer(request, capture, content, mode, found)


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


def _answer(
    request: Request, capture: Capture, content: Content, mode: str, found: Sequence[Capture]
) -> Response:
    head, body = content.head, content.body
    status = head.status if head and 200 <= head.status < 600 else 200
    if head and status == 206 and not head.is_partial:
        status = 200  # browsers refuse a 206 that they did not ask for
    mime = _media_type(capture, content)
    scripts = shared(request).settings.replay_scripts and mime in HTML
    scripts = scripts and mode not in (RAW, NO_SCRIPTS)
    sent_type = head.content_type if head else None
    charset = _CHARSET.search(sent_type or "")
    headers = _original_headers(head) | {
        "Content-Type": f"{mime}; charset={charset[1]}" if charset else mime,
        "Memento-Datetime": memento.http_date(capture.time),
        "Link": memento.link_header(request, capture),
        # Browsers show no PDF in a sandbox. They give it a process of its own instead.
        "Content-Security-Policy": replay_policy(
            request.url.netloc, sandbox=mime != "application/pdf", scripts=scripts
        ),
    }
    rewriter = Rewriter(capture.url, timestamp(capture.time), mode, scripts=scripts)
    if head and 300 <= status < 400 and (location := head.get("location")):
        target = redirect_target(capture.url, location)
        if target and target.startswith(ARCHIVED):
            fragment = re.sub(r"[^!-~]", "", "".join(location.partition("#")[1:]))
            headers["Location"] = rewriter.url(target, mode) + fragment
    if head and status == 206:
        headers["Content-Range"] = _clean(head.get("content-range") or "")
    if content.coding:
        headers["Content-Encoding"] = _clean(content.coding)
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
        if mime == "text/css":
            of_page = mode.removeprefix(SHEET) if mode.startswith(SHEET) else "utf-8"
            text, rewriter.sheet_encoding = decode_sheet(body.read(), sent_type, of_page)
            text = rewriter.css(text)
        elif mime in HTML:
            rewriter.encoding, text = html_to_unicode(sent_type, body.read(), url=capture.url)
            rewriter.sheet_encoding = rewriter.encoding
            text, mime = rewriter.markup(text, xhtml=is_xml), HTML[0]
            if mode != FRAMED:
                text = _with_banner(text, capture, found, rewriter, _switch(request, mode))
        else:
            text = html_to_unicode(sent_type, body.read(), url=capture.url)[1]
            text = rewriter.markup(text, xml=True)
        headers["Content-Type"] = f"{mime}; charset=utf-8"
        body = Body.of(text.encode("utf-8", "replace"))
    return send_body(request, body, status, headers)


def _media_type(capture: Capture, content: Content) -> str:
    """Settled here, so that the browser never takes for a page what was not rewritten as one."""
    mime = media_type(content.head.content_type) if content.head else capture.mime
    if mime in _UNKNOWN and _LOOKS_LIKE_HTML.match(content.body.part(0, 512)):
        return HTML[0]
    if mime is None or mime in _UNKNOWN:
        mime = mimetypes.guess_type(capture.url.partition("?")[0])[0]
        mime = mime or ("application/octet-stream" if b"\0" in content.body.part(0, 512) else None)
    mime = mime or "text/plain"
    return "application/octet-stream" if mime.startswith(("multipart/", "message/")) else mime


def _clean(value: str) -> str:
    return _CONTROL.sub(" ", value).strip(" \t")


def _original_headers(head: Head | None) -> dict[str, str]:
    """Each header under a harmless name, as other archives do, and a few under their own too."""
    if head is None:
        return {}
    kept: dict[str, str] = {}
    room = _MAX_HEADER_TEXT
    for name, value in head.fields:
        key, value = f"x-archive-orig-{name.lower()}", _clean(value)
        if _TOKEN.fullmatch(name) and len(key) + len(value) < room and len(kept) < 64:
            kept[key] = _clean(f"{kept[key]}, {value}") if key in kept else value
            room -= len(key) + len(value)
    own = {name: kept.get(f"x-archive-orig-{name.lower()}") for name in _PASSED}
    return kept | {name: value for name, value in own.items() if value}


def _switch(request: Request, mode: str) -> tuple[str, str] | None:
    """The banner's way back to the page with its scripts."""
    if mode != NO_SCRIPTS or not wildcard_for(request):
        return None
    return "Turn scripts on", rest_of(request, "").replace(NO_SCRIPTS, "", 1)


def _with_banner(
    html: str,
    capture: Capture,
    found: Sequence[Capture],
    seen: Rewriter,
    switch: tuple[str, str] | None,
) -> str:
    banner = replace(banner_of(Match(capture, [*found])), switch=switch)
    scripts_off = seen.has_scripts and not seen.scripts
    shown = render_banner(replace(banner, forwards_to=seen.forwards_to, scripts_off=scripts_off))
    end = html.rfind("</body")
    # Inside a comment that is never closed, nobody would see it.
    if end < 0 or html.rfind("<!--", 0, end) > html.rfind("-->", 0, end):
        end = len(html)
    return html[:end] + shown + html[end:]
