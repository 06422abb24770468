"""One process's part in a crawl: what it is made of, and how it starts and stops.

Each Scrapy component takes the parts that it uses from here, in its `from_crawler`.
"""

import asyncio
import errno
import logging
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic

from scrapy.crawler import Crawler

from archiver.archive.blocks import Blocks
from archiver.archive.core import Archive
from archiver.config.collection import Credential
from archiver.crawl.activity import Activity
from archiver.crawl.batcher import Batcher
from archiver.crawl.clients import Clients, net_options
from archiver.crawl.originals import Originals
from archiver.crawl.pacer import Pacer
from archiver.crawl.rendering.subrequest import Subrequest
from archiver.crawl.syncer import Syncer
from archiver.errors import ArchiverError, StoreError, UsageError, sentence
from archiver.frontier.admission import Admission, abandon, record_end
from archiver.frontier.domain_queue import LeasedUrl
from archiver.frontier.feed import Feed, FeedOptions
from archiver.frontier.frontier import Frontier
from archiver.frontier.intervals import history_for
from archiver.frontier.plan import STOPPED
from archiver.frontier.session import WorkerSession
from archiver.policy.gaps import Gaps
from archiver.recording.recording import Recording
from archiver.state.base import (
    CrawlInfo,
    EvictedError,
    SessionLostError,
    State,
    StateError,
    UnreachableError,
)
from archiver.state.patience import patiently
from archiver.web.links import Kind

logger = logging.getLogger(__name__)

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
    if isinstance(error, EvictedError):
        return error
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
        spider_reads: Callable[[Kind], bool],
    ) -> None:
        """`spider_reads` says which kinds of URL the spider's own code needs the body of."""
        self.archive, self.state, self.credentials = archive, state, credentials
        self.plan = admission.plan
        settings = self.settings = admission.settings
        self.failure: ArchiverError | None = None
        self.ended: str | None = None  # why no more visits will start
        self.gaps: Gaps | None = None  # of the whole crawl, once this worker has left
        self.is_interrupted: Callable[[], bool] = lambda: False
        self.on_idle: Callable[[], None] = lambda: None
        self.on_stop: Callable[[str], None] = lambda reason: None
        self._loop, self._urgent = asyncio.get_event_loop(), asyncio.Event()
        self.blocking = ThreadPoolExecutor(8, "reader")

        frontier = self.frontier = Frontier(admission, monotonic, self._urgent.set, self._look_up)
        self.pacer = Pacer(frontier)
        history = history_for(state, settings, frontier.rules.overrides)
        recording = self.recording = Recording(
            archive,
            state,
            history,
            settings,
            self.plan.record,
            lambda *arguments: self._from_thread(self.syncer.note_commit, *arguments),
            lambda error: self._from_thread(self.fail, error),
        )
        self.clients = Clients(net_options(settings, recording.folder.path), settings.protocols)
        parsed = {*settings.extractors}
        self.originals = Originals(archive, history, recording.dedup, parsed, spider_reads)
        self._original_lookups = Batcher(self.blocking, self.originals.find)
        self.session = WorkerSession(
            state, history, admission, frontier.budget, recording.folder.note_worker, monotonic
        )
        self._max_idle = 0.0
        if feed:
            self.session.take_seeds = Feed(state, feed, settings, frontier.rules.overrides).take
            self._max_idle = feed.max_idle or math.inf
        port, self._close_metrics = self._serve_metrics()
        describe = Activity(frontier, recording, port).describe
        self.syncer: Syncer = Syncer(
            frontier, self.session, recording.writer, self._urgent, describe
        )
        self._tasks: list[asyncio.Task[None]] = []
        self._joined = self._closing = self._committed = self._was_idle = False

    def _serve_metrics(self) -> tuple[int | None, Callable[[], None]]:
        """The port, and the function that closes it."""
        host, port = self.settings.metrics_host, self.settings.metrics_port
        if not port:
            return None, lambda: None
        from archiver.crawl.metrics import Metrics

        metrics = Metrics(self.frontier, self.recording.committer, host, port)
        return metrics.port, metrics.close

    def _from_thread(self, function: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(function, *arguments)

    def _look_up(self, url: LeasedUrl) -> None:
        """Starts to find the record that a 304 would point at, before the URL's turn comes."""
        past, target = url.past, url.target
        is_plain = not target.request and (
            not target.subrequest or Subrequest.unpack(target.subrequest).method == "GET"
        )
        asks = self.settings.conditional and self.recording.dedup.enabled and is_plain
        if asks and past and past.version and (past.etag or past.last_modified):
            url.original = self._original_lookups.ask(past)

    @property
    def is_idle(self) -> bool:
        """The whole crawl has nothing left to fetch, and has waited its time for pushed seeds."""
        return self._was_idle and self.frontier.is_drained

    def start(self) -> None:
        """Joins the crawl, and syncs with it until `seal`."""
        self._tasks = [self._loop.create_task(task) for task in (self._run(), self._watch())]

    def stop(self, reason: str) -> None:
        """Starts no more visits, and gives those under way a moment. The first reason stays."""
        if self.ended is None:
            self.ended, self.frontier.stopping = reason, True
            self._loop.call_later(_GRACE, self.pacer.interrupt)
            self.on_stop(reason)

    def fail(self, error: Exception) -> None:
        """Stops because of an error that is not one URL's."""
        self.failure = self.failure or explain(error)
        self.stop("error")

    def refuse(self, error: UsageError) -> None:
        """Stops because this machine lacks what the crawl needs. The error says what to do."""
        self.failure = self.failure or error
        self.stop("error")

    def _stop_as_told(self) -> None:
        self.stop("finished" if self.is_idle else "interrupted")

    async def _watch(self) -> None:
        """Looks for a stop, and for new blocks."""
        checked = monotonic()
        blocks: asyncio.Future[Blocks] | None = None
        while not self.is_interrupted():
            await asyncio.sleep(0.1)
            if blocks is None and monotonic() - checked > _BLOCKS_INTERVAL:
                blocks = self._load_blocks()
            elif blocks is not None and blocks.done():
                if blocks.exception() is None:  # else the store is down, and the old ones hold
                    self.frontier.blocks = blocks.result()
                blocks, checked = None, monotonic()
        self._stop_as_told()

    def _load_blocks(self) -> asyncio.Future[Blocks]:
        return self._loop.run_in_executor(self.blocking, Blocks.load, self.archive.store)

    async def _run(self) -> None:
        syncer, busy_at = self.syncer, monotonic()
        try:
            self.frontier.blocks = await self._load_blocks()
            try:
                self._joined = await syncer.call(self.session.join)
            except UnreachableError as error:
                await self._rejoin(error)
            while self._joined and not self._closing:
                try:
                    await syncer.sync()
                except (SessionLostError, UnreachableError) as error:
                    await self._rejoin(error)
                    continue
                if self.frontier.is_stopped:
                    self.stop(STOPPED)
                if not self.frontier.is_drained:
                    busy_at, self._was_idle = monotonic(), False
                elif not self._was_idle and monotonic() - busy_at >= self._max_idle:
                    self._was_idle = True
                    self.on_idle()
                await syncer.pause()
            self.stop("finished")
        except Exception as error:
            self._joined = False
            self.frontier.abandon_session()
            self.fail(error)

    async def _rejoin(self, cause: StateError) -> None:
        self._joined = False
        joined = await self.syncer.rejoin(cause, self.settings.state_patience)
        self._joined = joined and not self.ended

    async def _last_sync(self) -> None:
        try:
            if self._joined:
                self.session.take_seeds = None
                await self.syncer.sync_all_commits()
        except StateError as error:
            self._joined = False
            if self.ended != "finished":
                logger.warning("Some URLs may be fetched again: %s", error)

    async def seal(self) -> None:
        """To be called once the last visit has ended."""
        self._stop_as_told()
        self._closing = True
        self._urgent.set()
        if self._tasks:
            self._tasks[1].cancel()
            await self._tasks[0]
        await self._last_sync()
        await asyncio.to_thread(self.recording.writer.close)

    async def commit(self) -> None:
        """Waits for the sealed segments' commits, and fails if the store takes too long."""
        patience = _COMMIT_AT_END if self.ended in ("finished", STOPPED) else _COMMIT_AT_STOP
        self._committed = await asyncio.to_thread(self.recording.committer.close, patience)
        if not self._committed and self.failure is None:
            where = self.settings.work_folder
            self.fail(
                StoreError(f"The store is slow or down, so the last segments wait in {where}")
            )

    async def leave(self) -> None:
        """Gives up the leases, and ends the crawl if nothing is left of it."""
        try:
            await self._last_sync()
            # While anything is uncommitted the leases stay, so that recovery can settle them.
            settled = self._committed and self.recording.folder.is_empty()
            if self.ended == "finished" and not self.failure and self.session.is_open:
                await self.syncer.call(patiently, self._leave, self.settings.state_patience)
            elif self._joined and settled:
                await self.syncer.call(self._leave)
            if not self.session.is_open:  # else recovery needs its name
                self.recording.tidy()
        except (ArchiverError, OSError) as error:
            self.fail(error)
        if self.failure is not None:
            await self.syncer.call(self._abandon_if_evicted)
        heartbeat = self.frontier.heartbeat
        self.gaps = Gaps.of(heartbeat.counts if heartbeat else self.frontier.totals)
        self._close_metrics()
        self.syncer.thread.shutdown(wait=False)
        self.blocking.shutdown(wait=False, cancel_futures=True)

    def _leave(self) -> None:
        self.session.leave()
        if self.ended == "finished" and self.state.finish(self.plan.key, alone=self.plan.feed):
            info = self.state.crawls()[self.plan.slot]
            if info.key == self.plan.key:  # else the next crawl has begun, and has recorded it
                record_end(self.archive, info)

    def _abandon_if_evicted(self) -> None:
        """A crawl whose queue has holes must not be resumed, and then called finished."""
        try:
            self.state.check(self.plan.key)
        except EvictedError as error:
            self.failure = error  # whatever went wrong first, this was its cause
            known = CrawlInfo(
                self.plan.key, self.plan.dump(), True, False, {**self.frontier.totals}
            )
            with suppress(ArchiverError):
                abandon(self.archive, self.state, known)
        except ArchiverError:
            pass  # the failure is reported already
