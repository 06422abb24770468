"""Runs a spider that a test has written, with Scrapy's own command."""

import json
import re
from pathlib import Path
from textwrap import dedent

from tests.support.cli import ROOT, finish, start

HEAD = """
import scrapy
from scrapy import Request, signals
from scrapy.exceptions import CloseSpider, DontCloseSpider, DropItem, IgnoreRequest, StopDownload
from archiver.spiders.archive import ArchiveSpider
"""
QUICK = ("-s", "ARCHIVER_DELAY=0", "-s", "ARCHIVER_RETRY_DELAY=0.01", "-L", "WARNING")
PROJECT = {"SCRAPY_SETTINGS_MODULE": "archiver.settings", "PYTHONPATH": "."}


def start_spider(source, *arguments):
    Path("mine.py").write_text(HEAD + dedent(source))
    options = "-s", "SPIDER_MODULES=mine", "-O", "out.jl", *QUICK, *arguments
    return start("crawl", "mine", *options, program="scrapy", env=PROJECT)


def items():
    return [json.loads(line) for line in Path("out.jl").read_text().splitlines()]


def run_spider(source, *arguments):
    finish(start_spider(source, *arguments))
    return items()


def seed(site, path="/"):
    return "-a", f"seeds={site.url(path)}"


def manual_table(heading):
    """The cells of each row under this heading of docs/scrapy.md."""
    section = (ROOT / "docs/scrapy.md").read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    return [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]


def quoted(cell):
    return re.findall("`(.*?)`", cell)
