"""What stands behind the browser's proxy while one page of a crawl is loaded."""

import asyncio
from urllib.parse import unquote
from zlib import crc32

from archiver.crawl.rendering.replies import Awaited, Replies
from archiver.crawl.rendering.subrequest import METHODS, Reply, Subrequest
from archiver.frontier.denials import TEMPORARY_REDIRECTS
from archiver.frontier.frontier import Frontier
from archiver.frontier.visit import Visit
from archiver.reasons import Reason
from archiver.render.network import Answer, BrowserRequest
from archiver.web.limits import MAX_URL_LENGTH
from archiver.web.links import Kind
from archiver.web.urls import domain_of, normalize, redact

_DECODED_IN_PLACE = 64 << 10  # a larger body would hold up the event loop
_TRACKING_PIXEL = 64  # bytes


class PageNetwork:
    def __init__(self, frontier: Frontier, replies: Replies, visit: Visit, page: Reply) -> None:
        """`page` is what the visit has fetched, which the browser gets for its URL."""
        self._frontier, self._replies, self._visit = frontier, replies, visit
        self._page = page.without("content-disposition")
        self._waiting: list[Awaited] = []
        self._redirected: set[str] = set()
        self.files: dict[str, str] = {}  # what was loaded: each request's key, and its content's
        self.failure: str | None = None  # the first URL of the page's own domain that failed

    @property
    def is_waiting(self) -> bool:
        """Whether a request is held back for politeness."""
        return any(not awaited.is_sent for awaited in self._waiting)

    def note_refusal(self, request: BrowserRequest, reason: str, detail: str) -> None:
        """Logs a request that the proxy did not pass on."""
        url = normalize(request.url) or request.url
        self._frontier.outlinks.skip(
            url[:MAX_URL_LENGTH], reason, self._visit, detail=detail, kind=Kind.EMBED
        )

    async def answer(self, request: BrowserRequest) -> Answer | None:
        """From this worker's cache if it can be, and otherwise through the frontier."""
        url = normalize(request.url)
        if url is None or len(url) > MAX_URL_LENGTH:
            reason = Reason.INVALID_URL if url is None else Reason.URL_TOO_LONG
            self._frontier.outlinks.skip(redact(request.url)[:500], reason, self._visit)
            return None
        if request.method == "GET" and unquote(url) == unquote(self._visit.url):
            return await _answer_of(self._page)
        if not self._allows(request, url):
            return None
        # A site that sets a cookie on the way sends the browser back to a URL that redirected it.
        subrequest = Subrequest.of(request, fresh=url in self._redirected)
        reply = await self._reply(subrequest, url)
        is_own = domain_of(url) == self._visit.lane.domain
        if reply.failed and is_own:
            self.failure = self.failure or url
        if not reply.status:
            return None
        if reply.status in TEMPORARY_REDIRECTS:
            self._redirected.add(url)
        if _has_content(reply):
            self.files[subrequest.key(url)] = f"{url.partition('?')[0]} {crc32(reply.body)}"
        if reply.has_login and not is_own:
            reply = reply.closed_to_others()
        return await _answer_of(reply)

    def _allows(self, request: BrowserRequest, url: str) -> bool:
        frontier = self._frontier
        if request.method not in METHODS:
            detail = f"A script asked for it with {request.method[:20]}, which may change it."
            self.note_refusal(request, Reason.RENDER_REFUSED, detail)
            return False
        if block := frontier.blocks.blocking(url):
            self.note_refusal(request, Reason.BLOCKED, f"By the block {block.pattern}")
            return False
        return frontier.outlinks.allows_subrequest(self._visit, url)

    async def _reply(self, request: Subrequest, url: str) -> Reply:
        if reply := await self._replies.known(request, url):
            return reply
        awaited = self._replies.ask(self._visit, request, url)
        self._waiting.append(awaited)
        try:
            return await asyncio.shield(awaited.reply)  # other pages may wait for it too
        finally:
            self._waiting.remove(awaited)


async def _answer_of(reply: Reply) -> Answer:
    if reply.coding and len(reply.body) > _DECODED_IN_PLACE:
        return await asyncio.to_thread(reply.answer)
    return reply.answer()


def _has_content(reply: Reply) -> bool:
    """A counter of visits answers with nothing, or with one pixel."""
    is_pixel = reply.header("content-type") == "image/gif" and len(reply.body) <= _TRACKING_PIXEL
    return reply.status < 300 and bool(reply.body) and not is_pixel
