"""Scrapy's feed exports, in which a capture is a row of facts about it."""

from typing import Any

from scrapy import Spider
from scrapy.extensions.feedexport import FeedExporter

from archiver.recording.item import Fetched
from archiver.times import iso


class CaptureFeedExporter(FeedExporter):
    def item_scraped(self, item: Any, spider: Spider) -> None:
        super().item_scraped(_row(item) if isinstance(item, Fetched) else item, spider)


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
