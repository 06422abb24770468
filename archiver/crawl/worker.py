"""One process's part in a crawl. The Scrapy components share it through their spider."""

import asyncio
import errno
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import TypeVar

from scrapy.crawler import Crawler

from archiver.archive.blocks import Blocks
from archiver.archive.core import Archive
from archiver.config.collection import Credential
from archiver.crawl.clients import Clients, net_options
from archiver.crawl.vitals import Vitals
from archiver.errors import ArchiverError, StoreError, sentence
from archiver.frontier.admission import Admission, record_end
from archiver.frontier.batcher import Batcher
from archiver.frontier.budget import Budget
from archiver.frontier.feed import Feed, FeedOptions
from archiver.frontier.frontier import Frontier
from archiver.frontier.intervals import history_for
from archiver.frontier.membership import Membership
from archiver.frontier.originals import Originals
from archiver.frontier.overrides import Overrides
from archiver.frontier.visit import Visit
from archiver.recording.recording import Recording
from archiver.state.base import SessionLostError, State, StateError, UnreachableError

logger = logging.getLogger(__name__)

T = TypeVar("T")
_GRACE = 1.5  # for downloads that are under way at a stop
_COMMIT_AT_STOP = 6.0
_COMMIT_AT_END = 60.0
_BLOCKS_INTERVAL = 1.0
_RESUME = "Nothing is lost: run the same command again to resume."


def worker_of(crawler: Crawler) -> "Worker":
    worker: Worker = crawler.spider.worker  # type: ignore[union-attr]
    return worker


def explain(error: Exception) -> ArchiverError:
    """The sentence with which a crawl stops."""
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if full or "No space left" in str(error) or "disk is full" in str(error):
        return ArchiverError(f"The disk is full ({sentence(error)}). Free some space. {_RESUME}")
    if not isinstance(error, ArchiverError | OSError):
        logger.error("An unexpected error stops the crawl", exc_info=error)
    return ArchiverError(f"{sentence(error).rstrip('.') or type(error).__name__}. {_RESUME}")


class Worker:
    def __init__(
        self,
        archive: Archive,
        state: State,
        admission: Admission,
        credentials: tuple[Credential, ...],
        feed: FeedOptions | None,
    ) -> None:
        self.archive, self.state, self.credentials = archive, state, credentials
        self.plan = admission.plan
        settings = self.settings = admission.settings
        self._loop = asyncio.get_event_loop()
        self.failure: ArchiverError | None = None
        self.ended: str | None = None  # why no more visits will start
        self.is_interrupted: Callable[[], bool] = lambda: False
        self.blocking = ThreadPoolExecutor(8, "reader")
        self._parser = ThreadPoolExecutor(1, "parser")  # one large document in memory at a time
        overrides = Overrides(self.plan.overrides)
        self.history = history_for(state, settings, overrides)
        self.recording = Recording(
            archive,
            state,
            self.history,
            settings,
            self.plan.record,
            lambda *args: self._from_thread(self.frontier.committed, *args),
            lambda error: self._from_thread(self.fail, error),
        )
        self.clients = Clients(
            net_options(settings, self.recording.folder.path), settings.protocols
        )
        self.originals = Originals(
            archive, self.history, self.recording.dedup, {*settings.extractors}
        )
        self._candidates = Batcher(self.blocking, self.originals.find)
        budget = Budget(settings, overrides)
        membership = Membership(state, self.history, admission, budget, self.recording.folder)
        if feed:
            membership.take_seeds = Feed(state, feed, settings, overrides).take
        self._max_idle = (feed.max_idle or float("inf")) if feed else 0.0
        self.frontier: Frontier = Frontier(
            admission, membership, budget, overrides, self.recording.writer, self._find_original
        )
        self.dispatcher = self.frontier.dispatcher
        self.vitals = Vitals(self.frontier, self.recording, settings)
        self._tasks: list[asyncio.Task[None]] = []
        self._joined = self._closing = self._committed = False

    def _from_thread(self, function: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(function, *arguments)

    async def in_thread(self, function: Callable[..., T], *arguments: object) -> T:
        return await self._loop.run_in_executor(self.blocking, function, *arguments)

    async def parse_aside(self, function: Callable[..., T], *arguments: object) -> T:
        return await self._loop.run_in_executor(self._parser, function, *arguments)

    def _find_original(self, visit: Visit) -> None:
        past = visit.past
        asks = self.settings.conditional and self.recording.dedup.enabled
        if asks and past and past.version and (past.etag or past.last_modified):
            visit.candidate = self._candidates.ask(past)

    def next_visit(self) -> Visit | None:
        if self.recording.congested or self.frontier.congested:
            if not self.recording.is_backed_up:
                self._loop.call_later(0.01, self.dispatcher.wake)
            return None
        return self.dispatcher.next_visit()

    def start(self) -> None:
        self._tasks = [self._loop.create_task(task) for task in (self._run(), self._watch())]

    def stop(self, reason: str) -> None:
        if self.ended is None:
            self.ended, self.dispatcher.stopping = reason, True
            self._loop.call_later(_GRACE, self.dispatcher.interrupt)
            self.dispatcher.wake()

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or explain(error)
        self.stop("error")

    async def _watch(self) -> None:
        """Looks for a stop, and for new blocks."""
        checked = monotonic()
        blocks: asyncio.Future[Blocks] | None = None
        while not self.is_interrupted():
            await asyncio.sleep(0.1)
            if blocks is None and monotonic() - checked > _BLOCKS_INTERVAL:
                blocks = self._loop.run_in_executor(self.blocking, Blocks.load, self.archive.store)
            elif blocks is not None and blocks.done():
                if blocks.exception() is None:  # else the store is down, and the old ones hold
                    self.frontier.blocks = blocks.result()
                blocks, checked = None, monotonic()
        self.stop("interrupted")

    async def _run(self) -> None:
        frontier, busy_at = self.frontier, monotonic()
        try:
            frontier.blocks = await self.in_thread(Blocks.load, self.archive.store)
            self._joined = await frontier.call(frontier.membership.join)
            while self._joined and not self._closing:
                try:
                    await frontier.sync()
                except (SessionLostError, UnreachableError) as error:
                    self._joined = False
                    self._joined = await frontier.rejoin(error) and not self.ended
                    continue
                if not frontier.is_drained:
                    busy_at = monotonic()
                elif monotonic() - busy_at >= self._max_idle:
                    self.stop("finished")
                await frontier.pause()
            self.stop("finished")
        except Exception as error:
            self._joined = False
            frontier.abandon_session()
            self.fail(error)

    async def _last_sync(self) -> None:
        try:
            if self._joined:
                self.frontier.membership.take_seeds = None
                await self.frontier.sync()
        except StateError as error:
            self._joined = False
            if self.ended != "finished":
                logger.warning("Some URLs may be fetched again: %s", error)

    async def seal(self) -> None:
        """Called once the last item has been written."""
        self.stop("interrupted")
        self._closing = True
        self.frontier.request_sync()
        if self._tasks:
            self._tasks[1].cancel()
            await self._tasks[0]
        await self._last_sync()
        await asyncio.to_thread(self.recording.writer.close)

    async def commit(self) -> None:
        patience = _COMMIT_AT_END if self.ended == "finished" else _COMMIT_AT_STOP
        self._committed = await asyncio.to_thread(self.recording.committer.close, patience)
        if not self._committed and self.failure is None:
            where = self.settings.work_folder
            self.fail(
                StoreError(f"The store is slow or down, so the last segments wait in {where}")
            )

    async def leave(self) -> None:
        try:
            await self._last_sync()
            # While anything is uncommitted the leases stay, so that recovery can settle them.
            settled = self._committed and self.recording.folder.is_empty()
            if self._joined and (settled or (self.ended == "finished" and not self.failure)):
                await self.frontier.call(self._leave)
            if self.frontier.membership.session is None:  # else recovery needs its name
                self.recording.tidy()
        except (ArchiverError, OSError) as error:
            self.fail(error)
        self.vitals.close()
        self.frontier.thread.shutdown(wait=False)
        self.blocking.shutdown(wait=False, cancel_futures=True)

    def _leave(self) -> None:
        self.frontier.membership.leave()
        if self.ended == "finished" and self.state.finish(self.plan.key, alone=self.plan.feed):
            info = self.state.crawls()[self.plan.record.collection]
            if info.key == self.plan.key:  # else the next crawl has begun, and has recorded it
                record_end(self.archive, info)
