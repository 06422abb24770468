"""What an address under `/web/` asks for, and who asks.

    /web/20260120090000if_~20260110120000-1a2b3c4d/https://example.org/menu.html
         the reader's time, a mode, the page that embeds it, and the archived URL

Links keep the reader's time, so that browsing does not drift from version to version. An embed
also names its page's time and crawl, because a sandboxed page sends no referrer.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import unquote

from starlette.requests import Request

from archiver.archive.matching import crawl_mark
from archiver.capture import Capture
from archiver.server.context import rest_of, url_asked_for, web_path
from archiver.server.protocols.memento import moment
from archiver.server.replay.rewrite import FRAMED, SHEET
from archiver.times import parse_time, timestamp

RAW = "id_"
NO_SCRIPTS = "ns_"  # the reader has turned them off for this page
VARY = "sec-fetch-dest, upgrade-insecure-requests"

_DATE = r"[0-9]{4}-[0-9]{2}(?:-[0-9]{2}(?:(?:T|%20)(?:[0-9:.+-]|%3[Aa]){2,30}Z?)?)?"
_ADDRESS = re.compile(
    rf"(?:(?:(?P<every>(?:{_DATE}|[0-9]{{0,20}})(?:\*|%2[Aa]))|(?P<date>{_DATE})|(?P<digits>[0-9]{{4,20}}))"
    r"(?P<mode>cs_[a-z0-9_-]{1,20}|[a-z]{2}_)?(?P<owner>~[0-9]{14}-[0-9a-f]{8})?/)?(?P<url>.*)",
    re.S,
)
_FRAMES = ("iframe", "frame", "embed", "object")


@dataclass(frozen=True)
class Address:
    url: str
    at: datetime | None = None  # None if it names no time
    mode: str = ""
    owner: str = ""  # from `owner_of`, or empty if it is no embed
    is_date: bool = False  # the time is written as in `2026-12-25`
    period: str | None = None  # of the timeline that `2026*` asks for. It is empty for `*`

    @property
    def owner_time(self) -> datetime | None:
        return moment(self.owner[1:15]) if self.owner else None

    @property
    def owner_crawl(self) -> str | None:
        return self.owner[16:] or None

    def path_of(self, url: str) -> str:
        """The path of a URL that is asked for in the same way."""
        assert self.at is not None
        return web_path(timestamp(self.at) + self.mode + self.owner, url)


def address_of(request: Request) -> Address:
    """Raises UsageError."""
    parts = _ADDRESS.fullmatch(rest_of(request, "/web/"))
    assert parts is not None  # every part of it is optional
    mode, at = parts["mode"] or "", None
    if mode == SHEET or not mode.startswith((RAW, FRAMED, SHEET, NO_SCRIPTS)):
        mode = ""  # other tools have more, which mean nothing here
    if parts["digits"]:
        at = moment(parts["digits"])
    elif parts["date"]:
        at = parse_time(unquote(parts["date"]), end=True)
    url = url_asked_for(request, parts["url"])
    period = parts["every"] and unquote(parts["every"]).removesuffix("*")
    return Address(url, at, mode, parts["owner"] or "", bool(parts["date"]), period)


def owner_of(page: Capture) -> str:
    """What the addresses of a page's embeds say about it."""
    return f"~{timestamp(page.time)}-{crawl_mark(page)}"


def is_browser(request: Request) -> bool:
    """Whether a browser asks. Over plain HTTP to another machine, it shows only for a page."""
    return "sec-fetch-dest" in request.headers or "upgrade-insecure-requests" in request.headers


def is_for_frame(request: Request) -> bool:
    """Whether the browser says that it will show the answer inside another page."""
    return request.headers.get("sec-fetch-dest") in _FRAMES


def is_for_page(request: Request) -> bool:
    """Whether a browser will show the answer in a tab or a frame."""
    if destination := request.headers.get("sec-fetch-dest"):
        return destination in ("document", *_FRAMES)
    return is_browser(request)
