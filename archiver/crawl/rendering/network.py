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
        self._waiting: list[tuple[Awaited, str]] = []  # each with its domain
        self._redirected: set[str] = set()
        self.files: dict[str, str] = {}  # what was loaded: each request's key, and its content's
        self.has_begun = False  # the page has got a tab
        # The first URL that failed, of the page's own domain and of any
        self.own_failure: str | None = None
        self.any_failure: str | None = None
        self.withheld: str | None = None  # a sentence on the first answer that it could not have

    @property
    def is_waiting(self) -> bool:
        """Whether a request is held back for politeness."""
        return any(not awaited.is_sent for awaited, _ in self._waiting)

    @property
    def paused_domain(self) -> str | None:
        """A domain for which a request is held back until `archiver resume`."""
        unsent = (domain for awaited, domain in self._waiting if not awaited.is_sent)
        return next(filter(self._frontier.rules.pauses.holds, unsent), None)

    def note_refusal(self, request: BrowserRequest, reason: str, detail: str) -> None:
        """Logs a request that the proxy did not pass on."""
        url = normalize(request.url) or request.url
        self._frontier.outlinks.skip(
            url[:MAX_URL_LENGTH], reason, self._visit, detail=detail, kind=Kind.EMBED
        )

    async def answer(self, request: BrowserRequest) -> Answer | None:
        """From this worker's cache if it can be, and otherwise through the frontier."""
        self.has_begun = True
        url = normalize(request.url)
        if url is None or len(url) > MAX_URL_LENGTH:
            reason = Reason.INVALID_URL if url is None else Reason.URL_TOO_LONG
            self._frontier.outlinks.skip(redact(request.url)[:500], reason, self._visit)
            return None
        # A site that sets a cookie on the way sends the browser back to a URL that redirected it.
        subrequest = Subrequest.of(request, fresh=url in self._redirected)
        if request.method == "GET" and unquote(url) == unquote(self._visit.url):
            reply = self._page
        elif self._allows(request, url):
            reply = await self._reply(subrequest, url)
            self._note(subrequest, url, reply)
        else:
            return None
        if not reply.status:
            return None
        if reply.status == 200 and reply.is_html and not reply.suits(subrequest):
            detail = f"A script asked for {url} in another form, and got the page."
            self.withheld = self.withheld or detail
        domain = domain_of(url)
        is_own = domain == self._visit.lane.domain and subrequest.is_from(domain)
        if reply.has_login and not is_own:
            if _would_be_read(reply, subrequest.foreign_origin(url)):
                detail = f"{url} was fetched with credentials, so another site may not read it."
                self.withheld = self.withheld or detail
            reply = reply.closed_to_others()
        return await _answer_of(reply)

    def _note(self, request: Subrequest, url: str, reply: Reply) -> None:
        if reply.failed:
            self.any_failure = self.any_failure or url
            if domain_of(url) == self._visit.lane.domain:
                self.own_failure = self.own_failure or url
        if reply.status in TEMPORARY_REDIRECTS:
            self._redirected.add(url)
        if _has_content(reply):
            self.files[request.key(url)] = f"{url.partition('?')[0]} {crc32(reply.body)}"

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
        reply = await self._ask(request, url)
        # The wait may have been shared with a request that had other headers.
        return reply if reply.serves(request) else await self._ask(request, url)

    async def _ask(self, request: Subrequest, url: str) -> Reply:
        awaited = self._replies.ask(self._visit, request, url)
        entry = awaited, domain_of(url)
        self._waiting.append(entry)
        try:
            return await asyncio.shield(awaited.reply)  # other pages may wait for it too
        finally:
            self._waiting.remove(entry)


async def _answer_of(reply: Reply) -> Answer:
    if reply.coding and len(reply.body) > _DECODED_IN_PLACE:
        return await asyncio.to_thread(reply.answer)
    return reply.answer()


def _would_be_read(reply: Reply, origin: str | None) -> bool:
    """Whether the page would read or run it, as its server sent it. HTML goes to a frame."""
    if not _has_content(reply):
        return False
    return reply.is_open_to(origin) if origin else not (reply.is_only_shown or reply.is_html)


def _has_content(reply: Reply) -> bool:
    """A counter of visits answers with nothing, or with one pixel."""
    is_pixel = reply.header("content-type") == "image/gif" and len(reply.body) <= _TRACKING_PIXEL
    return reply.status < 300 and bool(reply.body) and not is_pixel
