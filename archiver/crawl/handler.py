"""The download handler of the `archive` spiders, for every protocol."""

import asyncio
import logging
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from archiver.crawl.clients import Clients
from archiver.crawl.download import Download, download_of
from archiver.crawl.download_signals import DownloadSignals
from archiver.crawl.internals import heard_signals
from archiver.crawl.messages import fields_of, response_of
from archiver.crawl.orders import given_number
from archiver.crawl.pacer import Pacer
from archiver.crawl.worker import worker_of
from archiver.web.links import Kind

logger = logging.getLogger(__name__)


class ArchiveHandler:
    lazy = False

    def __init__(self, crawler: Crawler, clients: Clients, pacer: Pacer) -> None:
        self._crawler, self._clients, self._pacer = crawler, clients, pacer
        self._bind = crawler.settings["DOWNLOAD_BIND_ADDRESS"]
        self._warn_size = given_number(crawler.settings, "DOWNLOAD_WARNSIZE")

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        return cls(crawler, worker.clients, worker.pacer)

    async def download_request(self, request: Request) -> Response:
        download = download_of(request)
        _complete_fetch(download, request)
        if bind := request.meta.get("bindaddress", self._bind):
            download.fetch.bind = (bind, 0) if isinstance(bind, str) else tuple(bind)
        watcher = self._watch(download, request)
        work = self._clients.of(download.fetch.url).fetch(download.fetch)
        exchange = download.exchange = await self._pacer.interruptible(work)
        download.stop = watcher.stop if watcher else None
        request.meta["download_latency"] = exchange.latency
        if 0 < self._warn_size < exchange.body.size:
            logger.warning("%s is larger than DOWNLOAD_WARNSIZE.", exchange.url)
        if not download.needs_body:  # our own components read the exchange
            return Response(exchange.url, download.status)
        if exchange.body.spooled:
            return await asyncio.to_thread(response_of, exchange)
        return response_of(exchange)

    def _watch(self, download: Download, request: Request) -> DownloadSignals | None:
        crawler, fetch = self._crawler, download.fetch
        if heard_signals(crawler).isdisjoint((signals.headers_received, signals.bytes_received)):
            return None
        may_stop = download.target.kind is not Kind.ROBOTS  # cut short, it would allow everything
        watcher, is_wanted = DownloadSignals(crawler, request, may_stop=may_stop), fetch.on_head
        fetch.on_head = lambda head: watcher.on_head(head) and (not is_wanted or is_wanted(head))
        fetch.on_data = watcher.on_data
        return watcher

    async def close(self) -> None:
        await self._clients.close()


def _complete_fetch(download: Download, request: Request) -> None:
    """Takes over what the spider and the middlewares have put in the request."""
    fetch, meta = download.fetch, request.meta
    fetch.method, fetch.body = request.method, request.body
    fetch.headers = fields_of(request.headers)
    if spellings := download.spellings:
        fetch.headers = [(spellings.get(name, name), value) for name, value in fetch.headers]
    fetch.proxy = meta.get("proxy", fetch.proxy)
    fetch.max_size = meta.get("download_maxsize", fetch.max_size)
    fetch.total_timeout = meta.get("download_timeout", fetch.total_timeout)
