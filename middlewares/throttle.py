"""Holds each request to its domain's and its address's pace, which slows when the server asks."""

import time
from collections.abc import Callable
from functools import partial
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from archiver.crawl.address_pacer import AddressPacer
from archiver.crawl.batcher import Batcher
from archiver.crawl.download import download_of
from archiver.crawl.pacer import Pacer
from archiver.crawl.worker import worker_of
from archiver.frontier.pace import back_off
from archiver.net.errors import FetchError
from archiver.policy.rules import Rules
from archiver.reasons import Reason
from archiver.web.retry_after import retry_after

# The server was dialled and no request followed. The next attempt keeps the delay all the same.
_DIALLED = (Reason.TLS, Reason.CERTIFICATE)
_LONGEST_ASIDE = 7 * 86400


class ThrottleMiddleware:
    def __init__(
        self, pacer: Pacer, addresses: AddressPacer, rules: Rules, time_left: Callable[[], float]
    ) -> None:
        self._pacer, self._addresses = pacer, addresses
        self._rules, self._time_left = rules, time_left

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        frontier, turns = worker.frontier, Batcher(worker.syncer.thread, worker.state.book_turns)
        addresses = AddressPacer(frontier, worker.pacer, worker.clients.resolver, turns)
        return cls(worker.pacer, addresses, frontier.rules, frontier.time_left)

    async def process_request(self, request: Request) -> None:
        download = download_of(request)
        # The long part of any wait comes before there is a connection to keep open.
        await self._pacer.wait_turn(download)
        if download.visit.lane.pace.delay:
            await self._addresses.wait_turn(download)
        download.fetch.pace = partial(self._pacer.before_request, download)

    def process_response(self, request: Request, response: Response) -> Response:
        download = download_of(request)
        exchange, pace = download.exchange, download.visit.lane.pace
        if exchange is None:
            return response
        pace.note_latency(exchange.latency)
        self._addresses.note_answer(download)
        head, settings = exchange.head, self._rules.settings
        if head is None or head.status not in (429, 503):
            return response
        now = time.monotonic()
        pause = retry_after(head.get("retry-after"), head.get("date"), time.time())
        if pause is None and head.status == 429:
            wait = back_off(settings.retry_delay, download.target.attempts + 1)
            pace.pause_until(now + wait, "back-off after HTTP 429")
        elif pause and pause > min(settings.max_pause, self._time_left()):
            pace.set_aside_until(now + min(pause, _LONGEST_ASIDE))
        elif pause:
            pace.pause_until(now + pause, f"Retry-After (HTTP {head.status})")
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if isinstance(exception, FetchError) and exception.reason in _DIALLED:
            download_of(request).visit.lane.pace.note_request(time.monotonic())
