"""`scrapy runspider`, with this product's one-sentence errors and exit codes."""

import argparse
from pathlib import Path

from scrapy.commands import runspider

from archiver.crawl import internals
from archiver.crawl.commands.crawl import is_ours, run_ours


class Command(runspider.Command):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        spider = internals.spider_in_file(Path(args[0])) if len(args) == 1 else None
        if is_ours(self.crawler_process, spider):
            self.exitcode = run_ours(self.crawler_process, spider, opts.spargs)
        else:
            super().run(args, opts)
