"""Scrapy's core statistics, without a signal for each response and item."""

from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.corestats import CoreStats
from scrapy.statscollectors import MemoryStatsCollector


class QuickStatsCollector(MemoryStatsCollector):
    """Scrapy's own raises and catches an error at each look-up, to warn of an old argument."""

    __getattribute__ = object.__getattribute__


class CrawlStats(CoreStats):
    """The downloader and the item processor count responses and items themselves.

    A listener to any of those signals would also make the handler decode every body for it.
    """

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        stats = super().from_crawler(crawler)
        crawler.signals.disconnect(stats.item_scraped, signals.item_scraped)
        crawler.signals.disconnect(stats.item_dropped, signals.item_dropped)
        crawler.signals.disconnect(stats.response_received, signals.response_received)
        return stats
