"""Scrapy's downloader without its slots. The frontier has already kept each domain's delay."""

from scrapy import Request, Spider
from scrapy.core.downloader import Downloader
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred


class DirectDownloader(Downloader):
    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        self.active.add(request)
        return deferred_from_coro(self._fetch(request))

    async def _fetch(self, request: Request) -> Response | Request:
        try:
            return await self.middleware.download_async(
                self.handlers.download_request_async, request
            )
        finally:
            self.active.remove(request)

    def needs_backout(self) -> bool:
        return False
