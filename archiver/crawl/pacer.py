"""Makes each request wait for its domain's turn, and cuts the waiting short at a stop."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from archiver.crawl.clients import most_connections
from archiver.crawl.download import Download, EndVisit
from archiver.frontier.frontier import Frontier
from archiver.frontier.lane import LONGEST_HOLD
from archiver.frontier.visit import POSTPONED

T = TypeVar("T")


class Pacer:
    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier
        self.sleeping = 0  # visits that wait with no connection, and so make way for others
        self._tasks: set[asyncio.Task[Any]] = set()
        self._interrupted = False

    async def wait_turn(self, download: Download, *, connected: bool = False) -> None:
        """Returns when the domain may be asked, or postpones the visit if that is not soon."""
        frontier, lane = self._frontier, download.visit.lane
        while (wait := lane.pace.opens - frontier.clock()) > 0:
            # A robots.txt or a witness is in no queue, so postponing it would start it over.
            is_long = wait > LONGEST_HOLD and download.is_main
            if is_long or frontier.stopping or lane.is_paused or not lane.lease.held:
                raise EndVisit(POSTPONED)
            step = min(wait + 0.0005, 1)
            await (asyncio.sleep(step) if connected else self.make_way(step))

    async def make_way(self, seconds: float) -> None:
        """Sleeps, and lets another visit have the connection meanwhile."""
        frontier = self._frontier
        self.sleeping += 1
        frontier.dispatcher.on_change()
        try:
            await asyncio.sleep(seconds)
            while frontier.active - self.sleeping >= most_connections():
                await asyncio.sleep(0.05)
        finally:
            self.sleeping -= 1

    async def before_request(self, download: Download) -> None:
        """The last step before a request is written."""
        frontier, lane = self._frontier, download.visit.lane
        if lane.pace.opens > frontier.clock():
            await self.wait_turn(download, connected=True)
        if lane.is_paused or not (frontier.may_send and lane.lease.held):
            raise EndVisit(POSTPONED)
        frontier.note_request(download.visit)
        download.is_sent = True
        if lane.pace.gap:  # on a busy machine, the write that follows can come much later
            asyncio.get_running_loop().call_soon(lambda: lane.pace.note_written(frontier.clock()))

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
            raise EndVisit(POSTPONED) from None
        finally:
            self._tasks.discard(task)

    def interrupt(self) -> None:
        self._interrupted = True
        for task in self._tasks:
            task.cancel()
