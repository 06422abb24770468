"""One request of a visit, as the downloader's middlewares see it."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol

from scrapy import Request
from scrapy.exceptions import IgnoreRequest, StopDownload

from archiver.archive.payloads import Payload
from archiver.capture import Capture
from archiver.crawl.rendering.subrequest import Subrequest
from archiver.exchange import Exchange
from archiver.frontier.health import Failure
from archiver.frontier.target import Target
from archiver.frontier.visit import Ending, Outcome, Visit
from archiver.net.options import Fetch
from archiver.reasons import Reason
from archiver.recording.item import Fetched
from archiver.web.links import Kind
from archiver.web.logins import is_log_out

META_KEY = "archiver"


class VisitOwner(Protocol):
    async def fetch_robots(self, visit: Visit, url: str) -> tuple[Exchange, bytes]:
        """Fetches and records a robots.txt as part of the visit. Gives its decoded body too."""


@dataclass(slots=True, eq=False)
class Download:
    """All that this product keeps in a request's meta.

    A middleware notes here what it finds, or raises EndVisit. The visit's owner acts on that.
    """

    owner: VisitOwner
    visit: Visit
    target: Target  # the visit's own, or a robots.txt or a witness that it needs
    fetch: Fetch  # the middlewares fill it in, and the handler sends it
    request: Request = field(init=False)
    given_headers: frozenset[bytes] = frozenset()  # the names that the spider set
    given_cookie: bytes | None = None  # the Cookie header, before the jar's were added
    spellings: dict[str, str] | None = None  # of header names, which Scrapy puts in title case
    needs_body: bool = False  # the project's own code may look at the response
    exchange: Exchange | None = None
    failure: Failure | None = None
    stop: StopDownload | None = None  # what a signal handler raised
    original: Capture | None = None  # the record that a 304 would point at
    unchanged: Payload | None = None  # after a 304, that record's payload, if it is needed
    unwanted: bool = False  # its media type is not kept
    capture: Fetched | None = None
    address: str = ""  # the one whose limit it counts against
    is_sent: bool = False  # its turn has come, and its request has gone out
    has_login: bool = False  # it carries the collection's credentials
    # For the request of a rendered page:
    subrequest: Subrequest | None = None
    is_anonymous: bool = False  # it must carry no credentials and no cookies
    has_replied: bool = False  # the page has its answer

    def refuse_log_out(self) -> None:
        """For a request with a login, which would end it. A seed or a spider may still ask."""
        target = self.target
        is_chosen = target.request or (target.kind is Kind.SEED and not target.redirects)
        if self.is_main and not is_chosen and is_log_out(target.url):
            raise skip(Reason.LOG_OUT)

    @property
    def is_main(self) -> bool:
        """Whether it is for the visit's own URL."""
        return self.target is self.visit.target

    @property
    def status(self) -> int:
        """Of its exchange. A protocol that has none always gives 200."""
        head = self.exchange.head if self.exchange else None
        return head.status if head else 200

    def break_cycles(self) -> None:
        """Lets it be freed at once. The collector runs seldom, and bodies would pile up."""
        self.request.meta.pop(META_KEY, None)
        self.fetch.pace = self.fetch.on_head = self.fetch.on_data = None

    def close(self) -> None:
        """Frees its bodies. An idle connection keeps the context in which it was made, and this."""
        self.break_cycles()
        self.exchange = self.capture = self.unchanged = self.stop = None
        self.visit.exchanges.clear()


# The download that the running code works for, so that a request it makes has a referrer.
current_download: ContextVar[Download | None] = ContextVar("current_download", default=None)


def download_of(request: Request) -> Download:
    download: Download = request.meta[META_KEY]
    return download


def request_for(download: Download) -> Request:
    """A request for the download's URL, with nothing of a spider's own."""
    # The URL is already what a browser would send, and w3lib would change it.
    meta = {META_KEY: download, "verbatim_url": True, "depth": download.target.depth}
    download.request = Request(download.target.url, meta=meta, dont_filter=True)
    return download.request


class EndVisit(IgnoreRequest):
    """Raised by a middleware that knows the visit's outcome."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.detail or outcome.reason or "The request is put off.")
        self.outcome = outcome


def skip(reason: str, detail: str | None = None) -> EndVisit:
    """The exception that leaves a URL out, for a reason that the crawl log will name."""
    return EndVisit(Outcome(Ending.SKIPPED, reason, detail))
