"""Keeps the spider open until its sealed segments are in the store and in the catalog."""

from archiver.crawl.component import Component


class CommitPipeline(Component):
    """Uploads run beside the crawl, on the committer's thread, so items pass straight by."""

    async def close_spider(self) -> None:
        await self.worker.commit()
