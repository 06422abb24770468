"""Runs the item pipelines, and notes on a capture what they did to it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from scrapy import signals
from scrapy.exceptions import DropItem

from archiver.crawl import internals
from archiver.crawl.own_middlewares import is_ours, methods_of
from archiver.recording.item import Fetched

ITEM_SIGNALS = (signals.item_scraped, signals.item_dropped, signals.item_error)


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

    def is_watched(self) -> bool:
        """Whether any code of a project's would see an item: a pipeline, a listener or a log."""
        assert self.crawler is not None
        has_listener = not internals.heard_signals(self.crawler).isdisjoint(ITEM_SIGNALS)
        return has_listener or not self._is_all_ours

    async def process_unwatched(self, capture: Fetched) -> None:
        """For a capture that only our pipelines see. It skips Scrapy's checks and signals."""
        assert self.crawler is not None
        try:
            for step in self._steps:
                if (result := step(capture)) is not capture:
                    await result
        except Exception as error:
            capture.error = error
        else:
            self.crawler.stats.inc_value("item_scraped_count")

    async def process_capture(self, capture: Fetched) -> None:
        """For a capture that is no item of the spider's: most pipelines would not expect it."""
        try:
            await self._for_captures.process_item_async(capture)
        except Exception as error:
            capture.error = error

    @cached_property
    def _is_all_ours(self) -> bool:
        assert self.crawler is not None
        return all(map(is_ours, (self, self.crawler.logformatter, *internals.pipelines(self))))

    @cached_property
    def _steps(self) -> list[Callable[..., Any]]:
        return methods_of(internals.pipelines(self), "process_item")

    @cached_property
    def _for_captures(self) -> internals.ItemPipelineManager:
        chosen = (p for p in internals.pipelines(self) if getattr(p, "sees_captures", False))
        return internals.ItemPipelineManager(*chosen, crawler=self.crawler)
