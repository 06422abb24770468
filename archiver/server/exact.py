"""Exact replay: the archive as the network of a browser, behind `render.proxy`.

Pages keep their own addresses, so nothing is rewritten. The proxy is the browser's only way out,
so nothing has to be forbidden either, and nearly every archived header takes effect.
"""

import asyncio
from collections.abc import Callable
from datetime import datetime

from archiver.archive.matching import Match, Matcher, Wanted, crawl_mark
from archiver.archive.reader import ArchiveReader
from archiver.errors import ArchiverError, ColdError, HiddenError, MissingError, sentence
from archiver.render.network import Answer, BrowserRequest
from archiver.server.origins.embeds import Owner, Owners
from archiver.server.replay.content import Contents
from archiver.web.urls import normalize, split_url

Fields = tuple[tuple[str, str], ...]

_STATUSES = {HiddenError: 451, ColdError: 503, MissingError: 404, Exception: 500}
_OURS = (
    ("Cache-Control", "no-cache"),  # another page may need another crawl's copy
    ("Referrer-Policy", "unsafe-url"),  # it tells which page an embed belongs to
)
_REPLACED = (
    *("cache-control", "referrer-policy", "content-encoding"),
    *("access-control-allow-origin", "access-control-allow-credentials"),
)


class ArchiveNetwork:
    """Answers with the captures nearest to `at`, or the newest. `on_page` hears of each page."""

    is_waiting = False

    def __init__(
        self, reader: ArchiveReader, at: datetime | None, on_page: Callable[[Match], None]
    ) -> None:
        self._matcher = Matcher(reader)
        self._contents = Contents(reader)
        self._at = at
        self._on_page = on_page
        self._owners = Owners()
        self._last_page: Owner | None = None

    def note_refusal(self, request: BrowserRequest, reason: str, detail: str) -> None:
        """A WebSocket or a huge upload has no capture either."""

    async def answer(self, request: BrowserRequest) -> Answer:
        """The capture, or a sentence that says why there is none."""
        method = request.header("access-control-request-method")
        if request.method == "OPTIONS" and method:
            names = request.header("access-control-request-headers") or ""
            methods = ("Access-Control-Allow-Methods", method)
            return _plain(request, 204, "", methods, ("Access-Control-Allow-Headers", names))
        try:
            return await asyncio.to_thread(self._captured, request)
        except (ArchiverError, OSError) as error:
            status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
            return _plain(request, status, sentence(error))

    def _captured(self, request: BrowserRequest) -> Answer:
        url = normalize(request.url) or request.url
        is_page = request.header("upgrade-insecure-requests") is not None
        match = self._match(request, url, is_page)
        # Relative URLs need the real address. Only a page is sent to another origin for that.
        moved = match.moved_from(url) if request.method in ("GET", "HEAD") else None
        if moved and (is_page or split_url(moved)[3] != split_url(url)[3]):
            return _plain(request, 302, "", ("Location", normalize(moved) or moved))
        content = self._contents.get(match.capture, decoded=True)
        head, body = content.head, content.body
        if head is None:  # such as an imported `resource` record
            status, fields = 200, [("Content-Type", match.capture.mime or "")]
        else:
            status = 200 if head.status == 206 and not head.is_partial else head.status
            fields = [field for field in head.fields if field[0].lower() not in _REPLACED]
        if content.coding:
            fields.append(("Content-Encoding", content.coding))
        if is_page and not match.capture.location:
            self._on_page(match)
        return Answer(status, (*fields, *_OURS, *_cors(request)), body.size, body.chunks())

    def _match(self, request: BrowserRequest, url: str, is_page: bool) -> Match:
        # Over plain HTTP a browser does not tell a frame from a tab.
        in_tab = is_page and request.header("sec-fetch-dest") in (None, "document")
        owner = None
        if not in_tab:
            owner = self._owners.of(request.header("referer") or "", "") or self._last_page
        wanted = Wanted(
            url,
            at=owner.time if owner else self._at,
            method=request.method,
            body=request.body,
            content_type=request.header("content-type") or "",
            crawl=owner.crawl if owner else None,
            is_page=is_page,
        )
        match = self._matcher.match(wanted)
        if match is None:
            raise MissingError(f"{url} is not in the archive")
        if is_page:
            owner = Owner(match.capture.time, crawl_mark(match.capture))
        if in_tab:
            self._last_page = owner
        if owner:
            self._owners.note(url, "", owner, is_page=is_page)
        return match


def _cors(request: BrowserRequest) -> Fields:
    """A server gives leave only when it is asked from another origin, which a crawl seldom does."""
    if origin := request.header("origin"):
        return ("Access-Control-Allow-Origin", origin), ("Access-Control-Allow-Credentials", "true")
    return ()


def _plain(request: BrowserRequest, status: int, text: str, *fields: tuple[str, str]) -> Answer:
    body = text.encode("utf-8", "replace")
    kind = ("Content-Type", "text/plain; charset=utf-8"), ("X-Content-Type-Options", "nosniff")
    return Answer(status, (*fields, *kind, *_OURS, *_cors(request)), len(body), [body])
