"""A visit's bodies are freed when it ends, with no help from the garbage collector.

Nor are they decoded for Scrapy if none of the project's code would see them.
"""

from pathlib import Path

from tests.support.cli import run
from tests.support.crawls import seed_file, tree

COUNTER = """
import gc
from scrapy import signals
from archiver.crawl import handler
from archiver.exchange import Body

handler.response_of = None  # so that any call fails

class Counter:
    @classmethod
    def from_crawler(cls, crawler):
        counter = cls()
        crawler.signals.connect(counter.start, signals.engine_started)
        crawler.signals.connect(counter.count, signals.spider_closed)
        return counter

    def start(self):
        gc.disable()

    def count(self):
        print("bodies", sum(isinstance(each, Body) for each in gc.get_objects()))
"""


def test_no_body_outlives_its_visit(site):
    tree(site, 10)
    Path("counter.py").write_text(COUNTER)
    options = "--delay", "0", "-s", 'EXTENSIONS={"counter.Counter": 0}'
    said = run("crawl", *seed_file(site, 10), *options, env={"PYTHONPATH": "."}).stdout
    assert "110 responses" in said
    assert int(said.split("bodies ")[1].split()[0]) <= 2  # a thread may still hold its last
