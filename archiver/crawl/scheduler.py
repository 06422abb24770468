"""Starts each visit when its domain is due, and takes a project's requests into the frontier."""

import asyncio
import logging
import math
from typing import TYPE_CHECKING, Any, Self

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from archiver.crawl import internals
from archiver.crawl.clients import most_connections
from archiver.crawl.spider_requests import SpiderRequests
from archiver.crawl.visitor import Visitor
from archiver.crawl.worker import Worker, worker_of
from archiver.errors import UsageError
from archiver.frontier.visit import Visit

if TYPE_CHECKING:
    from archiver.crawl.rendering.pages import Pages

logger = logging.getLogger(__name__)

# Starts in one turn of the event loop. More would move in waves, and a busy worker would take its
# own lag for slow servers.
_BURST = 16
_LOOK_AGAIN = 0.01


class FrontierScheduler(BaseScheduler):
    def __init__(self, crawler: Crawler, worker: Worker) -> None:
        self._crawler, self._worker, self._frontier = crawler, worker, worker.frontier
        self._loop = asyncio.get_event_loop()
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds tasks only weakly
        self._timer: asyncio.TimerHandle | None = None
        self._timer_time = math.inf
        self._is_woken = False
        self._pages: Pages | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, worker_of(crawler))

    def open(self, spider: Spider) -> None:
        self._engine = self._crawler.engine
        self._requests = SpiderRequests(spider, self._frontier.outlinks, self._frontier.rules)
        self._crawler.signals.connect(self._start_worker, signals.engine_started)

    def _start_worker(self) -> None:
        worker, engine = self._worker, self._engine
        told_to_stop = worker.is_interrupted
        worker.is_interrupted = lambda: told_to_stop() or internals.is_closing(engine)
        worker.on_idle = lambda: internals.check_for_idle(engine)
        worker.on_stop = self._close_spider
        self._frontier.dispatcher.on_change = self._wake
        if self._frontier.rules.may_render:
            self._open_browser()
        self._visitor = Visitor(self._crawler, worker, self._requests, self._pages)
        worker.start()

    def _open_browser(self) -> None:
        from archiver.crawl.rendering.pages import Pages  # a plain crawl need not load all this

        try:
            self._pages = Pages(self._worker)
        except UsageError as error:  # it has joined a crawl that another machine began
            self._worker.refuse(error)
        except OSError as error:
            self._worker.fail(error)

    def _close_spider(self, reason: str) -> None:
        if not internals.is_closing(self._engine):
            self._run(self._engine.close_spider_async(reason=reason))

    def _run(self, work: Any) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _wake(self) -> None:
        if not self._is_woken:
            self._is_woken = True
            self._loop.call_soon(self._start_visits)

    def _wake_at(self, time: float) -> None:
        if time < self._timer_time:
            if self._timer:
                self._timer.cancel()
            self._timer_time = time
            self._timer = self._loop.call_later(time - self._frontier.clock() + 0.0005, self._ring)

    def _ring(self) -> None:
        self._timer, self._timer_time = None, math.inf
        self._wake()

    def _start_visits(self) -> None:
        """Each sync and each freed connection brings it back, so it need not plan for those."""
        frontier, engine, recording = self._frontier, self._engine, self._worker.recording
        self._is_woken = False
        if not frontier.may_send or engine.paused or recording.is_backed_up:
            return
        is_behind = recording.congested or frontier.congested or self._visitor.congested
        if is_behind or engine.needs_backout():
            self._wake_at(frontier.clock() + _LOOK_AGAIN)
            return
        concurrency = min(frontier.rules.settings.concurrency, most_connections())
        for _ in range(_BURST):
            if frontier.active - self._worker.pacer.sleeping >= concurrency:
                return
            visit = frontier.next_visit()
            if visit is None:
                if frontier.may_send:
                    self._wake_at(frontier.dispatcher.next_time)
                return
            internals.hold_open(engine, visit)
            self._run(self._visit(visit))
        self._wake()

    async def _visit(self, visit: Visit) -> None:
        try:
            await self._visitor.run(visit)
        finally:
            internals.let_go(self._engine, visit)

    def has_pending_requests(self) -> bool:
        return not self._worker.is_idle

    def enqueue_request(self, request: Request) -> bool:
        """False if it repeats an earlier one, or is refused with a reason in the crawl log."""
        return self._requests.add(request, at_start=internals.is_reading_start(self._engine))

    def next_request(self) -> None:
        """The engine starts no download: each belongs to a visit."""

    def close(self, reason: str) -> Deferred[Any]:
        return deferred_from_coro(self._close())

    async def _close(self) -> None:
        worker = self._worker
        self._frontier.dispatcher.on_change = lambda: None
        if self._pages:
            await self._pages.close()
        await worker.leave()
        for name, value in self._frontier.totals.items():
            self._crawler.stats.set_value(f"archiver/{name.replace(' ', '/')}", value)
        if worker.gaps and self._crawler.settings.getbool("LOG_INSTALL_ROOT_HANDLER"):
            logger.warning("%s", worker.gaps)  # else `archiver crawl` says so, in its summary
        if unsent := len(self._frontier.outbox.requests):
            logger.warning("The crawl ended before %d requests of the spider were queued.", unsent)
