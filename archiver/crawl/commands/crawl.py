"""`scrapy crawl`, with this product's one-sentence errors and exit codes."""

import argparse
import logging

from scrapy.commands import crawl
from scrapy.crawler import AsyncCrawlerProcess

from archiver.crawl.run import run_spider
from archiver.errors import ArchiverError
from archiver.frontier.outcome import check_seeds
from archiver.signals import StopSignals

logger = logging.getLogger(__name__)


class Command(crawl.Command):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        process = self.crawler_process
        if not (isinstance(process, AsyncCrawlerProcess) and _is_ours(process, args)):
            super().run(args, opts)
            return
        try:
            worker = run_spider(process, args[0], opts.spargs, StopSignals())
            check_seeds(worker.archive, worker.plan.record)
        except ArchiverError as error:
            logger.log(logging.ERROR if error.exit_code else logging.INFO, "%s", error)
            self.exitcode = error.exit_code


def _is_ours(process: AsyncCrawlerProcess, args: list[str]) -> bool:
    """Whether the command names ArchiveSpider or a subclass."""
    if len(args) != 1 or args[0] not in process.spider_loader.list():
        return False
    return hasattr(process.spider_loader.load(args[0]), "feed_options")
