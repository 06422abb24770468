"""Decides which visit starts next, among the lanes that this worker holds."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any, TypeVar

from archiver.frontier.lane import LONGEST_HOLD, Lane
from archiver.frontier.visit import PostponedError, Visit

T = TypeVar("T")
# Starts in one turn of the event loop. More would move in waves, and a busy worker would take its
# own lag for slow servers.
_BURST = 16


class Dispatcher:
    def __init__(
        self,
        concurrency: int,
        passes: Callable[[Visit], bool],
        needs_state: Callable[[bool], None],
    ) -> None:
        """`passes` may refuse a visit, and has then finished it. `needs_state` asks for a sync."""
        self.lanes: dict[str, Lane] = {}
        self.changed: set[Lane] = set()  # lanes that may want a refill or a release
        self.wake: Callable[[], None] = lambda: None
        self.fence = 0.0  # no request starts after this, since the lease may have run out
        self.stopping = False
        self.active = 0
        self._sleeping = self._burst = 0
        self._concurrency = concurrency
        self._passes, self._needs_state = passes, needs_state
        self._ready: deque[Lane] = deque()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._interrupted = False

    @property
    def backlog(self) -> int:
        """Lanes that could start a visit now."""
        return len(self._ready)

    def next_visit(self) -> Visit | None:
        now = monotonic()
        if self.stopping or now >= self.fence or self._burst >= _BURST:
            return None
        while self._ready and self.active - self._sleeping < self._concurrency:
            lane = self._ready.popleft()
            lane.listed, start = False, lane.next_start()
            visit = lane.take(now) if lane.held and start is not None and start <= now else None
            if visit is not None and self._passes(visit):
                visit.started, visit.unsent = now, True
                lane.active += 1
                lane.unsent += 1
                self.active += 1
                self._burst += 1
                if self._burst == 1:
                    asyncio.get_running_loop().call_soon(self._end_burst)
                self.consider(lane)
                return visit
            self.consider(lane)
        return None

    def _end_burst(self) -> None:
        self._burst = 0
        if self._ready:
            self.wake()

    def consider(self, lane: Lane) -> None:
        """To be called after anything that may change when a lane can start a visit."""
        if not lane.held:
            return
        self.changed.add(lane)
        start = lane.next_start()
        if start is None:
            if not lane.waiting and lane.active < lane.connections:
                self._needs_state(lane.more is not None and lane.opens <= monotonic())
            return
        wait = start - monotonic()
        if wait <= 0:
            if not lane.listed:
                lane.listed = True
                self._ready.append(lane)
                self.wake()
        else:
            if lane.timer:
                lane.timer.cancel()
            loop = asyncio.get_running_loop()
            lane.timer = loop.call_later(wait + 0.0005, self.consider, lane)

    def drop(self, lane: Lane) -> None:
        lane.held = False
        if lane.timer:
            lane.timer.cancel()
        del self.lanes[lane.domain]
        self.changed.discard(lane)

    async def wait_turn(self, visit: Visit) -> None:
        """Returns when the lane may be asked, or postpones the visit if that is not soon."""
        lane = visit.lane
        while (wait := lane.opens - monotonic()) > 0:
            # The hops of a robots.txt are in no queue, so postponing one would start them over.
            if (
                wait > LONGEST_HOLD + lane.gap * (visit.ticket is None)
                or self.stopping
                or not lane.held
            ):
                raise PostponedError
            self._sleeping += 1
            self.wake()
            try:
                await asyncio.sleep(min(wait + 0.0005, 1))
            finally:
                self._sleeping -= 1

    async def pace(self, visit: Visit) -> None:
        """The last step before a request is written."""
        lane = visit.lane
        if lane.opens > monotonic():
            await self.wait_turn(visit)
        if self.stopping or not lane.held or monotonic() >= self.fence:
            raise PostponedError
        lane.stamp()
        self._mark_sent(visit)
        if lane.connections > 1 and lane.gap:
            self.consider(lane)

    def _mark_sent(self, visit: Visit) -> None:
        if visit.unsent:
            visit.unsent = False
            visit.lane.unsent -= 1

    def end(self, visit: Visit) -> None:
        """Frees the visit's connection, and takes it back if it is to be tried again."""
        lane = visit.lane
        self._mark_sent(visit)
        lane.active -= 1
        self.active -= 1
        if visit.retry_at is not None:
            lane.put(visit)
        self.consider(lane)
        if self._ready:
            self.wake()

    async def interruptible(self, work: Awaitable[T]) -> T:
        """Work that `interrupt` may cut short, which postpones its visit."""
        task = asyncio.current_task()
        assert task is not None
        self._tasks.add(task)
        try:
            return await work
        except asyncio.CancelledError:
            if not self._interrupted:
                raise
            task.uncancel()
            raise PostponedError from None
        finally:
            self._tasks.discard(task)

    def interrupt(self) -> None:
        self._interrupted = True
        for task in self._tasks:
            task.cancel()
