"""Each of Scrapy's signals is sent as the manual's table says, and its handlers are obeyed."""

import json
from pathlib import Path
from textwrap import dedent

import pytest
from scrapy import signals

from archiver.crawl.download_signals import declared_length
from archiver.web.head import parse_head
from tests.support.cli import finish, start
from tests.support.crawls import captures, links, pages_hit, reasons, text
from tests.support.site import Raw
from tests.support.spiders import HEAD, QUICK, manual_table, quoted, run_spider, seed, start_spider

TABLE = {name: quoted(row[1]) for row in manual_table("Signals") for name in quoted(row[0])}
TYPES = {
    "spider": "Spider",
    "request": "Request",
    "response": "Response",
    "failure": "Failure",
    "exception": "DropItem",
    "headers": "Headers",
    "slot": "FeedSlot",
    "robotparser": "object",
    "item": "dict",
    "reason": "str",
    "data": "bytes",
    "body_length": "int",
}
LISTENER = """
    import atexit, functools, json, pathlib

    heard, handlers = {}, []
    atexit.register(lambda: pathlib.Path("heard.json").write_text(json.dumps(heard)))

    class Picky:
        def process_item(self, item):
            if item["fate"] != "kept":
                raise {"dropped": DropItem, "broken": KeyError}[item["fate"]]("no")
            return item

    def listener(name):
        def hear(signal, sender, **given):
            heard[name] = {k: [c.__name__ for c in type(v).__mro__] for k, v in given.items()}
        handlers.append(hear)
        return hear

    class Mine(ArchiveSpider):
        name = "mine"
        custom_settings = {"ITEM_PIPELINES": {Picky: 1}, "MEMUSAGE_WARNING_MB": 1}

        @classmethod
        def from_crawler(cls, crawler, **arguments):
            for name, signal in vars(signals).items():
                if type(signal) is object:
                    crawler.signals.connect(listener(name), signal)
            return super().from_crawler(crawler, **arguments)

        def parse(self, response):
            yield from ({"fate": fate} for fate in ("kept", "dropped", "broken"))
            yield Request("file:///x")
            raise ValueError
"""


def test_the_table_has_every_signal():
    assert {*TABLE} == {name for name, value in vars(signals).items() if type(value) is object}


def test_each_signal_is_sent_with_its_arguments(site):
    site["/"] = "home"
    process = start_spider(LISTENER, *seed(site))
    process.communicate(timeout=120)
    heard = json.loads(Path("heard.json").read_text())
    assert {name: {*given} for name, given in heard.items()} == {
        name: {*arguments} for name, arguments in TABLE.items()
    }
    for given in heard.values():
        assert all(TYPES[argument] in types for argument, types in given.items())


def test_handlers_can_refuse_a_link_stop_a_download_and_pause_the_engine(site):
    site["/"], site["/after"] = links("/refused", "/head", "/body", "/after"), "fine"
    endless = b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"
    site["/head"], site["/body"] = Raw(endless, 600.0), Raw(endless + b"start", 600.0)
    source = """
        import asyncio

        class Mine(ArchiveSpider):
            name = "mine"

            async def start(self):
                for name in "request_scheduled headers_received bytes_received".split():
                    self.crawler.signals.connect(getattr(self, name), getattr(signals, name))
                self.crawler.signals.connect(self.sent, signals.request_reached_downloader)
                self.while_paused = 0
                yield Request(self.home)

            def request_scheduled(self, request):
                if request.url.endswith("/refused"):
                    raise IgnoreRequest("Not this one.")

            def headers_received(self, request):
                if request.url.endswith("/head"):
                    raise StopDownload

            def bytes_received(self, request):
                if request.url.endswith("/body"):
                    raise StopDownload(fail=False)

            def sent(self):
                self.while_paused += self.crawler.engine.paused

            def parse(self, response):
                if response.url == self.home:
                    self.crawler.engine.pause()
                    asyncio.get_running_loop().call_later(0.7, self.crawler.engine.unpause)
                else:
                    yield {response.text: [self.while_paused, *response.flags]}

            def failed(self, failure):
                yield {failure.request.url.rpartition("/")[2]: failure.type.__name__}
    """
    found = run_spider(source, "-a", f"home={site.url()}")
    assert {key: value for item in found for key, value in item.items()} == {
        "refused": "IgnoreRequest",
        "head": "StopDownload",
        "start": [0, "partial", "download_stopped"],
        "fine": [0],
    }
    assert sorted(pages_hit(site)) == ["/", "/after", "/body", "/head"]
    stopped = {site.url(path): "download-stopped" for path in ("/head", "/body")}
    assert reasons() == stopped | {site.url("/refused"): "dropped"}
    assert len(captures()) == 5


def test_a_handler_that_stops_all_but_pages_does_not_lift_robots_txt(site):
    site["/"], site["/robots.txt"] = links("/no"), text("User-agent: *\nDisallow: /no\n")
    source = """
        class Mine(ArchiveSpider):
            name = "mine"

            async def start(self):
                self.crawler.signals.connect(self.only_pages, signals.headers_received)
                yield Request(self.home)

            def only_pages(self, headers):
                if b"html" not in headers["Content-Type"]:
                    raise StopDownload(fail=False)
    """
    run_spider(source, "-a", f"home={site.url()}")
    assert site.targets() == ["/robots.txt", "/"]
    assert reasons() == {site.url("/no"): "robots"}


@pytest.mark.parametrize("connect", ["self.crawler.signals.connect", "dispatcher.connect"])
def test_a_listener_that_comes_late_hears_of_captures_and_all_are_counted(site, connect):
    site["/"], site["/a"] = links("/a"), "late"
    source = f"""
        import json, pathlib
        from pydispatch import dispatcher

        class Mine(ArchiveSpider):
            name = "mine"
            heard = []

            async def start(self):
                self.crawler.signals.connect(self.sent, signals.request_reached_downloader)
                yield Request(self.home)

            def sent(self, request):
                if request.url.endswith("/a"):
                    {connect}(self.scraped, signals.item_scraped)

            def scraped(self, item):
                self.heard.append(item.exchange.url)

            def closed(self, reason):
                counted = self.crawler.stats.get_value("item_scraped_count")
                pathlib.Path("heard.json").write_text(json.dumps([self.heard, counted]))
    """
    Path("mine.py").write_text(HEAD + dedent(source))
    finish(start("runspider", "mine.py", "-a", f"home={site.url()}", *QUICK, program="scrapy"))
    heard, counted = json.loads(Path("heard.json").read_text())
    assert site.url("/a") in heard
    assert site.url("/robots.txt") not in heard
    assert counted == 3


def test_a_length_that_no_body_can_have_is_unknown():
    for given, length in (("12", 12), ("-1", None), ("9" * 5000, None)):
        head = parse_head(f"HTTP/1.1 200 OK\r\nContent-Length: {given}\r\n\r\n".encode())
        assert declared_length(head) == length
