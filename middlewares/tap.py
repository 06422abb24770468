"""For the add-on: takes a capture of each download, and passes the response on untouched."""

import logging
from datetime import datetime
from typing import Self
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.asyncio import run_in_thread, sleep
from scrapy.utils.defer import deferred_from_coro

from archiver.addon.reconstruct import reconstruct
from archiver.addon.tap import Tap
from archiver.crawl.worker import explain
from archiver.times import now

logger = logging.getLogger(__name__)


class TapMiddleware:
    def __init__(self, crawler: Crawler, tap: Tap) -> None:
        self._crawler, self._tap = crawler, tap
        # Not in the meta, which other schedulers pickle. A cached response never gets an entry.
        self._sent: WeakKeyDictionary[Request, datetime] = WeakKeyDictionary()
        self._stopped = False
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, Tap.of(crawler))

    async def process_request(self, request: Request) -> None:
        tap = self._tap
        while tap.recording.is_backed_up and self._crawler.crawling and not tap.failure:
            await sleep(0.5)
        if tap.failure and not self._stopped:
            self._stopped = True
            deferred_from_coro(self._crawler.engine.close_spider_async(reason="archive_failed"))
        if tap.failure:
            raise IgnoreRequest("The archive cannot be written.")
        self._sent[request] = now()

    async def process_response(self, request: Request, response: Response) -> Response:
        exchange, sent = self._tap.exchanges.pop(request, None), self._sent.pop(request, None)
        if exchange is None and sent and not request.url.startswith("data:"):
            exchange = reconstruct(request, response, sent, self._tap.masked)
        if exchange is not None:
            await run_in_thread(self._tap.record, exchange)
        return response

    async def process_exception(self, request: Request, exception: Exception) -> None:
        self._sent.pop(request, None)
        if cut_short := self._tap.exchanges.pop(request, None):
            await run_in_thread(self._tap.record, cut_short)

    async def _close(self, reason: str) -> None:
        tap = self._tap
        if not await run_in_thread(tap.close, reason):
            cause = explain(tap.failure) if tap.failure else "The store did not answer."
            logger.error("%s The last captures wait in %s.", cause, tap.settings.work_folder)
        for name, value in tap.counts.items():
            self._crawler.stats.set_value(f"archiver/{name}", value)
