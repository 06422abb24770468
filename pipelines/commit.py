"""Keeps the spider open until its sealed segments are in the store and in the catalog."""

from collections.abc import Awaitable, Callable
from typing import Self

from scrapy.crawler import Crawler

from archiver.crawl.worker import worker_of


class CommitPipeline:
    """Uploads run beside the crawl, on the committer's thread, so items pass straight by."""

    def __init__(self, commit: Callable[[], Awaitable[None]]) -> None:
        self._commit = commit

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(worker_of(crawler).commit)

    async def close_spider(self) -> None:
        await self._commit()
