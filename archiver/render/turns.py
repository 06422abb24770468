"""Which waiting page is rendered next.

A tab for another site costs as much as a page or two, so a turn is passed on within its site for
some seconds. After that it goes to the page that has waited longest.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

SAME_SITE_SECONDS = 10.0


class Turns:
    def __init__(self, count: int) -> None:
        self._free = count
        # Each waiter's site. It is told since when its turn has been with that site.
        self._waiting: dict[asyncio.Future[float], str] = {}

    def is_wanted_by(self, site: str) -> bool:
        return site in self._waiting.values()

    @asynccontextmanager
    async def take(self, site: str) -> AsyncIterator[None]:
        since = await self._wait(site)
        try:
            yield
        finally:
            self._pass_on(site, since)

    async def _wait(self, site: str) -> float:
        if self._free:
            self._free -= 1
            return time.monotonic()
        turn: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        self._waiting[turn] = site
        try:
            return await turn
        except asyncio.CancelledError:
            self._waiting.pop(turn, None)
            if not turn.cancelled():  # it was given the turn at the same moment
                self._pass_on(site, turn.result())
            raise

    def _pass_on(self, site: str, since: float) -> None:
        now, turn = time.monotonic(), None
        if now < since + SAME_SITE_SECONDS:
            turn = self._longest_waiting(site)
        if turn is None:
            turn, since = self._longest_waiting(None), now
        if turn is None:
            self._free += 1
        else:
            del self._waiting[turn]
            turn.set_result(since)

    def _longest_waiting(self, site: str | None) -> asyncio.Future[float] | None:
        for turn, its_site in self._waiting.items():
            if site in (None, its_site) and not turn.cancelled():
                return turn
        return None
