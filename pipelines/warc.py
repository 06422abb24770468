"""Writes each capture to the open segment, which is sealed by size, by age and on close."""

from collections.abc import Awaitable, Callable
from typing import Any, Self

from scrapy.crawler import Crawler

from archiver.crawl.worker import worker_of
from archiver.recording.item import Fetched
from archiver.recording.recording import Recording


class WarcPipeline:
    sees_captures = True

    def __init__(self, recording: Recording, seal: Callable[[], Awaitable[None]]) -> None:
        self._recording, self._seal = recording, seal

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        return cls(worker.recording, worker.seal)

    def process_item(self, item: Any) -> Any:
        if isinstance(item, Fetched):
            self._recording.write(item)
        return item

    async def close_spider(self) -> None:
        await self._seal()
