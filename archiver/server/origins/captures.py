"""A capture, as its origin serves it."""

import hashlib
import re
import secrets
from collections.abc import Callable

from starlette.responses import Response

from archiver.archive.matching import Match, Matcher, Wanted, crawl_mark
from archiver.capture import HTML, Capture
from archiver.errors import MissingError
from archiver.exchange import Body
from archiver.server.context import rest_of, shared
from archiver.server.origins import cookies, policy, scripts, stand_ins
from archiver.server.origins.asked import Asked
from archiver.server.origins.embeds import Owner, Owners
from archiver.server.origins.rewrite import Rewriter, as_bytes, as_text
from archiver.server.protocols.memento import http_date
from archiver.server.ranges import send_body
from archiver.server.replay.content import Content, Contents
from archiver.server.replay.documents import PDF
from archiver.server.replay.headers import (
    clean,
    content_type_of,
    media_type_of,
    original_headers,
    redirect_of,
    status_of,
)
from archiver.times import micros, now
from archiver.web.head import Head
from archiver.web.limits import MAX_DECODED_SIZE
from archiver.web.urls import domain_of, normalize, split_url

_VARY = "sec-fetch-dest, origin, upgrade-insecure-requests"
_NO_DATA = re.compile("image/|font|audio/|video/|text/css|script")
_SCRIPTS = ("script", "worker", "sharedworker")
_MOST_COOKIES = 20
_MOST_FRAMES = 100
# A page is sent anew after a restart, which forgets the long names in it (see `Labels`).
_THIS_RUN = secrets.token_hex()


def answer(asked: Asked) -> Response:
    """Raises MissingError, HiddenError, ColdError, or whatever else reading the archive does."""
    request = asked.request
    match = _match(asked)
    capture = match.capture
    # Relative URLs need the real address. Only a page is sent to another origin for that.
    moved = match.moved_from(asked.url)
    may_move = not asked.pdf and not asked.worker and request.method in ("GET", "HEAD")
    if moved and may_move and (asked.for_frame or split_url(moved)[3] != split_url(asked.url)[3]):
        there = {"Location": asked.wildcard.served(moved, asked.site), "Vary": _VARY}
        return Response(b"", 302, there | asked.cors())
    # The same record gives other bytes to a frame than to a script, and so has another tag.
    variant = (capture.record_id, _THIS_RUN, asked.destination, asked.caller())
    tag = f'"{hashlib.sha256(repr(variant).encode()).hexdigest()[:32]}"'
    if request.headers.get("if-none-match") == tag and request.method == "GET":
        return Response(status_code=304, headers={"ETag": tag, "Vary": _VARY})

    contents: Contents = request.app.state.contents
    content = contents.get(capture, decoded=True)
    head, body, mime = content.head, content.body, media_type_of(capture, content)
    status = status_of(head)
    headers = _headers(asked, capture, content, mime)
    if asked.pdf:
        if mime != PDF or status != 200:
            raise MissingError(asked.url)
        headers |= {"Content-Security-Policy": policy.of_pdf(asked.wildcard)}
        headers |= {"X-Content-Type-Options": "nosniff", "Content-Disposition": "inline"}
        return send_body(request, body, status, headers)
    if target := redirect_of(capture, head):
        location = asked.wildcard.served(target[0], asked.site) + target[1]
        redirect = Response(b"", status, _without_content(headers) | {"Location": location})
        return _with_cookies(redirect, asked, capture, head)
    is_download = headers.get("Content-Disposition", "").lower().startswith("attachment")
    if mime == PDF and asked.for_frame and not is_download:
        return stand_ins.for_pdf(asked)
    if head and status == 206:
        headers["Content-Range"] = clean(head.get("content-range") or "")

    if rewrite := _rewriting(asked, match, mime):
        if not content.coding and body.size <= MAX_DECODED_SIZE and status != 206:
            data = body.read()
            rewriter = Rewriter(asked.wildcard, asked.site, headers["Content-Type"], data)
            body = Body.of(as_bytes(rewrite(rewriter, as_text(data))))
            _note_frames(asked, capture, rewriter.frames)
            if head and asked.for_frame and (refresh := head.get("refresh")):
                headers["Refresh"] = clean(rewriter.refresh(refresh))
        elif asked.for_frame:
            headers["Content-Disposition"] = "attachment"
    if status == 200 and not (head and head.get("set-cookie")):
        headers["ETag"] = tag
    return _with_cookies(send_body(request, body, status, headers), asked, capture, head)


def _match(asked: Asked) -> Match:
    request, url, stamp = asked.request, asked.url, asked.site.stamp
    owners: Owners = request.app.state.owners
    referrer = asked.wildcard.archived(request.headers.get("referer", ""))
    owner = None
    if referrer and not asked.for_frame:
        owner = owners.of(*referrer)
    elif referrer and "sec-fetch-user" not in request.headers:  # as it is after a click on a link
        owner = owners.of_frame(referrer[0], url, stamp)
    wanted = Wanted(
        url,
        at=owner.time if owner else asked.time,
        method=request.method,
        body=asked.as_it_was(asked.body.decode("latin-1")).encode("latin-1"),
        content_type=request.headers.get("content-type", ""),
        crawl=owner.crawl if owner else None,
        is_page=asked.for_frame,
    )
    match = Matcher(shared(request).reader).match(wanted)
    if match is None:
        raise MissingError(url)
    if asked.for_frame:
        owner = Owner(match.capture.time, crawl_mark(match.capture))
    if owner and (asked.for_frame or asked.destination in (None, "style", *_SCRIPTS)):
        owners.note(asked.site.origin + rest_of(request, ""), stamp, owner, is_page=asked.for_frame)
    return match


def _note_frames(asked: Asked, page: Capture, frames: list[str]) -> None:
    owners: Owners = asked.request.app.state.owners
    address = asked.site.origin + rest_of(asked.request, "")
    for frame in frames[:_MOST_FRAMES]:
        if url := normalize(frame, asked.url):
            owners.note_frame(address, url, asked.site.stamp, Owner(page.time, crawl_mark(page)))


def _rewriting(asked: Asked, match: Match, mime: str) -> Callable[[Rewriter, str], str] | None:
    """How the file is changed for the use that it was asked for. What a script reads never is."""
    time = micros(match.capture.time) // 1000
    if asked.worker:
        shift = time - micros(now()) // 1000 if asked.shift is None else asked.shift
        module = asked.worker == "module"
        return lambda rewriter, text: scripts.in_worker(rewriter.script(text), module, shift)
    if asked.for_frame and mime in HTML:
        form = {"form": "loose" if match.inexact else "exact"} if asked.sends_form else {}
        ours = scripts.tag(asked.wildcard, asked.site, time=time, **form)
        return lambda rewriter, text: rewriter.page(text, ours, asked.scheme)
    if asked.for_frame and mime.endswith(("/xml", "+xml")):
        return Rewriter.xml
    if asked.destination == "style" or (asked.destination is None and mime == "text/css"):
        return Rewriter.css
    if asked.destination in _SCRIPTS or (asked.destination is None and "script" in mime):
        return Rewriter.script if "json" not in mime and mime != "application/wasm" else None
    return None


def _headers(asked: Asked, capture: Capture, content: Content, mime: str) -> dict[str, str]:
    head = content.head
    headers = original_headers(head)
    if asked.for_frame or asked.destination not in (None, "empty"):  # no script can read them
        headers = {name: value for name, value in headers.items() if not name.startswith("x-")}
    headers["Content-Type"] = content_type_of(head.content_type if head else None, mime)
    headers["Memento-Datetime"] = http_date(capture.time)
    if content.coding:
        headers["Content-Encoding"] = clean(content.coding)
    if _may_read(asked, head, mime) and (cors := asked.cors()):
        headers |= cors | {"Access-Control-Expose-Headers": ", ".join(headers)}
    if asked.for_frame and asked.destination is None and mime not in HTML:
        # This may be a tab of its own, and the file gets no script of ours that would notice.
        headers["Content-Security-Policy"] = policy.without_scripts(asked.wildcard)
    return headers | {"Vary": _VARY}


def _may_read(asked: Asked, head: Head | None, mime: str) -> bool:
    """Whether another site's script may read it, as it could then.

    Many servers say so only when they are asked from another origin, which a crawl seldom does.
    So the benefit of the doubt goes to a site's own subdomains, and to files that hold no data.
    """
    if head and (head.get("access-control-allow-origin") or 300 <= head.status < 400):
        return True
    caller = asked.caller()
    if caller and domain_of(caller.origin) == domain_of(asked.site.origin):
        return True
    return asked.destination not in (None, "empty") or _NO_DATA.search(mime) is not None


def _with_cookies(
    response: Response, asked: Asked, capture: Capture, head: Head | None
) -> Response:
    for header in head.get_all("set-cookie")[:_MOST_COOKIES] if head else ():
        if cookie := cookies.for_frame(header, capture.time, secure=asked.destination is not None):
            response.headers.append("Set-Cookie", cookie)
    return response


def _without_content(headers: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if not name.startswith("Content-")}
