"""Asks a server whether a URL has changed, when a 304 could be stored as a revisit."""

import asyncio
from concurrent.futures import Executor
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from archiver.crawl.download import EndVisit, download_of
from archiver.crawl.originals import Originals
from archiver.crawl.worker import worker_of
from archiver.frontier.visit import POSTPONED


class ConditionalMiddleware:
    def __init__(self, originals: Originals, threads: Executor) -> None:
        self._originals, self._threads = originals, threads

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        if worker.plan.first or not (
            worker.settings.conditional and worker.recording.dedup.enabled
        ):
            raise NotConfigured
        return cls(worker.originals, worker.blocking)

    async def process_request(self, request: Request) -> None:
        download = download_of(request)
        leased = download.visit.leased
        if not download.is_main or leased.original is None or leased.target.attempts:
            return
        download.original = await leased.original
        if download.original and (past := leased.past):
            asks = {"If-None-Match": past.etag, "If-Modified-Since": past.last_modified}
            for name, value in asks.items():
                if value and value.isprintable():
                    request.headers[name] = value.encode("latin-1", "replace")

    async def process_response(self, request: Request, response: Response) -> Response:
        download = download_of(request)
        row, target = download.original, download.target
        if download.status != 304 or row is None:
            return response
        if download.subrequest or self._originals.is_read_again(row, target.kind):
            loop = asyncio.get_running_loop()
            download.unchanged = await loop.run_in_executor(
                self._threads, self._originals.read, row
            )
            if download.unchanged is None:
                target.attempts += 1  # its links are needed, so it is asked for again, whole
                raise EndVisit(POSTPONED)
        return response
