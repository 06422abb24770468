"""Which waiting page is rendered next.

A tab for another site costs as much as a page or two, so a turn is passed on within its site for a
while. Then it goes to the page that has waited longest, if possible of a site that has no turn.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

SAME_SITE_SECONDS = 30.0


class Turns:
    def __init__(self, count: int) -> None:
        self._free = count
        self._sites: list[str] = []  # those that have a turn, once for each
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
            self._sites.append(site)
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
        self._sites.remove(site)
        now, turn = time.monotonic(), None
        if now < since + SAME_SITE_SECONDS:
            turn = self._first(lambda other: other == site)
        if turn is None:
            since = now
            turn = self._first(lambda other: other not in self._sites)
            turn = turn or self._first(lambda _: True)
        if turn is None:
            self._free += 1
        else:
            self._sites.append(self._waiting.pop(turn))
            turn.set_result(since)

    def _first(self, suits: Callable[[str], bool]) -> asyncio.Future[float] | None:
        waiting = self._waiting.items()
        return next((turn for turn, site in waiting if suits(site) and not turn.cancelled()), None)
