"""Chooses among a URL's captures, and describes them by RFC 7089."""

from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import format_datetime, parsedate_to_datetime
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from archiver.archive.payloads import nearest
from archiver.capture import Capture
from archiver.errors import UsageError
from archiver.server.context import origin, replay_path
from archiver.times import parse_time
from archiver.web.urls import normalize

LINK_FORMAT = "application/link-format"


def moment(stamp: str) -> datetime:
    """Fewer than 14 digits name a period, and mean its end. Digits past the 14th are ignored."""
    return parse_time(stamp[:14] if stamp.isdigit() else stamp, end=len(stamp) < 14)


def redirect_target(url: str, location: str) -> str | None:
    """`location` is Latin-1, as heads are. Browsers escape its other bytes one by one."""
    escaped = "".join(c if c.isascii() else quote(c, encoding="latin-1") for c in location)
    return normalize(escaped, url)


def versions(history: Sequence[Capture], url: str) -> list[Capture]:
    """The captures that can stand for a URL: its own, or else those of its other forms.

    A redirect to the URL itself is left out, because replaying it would never end.
    """
    useful = [c for c in history if not c.location or redirect_target(c.url, c.location) != url]
    return [capture for capture in useful if capture.url == url] or useful


def accepted_time(request: Request) -> datetime | None:
    if (header := request.headers.get("accept-datetime")) is None:
        return None
    try:
        time = parsedate_to_datetime(header)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            "Accept-Datetime must be a date such as Fri, 25 Dec 2026 09:30:00 GMT."
        ) from None


def http_date(time: datetime) -> str:
    return format_datetime(time, usegmt=True)


def _about(base: str, url: str, timemap: str = "timemap") -> list[str]:
    url = quote(url, "".join(sorted(set(map(chr, range(0x21, 0x7F))) - set('<>"'))))
    return [
        f'<{url}>; rel="original"',
        f'<{base}/timegate/{url}>; rel="timegate"',
        f'<{base}/timemap/link/{url}>; rel="{timemap}"; type="{LINK_FORMAT}"',
    ]


def _memento(base: str, capture: Capture, rel: str = "memento") -> str:
    return f'<{base}{replay_path(capture)}>; rel="{rel}"; datetime="{http_date(capture.time)}"'


def link_header(request: Request, capture: Capture) -> str:
    return ", ".join([*_about(origin(request), capture.url), _memento(origin(request), capture)])


def timegate(request: Request, captures: Sequence[Capture]) -> Response | None:
    capture = nearest(captures, accepted_time(request))
    if capture is None:
        return None
    headers = {"Location": origin(request) + replay_path(capture), "Vary": "accept-datetime"}
    return Response(b"", 302, headers | {"Link": link_header(request, capture)})


def timemap(request: Request, url: str, captures: Sequence[Capture]) -> Response:
    base = origin(request)
    lines = _about(base, url, "self")
    if captures:
        first, last = (pick(captures, key=lambda c: c.time) for pick in (min, max))
        lines[-1] += f'; from="{http_date(first.time)}"; until="{http_date(last.time)}"'
        for capture in captures:
            rel = "first " * (capture is first) + "last " * (capture is last) + "memento"
            lines.append(_memento(base, capture, rel))
    return Response(",\n".join(lines) + "\n", media_type=LINK_FORMAT)
