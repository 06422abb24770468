"""What becomes of a capture's status and headers when it is replayed."""

import mimetypes
import re

from archiver.archive.choice import redirect_target
from archiver.capture import HTML, Capture
from archiver.server.replay.content import Content
from archiver.server.replay.rewrite import ARCHIVED
from archiver.web.head import Head, media_type

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.A)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_CHARSET = re.compile(r";\s*charset\s*=\s*\"?([\w.:-]{1,40})", re.I | re.A)
_LOOKS_LIKE_HTML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!|[a-z][a-z0-9]*[\s>])", re.I)
_UNKNOWN = (None, "unknown/unknown", "application/unknown")
# Any other header could set a cookie, open a connection or steer a proxy in front of this server.
_PASSED = ("Content-Disposition", "Content-Language", "Last-Modified")
_MAX_HEADER_TEXT = 32 << 10  # clients refuse much more


def status_of(head: Head | None) -> int:
    """The archived status, if a browser can be sent it."""
    if head is None or not 200 <= head.status < 600:
        return 200
    # Browsers refuse a 206 that they did not ask for.
    return 200 if head.status == 206 and not head.is_partial else head.status


def redirect_of(capture: Capture, head: Head | None) -> tuple[str, str] | None:
    """The URL and the `#fragment` to which a capture redirects, if the archive could hold that."""
    location = head.get("location") if head and 300 <= head.status < 400 else None
    target = location and redirect_target(capture.url, location)
    if not location or not target or not target.startswith(ARCHIVED):
        return None
    return target, re.sub(r"[^!-~]", "", "".join(location.partition("#")[1:]))


def content_type_of(sent: str | None, mime: str) -> str:
    """The media type, with the charset of the Content-Type that the site sent."""
    charset = _CHARSET.search(sent or "")
    return f"{mime}; charset={charset[1]}" if charset else mime


def media_type_of(capture: Capture, content: Content) -> str:
    """Settled here, so that the browser never takes for a page what was not rewritten as one."""
    mime = media_type(content.head.content_type) if content.head else capture.mime
    if mime in _UNKNOWN and _LOOKS_LIKE_HTML.match(content.body.part(0, 512)):
        return HTML[0]
    if mime is None or mime in _UNKNOWN:
        mime = mimetypes.guess_type(capture.url.partition("?")[0])[0]
        mime = mime or ("application/octet-stream" if b"\0" in content.body.part(0, 512) else None)
    mime = mime or "text/plain"
    return "application/octet-stream" if mime.startswith(("multipart/", "message/")) else mime


def clean(value: str) -> str:
    """A header's value, without the characters that could end it."""
    return _CONTROL.sub(" ", value).strip(" \t")


def original_headers(head: Head | None) -> dict[str, str]:
    """Each header under a harmless name, as other archives do, and a few under their own too."""
    if head is None:
        return {}
    kept: dict[str, str] = {}
    room = _MAX_HEADER_TEXT
    for name, value in head.fields:
        key, value = f"x-archive-orig-{name.lower()}", clean(value)
        if _TOKEN.fullmatch(name) and len(key) + len(value) < room and len(kept) < 64:
            kept[key] = clean(f"{kept[key]}, {value}") if key in kept else value
            room -= len(key) + len(value)
    own = {name: kept.get(f"x-archive-orig-{name.lower()}") for name in _PASSED}
    return kept | {name: value for name, value in own.items() if value}
