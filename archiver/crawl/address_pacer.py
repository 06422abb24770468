"""Makes each request wait for its turn at its server's IP address, which all workers share."""

from archiver.crawl.batcher import Batcher
from archiver.crawl.download import Download, EndVisit
from archiver.crawl.pacer import Pacer
from archiver.frontier.address_limits import (
    LONGEST_BOOKING,
    AddressLimits,
    server_address,
    turn_name,
)
from archiver.frontier.frontier import Frontier
from archiver.frontier.visit import POSTPONED, Stage
from archiver.net.dial import permitted
from archiver.net.dns import Resolver
from archiver.net.errors import FetchError
from archiver.state.base import Turn
from archiver.web.links import Kind
from archiver.web.urls import host_of

_DIALLED = ("http:", "https:", "ftp:")  # another protocol's host may be no name in DNS
_LATEST = 0.5  # turns that a frozen worker has missed by more would all come at once
_ANY_WAIT = 1 << 30


def _can_be_postponed(download: Download) -> bool:
    """Not if its visit would have to start over, or a page in the browser waits for it."""
    if download.is_main:
        return not download.target.subrequest
    return download.target.kind is Kind.ROBOTS and download.visit.stage is Stage.WAITING


class AddressPacer:
    def __init__(
        self, frontier: Frontier, pacer: Pacer, resolver: Resolver, turns: Batcher[Turn, int]
    ) -> None:
        """`turns` is `State.book_turns`."""
        self._frontier, self._pacer, self._resolver, self._turns = frontier, pacer, resolver, turns
        self._limits = AddressLimits(frontier.rules)

    async def wait_turn(self, download: Download) -> None:
        """Returns when the server may be dialled, or postpones the visit if that is not soon."""
        fetch, settings = download.fetch, self._frontier.rules.settings
        # Behind a proxy, this machine need not be able to look names up, and must not try.
        is_direct = not download.request.meta.get("proxy", fetch.proxy)
        is_limited = settings.per_address or settings.per_network
        has_delay = download.visit.lane.pace.usual_gap > 0
        if is_direct and is_limited and has_delay and fetch.url.startswith(_DIALLED):
            await self._pacer.interruptible(self._wait(download))

    async def _wait(self, download: Download) -> None:
        host, clock = host_of(download.fetch.url), self._frontier.clock
        try:
            found = await self._resolver.resolve(host)
            address = server_address(permitted(host, found, download.fetch.allow_address))
        except FetchError:
            return  # the client comes to the same error, and reports it
        download.address = address
        longest = int(LONGEST_BOOKING * 1000) if _can_be_postponed(download) else _ANY_WAIT
        while limit := self._limits.limit(address):
            gap = download.visit.lane.pace.usual_gap / limit
            wait = await self._turns.ask(Turn(turn_name(address), gap * 1000, longest))
            if wait > longest:
                self._send_away(download, address, wait / 1000, gap)
            turn = clock() + wait / 1000
            if wait:
                await self._pacer.make_way(wait / 1000)
            if clock() < turn + _LATEST:
                return

    def _send_away(self, download: Download, address: str, wait: float, gap: float) -> None:
        frontier = self._frontier
        now, workers = frontier.clock(), frontier.heartbeat.workers if frontier.heartbeat else ()
        time = self._limits.return_time(address, now, wait, gap * max(1, len(workers)))
        # Past the crawl's own time limit, the domain's URLs are only logged.
        time = min(time, now + max(frontier.time_left(), 0.1))
        download.visit.lane.pace.pause_until(time, f"other domains at {address}")
        raise EndVisit(POSTPONED)

    def note_answer(self, download: Download) -> None:
        """To be called with each response."""
        head = download.exchange.head if download.exchange else None
        if download.address and head:
            self._limits.note_answer(download.address, head, self._frontier.clock())
