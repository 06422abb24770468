"""Keeps a frontier in step with the state, from a thread of its own, and survives losing it."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import TypeVar

from archiver.frontier.frontier import Frontier
from archiver.frontier.session import WorkerSession
from archiver.recording.journal import Settlement
from archiver.recording.writer import SegmentWriter
from archiver.state.base import Heartbeat, MovingError, SessionLostError, UnreachableError
from archiver.state.patience import warn_of_wait

logger = logging.getLogger(__name__)

T = TypeVar("T")
_TICK = 0.1
_UNTIL_SAFE = 6.0
_LEAST_PAUSE = 0.002
_IDLE_BEFORE_SEAL = 5.0  # while others are busy, more work is likely to come


class Syncer:
    def __init__(
        self,
        frontier: Frontier,
        session: WorkerSession,
        writer: SegmentWriter,
        urgent: asyncio.Event,
        describe: Callable[[], str | None],
    ) -> None:
        """`urgent` brings the next sync forward. `describe` gives news for `archiver status`."""
        self._frontier, self._session, self._writer = frontier, session, writer
        self._urgent, self._describe = urgent, describe
        self.thread = ThreadPoolExecutor(1, "state")
        self._committed: deque[tuple[Path | None, list[Settlement]]] = deque()
        self._idle_since: float | None = None
        self._unsealed = False

    async def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Runs a function on the state's thread."""
        return await asyncio.get_running_loop().run_in_executor(self.thread, function, *arguments)

    def note_commit(self, journal: Path | None, settled: list[Settlement]) -> None:
        """A segment is committed. Its journal is deleted once the state knows."""
        self._committed.append((journal, settled))
        self._urgent.set()

    async def pause(self) -> None:
        """Until the next sync is due."""
        await asyncio.sleep(_LEAST_PAUSE * (1 + min(self._frontier.active, 200) / 10))
        with suppress(TimeoutError):
            async with asyncio.timeout(min(_TICK, self._session.ttl / 4)):
                await self._urgent.wait()
        self._urgent.clear()

    async def sync(self) -> None:
        """Raises SessionLostError or UnreachableError, after which only `rejoin` helps."""
        committed = []
        while self._committed and self._session.may_report(self._committed[0][1]):
            committed.append(self._committed.popleft())
        done = [settlement for _, settled in committed for settlement in settled]
        request = self._frontier.prepare_sync(done, self._describe())
        report = await self.call(self._session.sync, request)
        if report.settled.tickets or request.outbox.skips:
            self._writer.settle(report.settled, request.outbox.skips)
            self._unsealed = True
        for journal, _ in committed:
            if journal:
                journal.unlink()
        self._frontier.apply_sync(request, report)
        self._seal_if_idle(report.heartbeat)
        self._frontier.dispatcher.on_change()

    async def sync_all_commits(self) -> None:
        """As `sync`, and again while a commit waits for its links to be safe."""
        deadline = monotonic() + _UNTIL_SAFE
        await self.sync()
        while self._committed and monotonic() < deadline:
            await asyncio.sleep(_TICK)
            await self.sync()

    def _seal_if_idle(self, heartbeat: Heartbeat) -> None:
        if not self._frontier.is_idle:
            self._idle_since = None
            return
        self._idle_since = self._idle_since or monotonic()
        is_last = not (heartbeat.queued or heartbeat.busy or heartbeat.deferred)
        if self._unsealed and (is_last or monotonic() - self._idle_since > _IDLE_BEFORE_SEAL):
            self._unsealed = False
            self._writer.seal()

    async def rejoin(self, cause: Exception, patience: float) -> bool:
        """False if the crawl is over. Raises UnreachableError after `patience` seconds."""
        # The state may have forgotten the last requests too, so their delay is waited out here.
        quiet = monotonic() + min(self._frontier.abandon_session(), self._session.ttl) + 2 * _TICK
        deadline = monotonic() + patience
        self._writer.seal()
        if isinstance(cause, MovingError):
            logger.warning("%s. The crawl waits for that.", cause)
        elif not isinstance(cause, SessionLostError):
            warn_of_wait(cause, patience)
        while not self._frontier.stopping:
            await asyncio.sleep(min(max(quiet - monotonic(), 0.2), 0.5))
            if monotonic() < quiet:
                continue
            try:
                return await self.call(self._session.join)
            except MovingError:
                deadline = monotonic() + patience
            except UnreachableError:
                if monotonic() > deadline:
                    raise
        return True
