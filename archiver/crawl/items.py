"""Runs the item pipelines, and notes on a capture what they did to it."""

from functools import cached_property
from typing import Any

from scrapy.exceptions import DropItem

from archiver.crawl import internals
from archiver.recording.item import Fetched


class FinishingPipelines(internals.ItemPipelineManager):
    async def process_item_async(self, item: Any) -> Any:
        """For any item that the spider gave, a capture included."""
        assert self.crawler is not None
        stats = self.crawler.stats
        try:
            result = await super().process_item_async(item)
        except Exception as error:
            if isinstance(item, Fetched):
                item.error = error
            if isinstance(error, DropItem):
                stats.inc_value("item_dropped_count")
                stats.inc_value(f"item_dropped_reasons_count/{type(error).__name__}")
            raise
        stats.inc_value("item_scraped_count")
        return result

    async def process_capture(self, capture: Fetched) -> None:
        """For a capture that is no item of the spider's: most pipelines would not expect it."""
        try:
            await self._for_captures.process_item_async(capture)
        except Exception as error:
            capture.error = error

    @cached_property
    def _for_captures(self) -> internals.ItemPipelineManager:
        chosen = (p for p in internals.pipelines(self) if getattr(p, "sees_captures", False))
        return internals.ItemPipelineManager(*chosen, crawler=self.crawler)
