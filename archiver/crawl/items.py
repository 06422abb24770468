"""Runs the item pipelines, and finishes each item's visit whatever they do with it."""

from typing import Any

from scrapy.exceptions import DropItem
from scrapy.pipelines import ItemPipelineManager

from archiver.crawl.worker import worker_of
from archiver.recording.item import Fetched


class FinishingPipelines(ItemPipelineManager):
    async def process_item_async(self, item: Any) -> Any:
        assert self.crawler is not None
        if not isinstance(item, Fetched):
            return await super().process_item_async(item)
        worker, visit = worker_of(self.crawler), item.visit
        try:
            return await super().process_item_async(item)
        except DropItem as error:
            if visit is not None:
                worker.frontier.log("skipped", visit, "dropped", str(error))
            raise
        except Exception as error:
            visit = None  # it stays on its lease, for the next run
            worker.fail(error)
            raise
        finally:
            worker.frontier.finish(visit)
