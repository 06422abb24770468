"""Describes a URL's captures by RFC 7089."""

from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import format_datetime, parsedate_to_datetime
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from archiver.capture import Capture
from archiver.errors import UsageError
from archiver.server.context import origin, replay_path
from archiver.times import parse_time

LINK_FORMAT = "application/link-format"


def moment(stamp: str) -> datetime:
    """Fewer than 14 digits name a period, and mean its end. Digits past the 14th are ignored."""
    return parse_time(stamp[:14] if stamp.isdigit() else stamp, end=len(stamp) < 14)


def accepted_time(request: Request) -> datetime | None:
    """The time in `Accept-Datetime`, if that was sent. Raises UsageError."""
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
    """A time as HTTP headers write it."""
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
    """The `Link` header that relates a capture to its URL, timegate and timemap."""
    return ", ".join([*_about(origin(request), capture.url), _memento(origin(request), capture)])


def timegate(request: Request, capture: Capture) -> Response:
    """A timegate's redirect to the capture that it chose."""
    headers = {"Location": origin(request) + replay_path(capture), "Vary": "accept-datetime"}
    return Response(b"", 302, headers | {"Link": link_header(request, capture)})


def timemap(request: Request, url: str, captures: Sequence[Capture]) -> Response:
    """A URL's captures in link format."""
    base = origin(request)
    lines = _about(base, url, "self")
    if captures:
        first, last = (pick(captures, key=lambda c: c.time) for pick in (min, max))
        lines[-1] += f'; from="{http_date(first.time)}"; until="{http_date(last.time)}"'
        for capture in captures:
            rel = "memento"
            if capture is last:
                rel = f"last {rel}"
            if capture is first:
                rel = f"first {rel}"
            lines.append(_memento(base, capture, rel))
    return Response(",\n".join(lines) + "\n", media_type=LINK_FORMAT)
