"""Looks for a committed record with the same payload. The writer looks in its own segment."""

from concurrent.futures import Executor
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from archiver.crawl.batcher import Batcher
from archiver.crawl.worker import worker_of
from archiver.recording.item import Fetched
from archiver.recording.recording import Recording


class DedupPipeline:
    sees_captures = True

    def __init__(self, recording: Recording, state_thread: Executor) -> None:
        self._lookups = Batcher(state_thread, recording.find_originals, gather=0.025)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        if not worker.recording.dedup.enabled:
            raise NotConfigured
        return cls(worker.recording, worker.syncer.thread)

    async def process_item(self, item: Any) -> Any:
        if isinstance(item, Fetched) and (item.may_repeat or item.rendering):
            await self._lookups.ask(item)
        return item
