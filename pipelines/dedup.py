"""Looks for a committed record with the same payload. The writer looks in its own segment."""

from contextlib import suppress

from scrapy.exceptions import NotConfigured

from archiver.crawl.component import Component
from archiver.crawl.worker import Worker
from archiver.frontier.batcher import Batcher
from archiver.recording.item import Fetched
from archiver.state.base import StateError


class DedupPipeline(Component):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._policy = worker.recording.dedup
        if not self._policy.enabled:
            raise NotConfigured
        self._originals = Batcher(self.frontier.thread, worker.history.originals, gather=0.01)

    async def process_item(self, item: Fetched) -> Fetched:
        if item.original is None and self._policy.may_repeat(item.exchange):
            item.may_repeat = True
            with suppress(StateError):  # then it is stored whole
                original = await self._originals.ask((item.domain, item.digest))
                if original and self._policy.accepts(original, item.exchange.body.size):
                    item.original = original
        return item
