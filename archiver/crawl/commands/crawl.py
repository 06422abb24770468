"""`scrapy crawl`, with this product's one-sentence errors and exit codes."""

import argparse
import logging
from typing import Any

from scrapy.commands import crawl
from scrapy.crawler import AsyncCrawlerProcess

from archiver.crawl.run import run_spider
from archiver.errors import ArchiverError
from archiver.frontier.outcome import check_seeds
from archiver.signals import StopSignals

logger = logging.getLogger(__name__)


class Command(crawl.Command):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process is not None
        loader = self.crawler_process.spider_loader
        spider = loader.load(args[0]) if len(args) == 1 and args[0] in loader.list() else None
        if is_ours(self.crawler_process, spider):
            self.exitcode = run_ours(self.crawler_process, spider, opts.spargs)
        else:
            super().run(args, opts)


def is_ours(process: Any, spider: Any) -> bool:
    """Whether it is ArchiveSpider or a subclass, in a process that `run_ours` can drive."""
    return isinstance(process, AsyncCrawlerProcess) and hasattr(spider, "feed_options")


def run_ours(process: Any, spider: Any, arguments: dict[str, Any]) -> int:
    """Runs the crawl, logs what stopped it, and gives the exit code."""
    try:
        worker = run_spider(process, spider, arguments, StopSignals())
        check_seeds(worker.archive, worker.plan.record)
    except ArchiverError as error:
        logger.log(logging.ERROR if error.exit_code else logging.INFO, "%s", error)
        return error.exit_code
    return 0
