"""The download handler of the `archive` spiders, for every protocol."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from archiver.crawl.clients import Clients
from archiver.crawl.messages import ArchivedResponse, fields_of, trip_of
from archiver.crawl.worker import worker_of
from archiver.frontier.dispatch import Dispatcher


class ArchiveHandler:
    lazy = False

    def __init__(self, clients: Clients, dispatcher: Dispatcher) -> None:
        self._clients, self._dispatcher = clients, dispatcher

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        return cls(worker.clients, worker.dispatcher)

    async def download_request(self, request: Request) -> Response:
        trip = trip_of(request)
        fetch = trip.fetch
        if request.headers:  # from a user's middleware
            added = fields_of(request.headers)
            names = {name.lower() for name, _ in added}
            fetch.headers = [h for h in fetch.headers if h[0].lower() not in names] + added
        fetch.proxy = request.meta.get("proxy", fetch.proxy)
        work = self._clients.of(fetch.url).fetch(fetch)
        exchange = trip.exchange = await self._dispatcher.interruptible(work)
        request.meta["download_latency"] = exchange.latency
        return ArchivedResponse.of(exchange)

    async def close(self) -> None:
        await self._clients.close()
