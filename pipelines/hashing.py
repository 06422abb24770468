"""Gives each payload its SHA-256 digest."""

from archiver.crawl.component import Component
from archiver.recording.item import Fetched
from archiver.warc.compose import payload_digest


class HashPipeline(Component):
    async def process_item(self, item: Fetched) -> Fetched:
        body = item.exchange.body
        if body.spooled:
            item.digest = await self.worker.in_thread(payload_digest, body)
        else:
            item.digest = payload_digest(body)
        return item
