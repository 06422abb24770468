"""Scrapy's feed exports, in which a capture is a row of facts about it."""

from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exporters import CsvItemExporter
from scrapy.extensions.feedexport import FeedExporter

from archiver.recording.item import Fetched
from archiver.times import iso

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class _Row(dict[str, Any]):
    """The facts about a capture."""


class _CsvExporter(CsvItemExporter):
    """A page's title must stay text in a spreadsheet. A spider's own items are left as they are."""

    def export_item(self, item: Any) -> None:
        if isinstance(item, _Row):
            item = {name: _as_text(value) for name, value in item.items()}
        super().export_item(item)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


class CaptureFeedExporter(FeedExporter):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        if self.exporters.get("csv") is CsvItemExporter:
            self.exporters["csv"] = _CsvExporter

    def item_scraped(self, item: Any, spider: Spider) -> None:
        super().item_scraped(_Row(_row(item)) if isinstance(item, Fetched) else item, spider)


def _row(capture: Fetched) -> dict[str, Any]:
    exchange = capture.exchange
    mime, size = capture.unchanged or (exchange.mime, exchange.body.size)
    return {
        "url": exchange.url,
        "time": iso(exchange.time),
        "status": exchange.head.status if exchange.head else None,
        "mime": mime,
        "size": size,
        "title": capture.title,
    }
