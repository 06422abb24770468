"""One ADDONS line in somebody else's project."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.cli import ROOT, finish, get, run, start
from tests.support.crawls import (
    FILLER,
    all_stored_bytes,
    captures,
    links,
    redirect,
    text,
    tree,
    urls,
)
from tests.support.site import Raw, Reply, Until

PROJECT = {"PYTHONPATH": f"{ROOT / 'examples/addon'}:.", "SCRAPY_SETTINGS_MODULE": "shop.settings"}
STOCK = "scrapy.core.downloader.handlers.http11.HTTP11DownloadHandler"


def scrapy(*arguments, spider="titles"):
    return start("crawl", spider, "-L", "WARNING", *arguments, program="scrapy", env=PROJECT)


def scrape(site, *arguments):
    """The items, and the requests as the server saw them."""
    site.hits.clear()
    replies = iter([text("", 503), "<title>Flaky</title>"])
    site["/flaky"] = lambda _: next(replies)
    finish(scrapy("-a", f"url={site.url()}", "-O", "items.json", *arguments))
    items = sorted(json.loads(Path("items.json").read_text()), key=lambda item: item["url"])
    return items, sorted((hit.target, sorted(hit.headers.items())) for hit in site.hits)


@pytest.fixture
def shop(site):
    site["/robots.txt"] = text("User-agent: *\nDisallow: /private")
    home = "<title>Shop</title>" + links(
        "/old", "/private", "/flaky", "/packed", "/missing", "/big"
    )
    site["/"] = Reply(home, headers={"Set-Cookie": "basket=1"})
    site["/old"], site["/new"] = redirect("/new", 301), "<title>New</title>" + FILLER
    packed = gzip.compress(b"<title>Packed</title>")
    site["/packed"] = Reply(packed, headers={"Content-Encoding": "gzip"})
    site["/big"] = "<title>Big</title>" + " " * 20_000
    return site


def test_the_project_works_as_before_and_everything_is_archived(shop):
    limit = "-s", "DOWNLOAD_MAXSIZE=10000", "--nolog"
    before = scrape(shop, "-s", 'ADDONS={"archiver.Addon": null}', *limit)
    assert not Path("archive").exists()
    assert scrape(shop, *limit) == before
    assert [item["title"] for item in before[0]] == ["Shop", "Flaky", "New", "Packed"]
    rows = captures()
    assert sorted(row.url for row in rows) == sorted(map(shop.url, shop.targets()))
    assert not any(row.reconstructed for row in rows)
    assert get(shop.url("/packed"), "--raw") == shop["/packed"].body
    assert all(hit.raw in all_stored_bytes() for hit in shop.hits)
    scrape(shop)
    assert [row.type for row in captures(url=shop.url("/new"))] == ["response", "revisit"]
    assert captures(url=shop.url())[0].title == "Shop"
    run("verify")


@pytest.mark.parametrize(
    "change",
    [
        'DOWNLOAD_HANDLERS={"http": "own.Handler"}',
        "TWISTED_REACTOR=twisted.internet.pollreactor.PollReactor",
    ],
)
def test_records_from_another_handler_are_marked_as_reconstructed(shop, change):
    module, _, name = STOCK.rpartition(".")
    Path("own.py").write_text(f"from {module} import {name}\nclass Handler({name}): pass")
    items, _ = scrape(shop, "-s", change)
    assert len(items) == 5
    assert len(captures()) == len(shop.hits)
    assert all(row.reconstructed for row in captures())
    assert get(shop.url("/packed")) == b"<title>Packed</title>"
    run("verify")


def test_posts_cut_bodies_and_credentials(site):
    Path("forms.py").write_text(f"""
import scrapy
class Forms(scrapy.Spider):
    name = "forms"
    async def start(self):
        secret = {{"Authorization": "Bearer hunter2"}}
        yield scrapy.FormRequest("{site.url("/search")}", formdata={{"q": "x"}}, headers=secret)
        yield scrapy.Request("{site.url("/cut")}")
    def parse(self, response):
        yield {{"body": response.text}}
""")
    site["/search"] = "found"
    site["/cut"] = [Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nsome"), "whole"]
    finish(scrapy("-s", "SPIDER_MODULES=forms", "-O", "items.json", spider="forms"))
    assert sorted(i["body"] for i in json.loads(Path("items.json").read_text())) == [
        "found",
        "whole",
    ]
    assert [row.truncated for row in captures(url=site.url("/cut"))] == ["disconnect", None]
    assert captures(url=site.url("/search"))[0].method == "POST"
    assert b"\r\n\r\nq=x" in all_stored_bytes()
    assert b"hunter2" not in all_stored_bytes()


def test_a_project_on_scrapy_redis_archives_from_all_its_workers(site, redis_server):
    tree(site, 60, delay=0.1)
    # A worker that is kept at one start cannot take the other's from the shared queue.
    both = Until(lambda: {"/", "/extra"} <= {*site.targets()})
    site["/"], site["/extra"] = Reply(links("/0"), delay=both), Reply("extra", delay=both)
    theirs = {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "SCHEDULER_PERSIST": "1",
        "REDIS_URL": redis_server.url,
        "CONCURRENT_REQUESTS": "1",
    }
    arguments = [word for name, value in theirs.items() for word in ("-s", f"{name}={value}")]
    # Each has a start of its own, since scrapy-redis lets a worker with nothing to do exit.
    Path("pair.py").write_text(
        "import scrapy, shop.spider\n"
        "class Pair(shop.spider.TitlesSpider):\n"
        "    name = 'pair'\n"
        "    async def start(self):\n"
        "        yield scrapy.Request(self.url + self.first, dont_filter=True)\n"
    )
    arguments += ["-a", f"url={site.url()}", "-s", "SPIDER_MODULES=pair"]
    for worker in [scrapy(*arguments, "-a", f"first={n}", spider="pair") for n in ("", "extra")]:
        finish(worker)
    assert urls() == {
        site.url(path) for path in ("/", "/extra", "/robots.txt", *map("/{}".format, range(60)))
    }
    assert len(captures()) == len(site.hits)
    assert len({row.crawl for row in captures()}) == 2
    assert redis_server.client.scard("pair:dupefilter") == 60
