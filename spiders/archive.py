"""The spider that archives sites: it reads each response once, for its links and its title."""

import logging
from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from archiver.config.scrapy_names import redis_parameters
from archiver.crawl.messages import Trip, trip_of
from archiver.crawl.orders import CrawlOverError, given_settings, read_order
from archiver.crawl.worker import Worker
from archiver.exchange import Exchange
from archiver.frontier.admission import SEEDS_REACHED
from archiver.frontier.feed import FeedOptions
from archiver.frontier.originals import original_of
from archiver.frontier.rules import load_plugin
from archiver.frontier.start import start_crawl
from archiver.frontier.visit import FetchedAlreadyError, PostponedError, SkipError, Visit
from archiver.recording.item import Fetched
from archiver.state.base import SessionLostError, StateError, UnreachableError
from archiver.web.document import Document, parse
from archiver.web.links import Kind

logger = logging.getLogger(__name__)

_PARSED_IN_PLACE = 256 << 10  # a larger body would hold up the event loop
_REDIRECTS = (301, 302, 303, 307, 308)


class ArchiveSpider(Spider):
    """Arguments: seeds (a file or URLs), collection, crawl_id, clean, restart, and any setting."""

    name = "archive"
    worker: Worker
    _extractors: dict[str, Any]

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **arguments: Any) -> Self:
        # `archiver crawl` hands over what it has parsed already.
        order, stop = arguments.pop("order", None), arguments.pop("stop", None)
        spider = super().from_crawler(crawler)
        feed = spider.feed_options()
        order = order or read_order(crawler.settings, arguments, feed is not None)
        start = start_crawl(order, redis_parameters(given_settings(crawler.settings)))
        if start.admission is None:
            raise CrawlOverError(f"The crawl {order.crawl_id} is over.")
        credentials = order.collection.credentials
        worker = Worker(start.archive, start.state, start.admission, credentials, feed)
        worker.is_interrupted = stop or worker.is_interrupted
        spider.worker = worker
        handlers = crawler.settings["DOWNLOAD_HANDLERS"]
        handlers.update(dict.fromkeys(worker.settings.protocols, handlers["ftp"]))
        paths = worker.settings.extractors
        spider._extractors = {mime: load_plugin(path, "extractors") for mime, path in paths.items()}
        return spider

    def feed_options(self) -> FeedOptions | None:
        return None

    async def start(self) -> AsyncIterator[Any]:
        """The seeds are in the frontier already."""
        nothing: tuple[Any, ...] = ()
        for request in nothing:
            yield request

    async def parse(self, response: Response) -> Fetched | None:
        assert response.request is not None
        trip, frontier = trip_of(response.request), self.worker.frontier
        visit, item = trip.visit, None
        try:
            if trip.exchange is None:
                frontier.log("skipped", visit, "dropped", "A middleware answered in its place.")
            else:
                item = await self._read(trip, trip.exchange)
        except Exception as error:
            self._take_back(visit, error)
        final = visit if visit.retry_at is None else None
        self.worker.dispatcher.end(visit)
        if item is None:
            frontier.finish(final)
        else:
            item.visit = final
        return item

    async def _read(self, trip: Trip, exchange: Exchange) -> Fetched | None:
        visit, frontier = trip.visit, self.worker.frontier
        target, head = visit.target, exchange.head
        status = head.status if head else 200
        frontier.count_response(visit.lane.domain, status, exchange.body.size)
        item = Fetched(exchange, visit.lane.domain, f"{target.kind.name.lower()} {target.depth}")
        if visit.retry_at is not None:
            return item
        reached = status < 400
        if head and status in _REDIRECTS and (location := head.get("location")):
            landing = frontier.outlinks.redirect(visit, location)
            reached = landing is not None and landing.kind is not Kind.SEED
        elif reached or target.kind is not Kind.EMBED:
            document = await self._document(trip, exchange)
            item.title, item.description = document.title, document.description
            if document.problem:
                frontier.log("partial", visit, document.problem)
            # An error page's links often lead to ever more error pages.
            await frontier.outlinks.follow(visit, document, only_embeds=not reached)
        if target.kind is Kind.SEED:
            frontier.outbox.counts[SEEDS_REACHED] += reached
            if status >= 400 and not trip.given_up:
                frontier.log("failed", visit, f"http-{status}", f"The server answered {status}.")
        if status == 304 and (row := visit.asked_about):
            item.original, item.unchanged = original_of(row), (row.mime, row.size)
        if trip.unwanted:
            frontier.log("skipped", visit, "media-type", f"It is {exchange.mime or 'of no type'}.")
            exchange.body.close()
            return None
        return item

    async def _document(self, trip: Trip, exchange: Exchange) -> Document:
        target, old = trip.visit.target, trip.unchanged
        if old is not None:
            source, size = (old.head, old.capture.mime, old.raw()), old.capture.size
        else:
            source, size = (
                (exchange.head, exchange.mime, exchange.body.chunks()),
                exchange.body.size,
            )
        if source[0] and source[0].get("content-encoding"):
            size *= 5
        if size <= _PARSED_IN_PLACE:
            return parse(target.url, *source, target.kind, self._extractors)
        return await self.worker.parse_aside(
            parse, target.url, *source, target.kind, self._extractors
        )

    def failed(self, failure: Failure) -> None:
        visit = trip_of(failure.request).visit  # type: ignore[attr-defined]
        frontier, error = self.worker.frontier, failure.value
        if isinstance(error, SkipError):
            frontier.give_up(visit, error)
        elif isinstance(error, IgnoreRequest):
            frontier.log("skipped", visit, "dropped", str(error) or None)
        elif not isinstance(error, FetchedAlreadyError):
            self._take_back(visit, error)
        final = visit if visit.retry_at is None else None
        self.worker.dispatcher.end(visit)
        frontier.finish(final)

    def _take_back(self, visit: Visit, error: BaseException | None) -> None:
        """After an error that is not the site's."""
        if isinstance(error, OSError | StateError | PostponedError):
            visit.retry_at = visit.retry_at or 0.0
            if isinstance(error, SessionLostError | UnreachableError):
                visit.lane.pause(0.2, "the crawl state")
            elif not isinstance(error, PostponedError):
                self.worker.fail(error)
        else:  # a bug that one URL brings out must not end the crawl, or return at each resume
            logger.error("Gave up %s", visit.url, exc_info=error)
            visit.retry_at = None
            self.worker.frontier.log("failed", visit, "internal-error", repr(error)[:500])
