"""Scrapy's downloader without its slots. The frontier has already kept each domain's delay."""

import logging
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotSupported
from scrapy.http import Response
from scrapy.utils.log import logformatter_adapter
from twisted.internet.defer import Deferred, fail

from archiver.crawl import internals
from archiver.crawl.download import current_download, download_of, skip
from archiver.crawl.internals import heard_signals
from archiver.crawl.items import ITEM_SIGNALS
from archiver.crawl.orders import given_number
from archiver.crawl.own_middlewares import OwnMiddlewares, is_ours
from archiver.crawl.project import check_unchanged
from archiver.crawl.worker import worker_of
from archiver.errors import UsageError
from archiver.reasons import Reason

logger = logging.getLogger(__name__)

_NOT_OURS = (
    "The settings of archiver.settings serve only ArchiveSpider and its subclasses. "
    "Run another spider in a project of its own, with the add-on archiver.Addon."
)
_WITH_RESPONSE = (signals.response_downloaded, signals.response_received, *ITEM_SIGNALS)


class DirectDownloader(internals.Downloader):
    def __init__(self, crawler: Crawler) -> None:
        at_start = getattr(crawler.spider, "values_at_start", None)
        if at_start is None:
            raise UsageError(_NOT_OURS)
        # Add-ons have had their say by now, and no handler or middleware has been built.
        check_unchanged(crawler.settings, at_start)
        super().__init__(crawler)
        middlewares = internals.downloader_middlewares(self)
        self._has_other_middlewares = not all(map(is_ours, middlewares))
        self._through_middlewares = internals.scrapys_chain(self)
        if not self._has_other_middlewares:
            self._through_middlewares = OwnMiddlewares(middlewares).download_async
        self._stats = crawler.stats
        self._longest_url = given_number(crawler.settings, "URLLENGTH_LIMIT")
        self._keeps_stats = crawler.settings.getbool("DOWNLOADER_STATS")

    async def download(self, request: Request) -> Response | Request:
        """Takes a visit's request through the middlewares, and sends the signals of a download."""
        crawler, download = self.crawler, download_of(request)
        if 0 < self._longest_url < len(request.url) and download.is_main:
            raise skip(Reason.URL_TOO_LONG, f"URLLENGTH_LIMIT is {self._longest_url}.")
        if self._has_other_middlewares or not heard_signals(crawler).isdisjoint(_WITH_RESPONSE):
            download.needs_body = True
        self.active.add(request)
        try:
            result = await self._through_middlewares(self._send, request)
        finally:
            self.active.remove(request)
        if isinstance(result, Response):
            result.request = result.request or request
            self._stats.inc_value("response_received_count")
            assert crawler.spider is not None
            if words := crawler.logformatter.crawled(request, result, crawler.spider):
                logger.log(*logformatter_adapter(words), extra={"spider": crawler.spider})
            self._signal(signals.response_received, request, response=result)
        return result

    async def _send(self, request: Request) -> Response:
        self._signal(signals.request_reached_downloader, request)
        self._count("downloader/request_count")
        try:
            response = await internals.through_handler(self, request)
            self._count("downloader/response_count")
            self._count(f"downloader/response_status_count/{response.status}")
            self._signal(signals.response_downloaded, request, response=response)
            return response
        finally:
            self._signal(signals.request_left_downloader, request)

    def _signal(self, signal: object, request: Request, **more: Any) -> None:
        if signal in heard_signals(self.crawler):
            self.signals.send_catch_log(signal, request=request, spider=self.crawler.spider, **more)

    def _count(self, name: str) -> None:
        if self._keeps_stats:
            self._stats.inc_value(name)

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Any]:
        """Only `engine.download` comes here. It would pass the domain's queue, delay and rules."""
        source = current_download.get()
        outlinks = worker_of(self.crawler).frontier.outlinks
        outlinks.skip(request.url, Reason.DIRECT_DOWNLOAD, source.visit if source else None)
        return fail(NotSupported(f"{request} must wait for its turn: yield it from a callback"))

    def needs_backout(self) -> bool:
        return False
