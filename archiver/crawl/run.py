"""Runs one worker in this process."""

import gc
import sys
from collections.abc import Callable, Mapping
from typing import Any

from scrapy.crawler import AsyncCrawlerProcess
from scrapy.settings import Settings
from scrapy.utils.misc import load_object

from archiver.crawl.worker import Worker, worker_of
from archiver.errors import UsageError
from archiver.frontier.plan import Order

_SPIDERS = {
    False: "archiver.spiders.archive.ArchiveSpider",
    True: "archiver.spiders.feed.ArchiveFeedSpider",
}


def run_spider(
    process: AsyncCrawlerProcess, spider: Any, arguments: dict[str, Any], stop: Callable[[], bool]
) -> Worker:
    """Raises what stopped the crawl, if it was not its end or `stop`."""
    crawler = process.create_crawler(spider)
    task = process.crawl(crawler, **arguments, stop=stop)
    # Responses leave almost no cycles, and looking for them often costs a tenth of the time.
    gc.freeze()
    gc.enable()
    gc.set_threshold(150_000, 10, 10)
    # The state and writer threads do short steps, and must not wait long for each.
    sys.setswitchinterval(0.001)
    # Scrapy's own handlers leave the process hanging after a signal that comes while it starts.
    process.start(install_signal_handlers=False)
    if not task.cancelled():
        task.result()
    worker = worker_of(crawler)
    if worker.failure:
        raise worker.failure
    return worker


def command_settings(scrapy: Mapping[str, str]) -> Settings:
    """The settings of `archiver crawl`, with those that -s gave."""
    settings = Settings()
    settings.setmodule("archiver.settings", "project")
    own_log = "LOG_LEVEL" in scrapy or "LOG_FILE" in scrapy
    settings.update({"SPIDER_MODULES": [], "LOG_INSTALL_ROOT_HANDLER": own_log}, "project")
    for name, value in scrapy.items():
        try:
            settings.set(name, value, "cmdline")
        except (ValueError, TypeError, AttributeError):  # Scrapy reads its tables at once
            raise UsageError(f"{name} must be a JSON object") from None
    return settings


def run_order(order: Order, scrapy: Mapping[str, str], stop: Callable[[], bool]) -> None:
    """For the command line, which has set up logging."""
    process = AsyncCrawlerProcess(command_settings(scrapy))
    run_spider(process, load_object(_SPIDERS[order.feed]), {"order": order}, stop)
