"""Gives Scrapy's engine the frontier's visits, each at the moment when its domain is due."""

from collections import deque
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from archiver.crawl.messages import has_trip, request_for
from archiver.crawl.scraper import take_short_cut
from archiver.crawl.worker import worker_of


class FrontierScheduler(BaseScheduler):
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._worker = worker_of(crawler)
        self._again: deque[Request] = deque()
        self._alarm = Request("data:,")
        self._asleep = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        self._callbacks = spider.parse, spider.failed  # type: ignore[attr-defined]
        take_short_cut(self._crawler.engine.scraper)
        self._crawler.signals.connect(self._started, signals.engine_started)
        self._crawler.signals.connect(self._idle, signals.spider_idle)

    def _started(self) -> None:
        worker, engine = self._worker, self._crawler.engine
        told_to_stop = worker.is_interrupted
        worker.is_interrupted = lambda: told_to_stop() or not self._crawler.crawling
        worker.dispatcher.wake = self._wake
        self._engine = engine
        worker.start()

    def _wake(self) -> None:
        """The engine sleeps for 5 s after an empty answer, unless it is given a request."""
        if self._asleep and self._engine.running:
            self._asleep = False
            self._engine.crawl(self._alarm)

    def _idle(self) -> None:
        raise CloseSpider(self._worker.ended or "finished")

    def has_pending_requests(self) -> bool:
        return self._worker.ended is None or bool(self._again)

    def enqueue_request(self, request: Request) -> bool:
        """Links go to the frontier as text. Only a middleware's copy of a request comes here."""
        if has_trip(request):
            self._again.append(request)
        return has_trip(request) or request is self._alarm

    def next_request(self) -> Request | None:
        if self._again:
            return self._again.popleft()
        visit = self._worker.next_visit()
        self._asleep = visit is None
        return request_for(visit, *self._callbacks) if visit else None

    def close(self, reason: str) -> Deferred[Any]:
        return deferred_from_coro(self._close())

    async def _close(self) -> None:
        self._worker.dispatcher.wake = lambda: None
        await self._worker.leave()
        for name, value in self._worker.frontier.totals.items():
            self._crawler.stats.set_value(f"archiver/{name.replace(' ', '/')}", value)
