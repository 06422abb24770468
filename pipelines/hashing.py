"""Gives each capture the SHA-256 digest of its payload."""

import asyncio
from typing import Any, Self

from scrapy.crawler import Crawler

from archiver.crawl.worker import worker_of
from archiver.recording.item import Fetched
from archiver.recording.recording import Recording


class HashPipeline:
    sees_captures = True

    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(worker_of(crawler).recording)

    async def process_item(self, item: Any) -> Any:
        if not isinstance(item, Fetched):
            return item
        if item.exchange.body.spooled:
            await asyncio.to_thread(self._recording.hash, item)
        else:
            self._recording.hash(item)
        return item
