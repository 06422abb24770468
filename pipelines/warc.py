"""Writes each item to the open segment, which is sealed by size, by age and on close."""

from archiver.crawl.component import Component
from archiver.recording.item import Fetched


class WarcPipeline(Component):
    def process_item(self, item: Fetched) -> Fetched:
        self.worker.recording.writer.write(item)
        return item

    async def close_spider(self) -> None:
        await self.worker.seal()
