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
        ours = args in (["archive"], ["archive_feed"])
        if not (ours and isinstance(process, AsyncCrawlerProcess)):
            super().run(args, opts)
            return
        try:
            worker = run_spider(process, args[0], opts.spargs, StopSignals())
            check_seeds(worker.archive, worker.plan.record)
        except ArchiverError as error:
            logger.log(logging.ERROR if error.exit_code else logging.INFO, "%s", error)
            self.exitcode = error.exit_code
