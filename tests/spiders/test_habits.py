"""The spiders that people really write, run in the ways that they run them."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from tests.support.cli import ROOT, finish, run, start
from tests.support.crawls import captures, image, links, pages_hit, reasons, redirect, tree, urls
from tests.support.spiders import HEAD, PROJECT, QUICK, items, run_spider, seed, start_spider


def rows(path):
    with Path(path).open(newline="") as file:
        return [*csv.DictReader(file)]


def test_the_manuals_example_runs(site):
    manual = (ROOT / "docs/scrapy.md").read_text()
    source, command = re.findall(r"```\w+\n(.*?)```", manual, re.S)[:2]
    Path("titles.py").write_text(source.replace("http://127.0.0.1:8000/", site.url()))
    site["/"], site["/i"] = '<title>Home</title><img src="/i">', image()
    run(*command.split()[1:], program="scrapy")
    assert rows("titles.csv") == [{"url": site.url(), "title": "Home"}]
    assert site.url("/i") in urls()


@pytest.mark.parametrize("bases", ["ArchiveSpider, CrawlSpider", "CrawlSpider, ArchiveSpider"])
def test_rules_choose_what_callbacks_get_and_the_rest_is_archived(site, bases):
    site["/"], site["/list"] = links("/list", "/about"), links("/item/1", "/item/gone")
    site["/item/1"], site["/about"] = '<img src="/i">', "about"
    source = f"""
        from scrapy.linkextractors import LinkExtractor
        from scrapy.spiders import CrawlSpider, Rule

        class Mine({bases}):
            name = "mine"
            start_urls = ["{site.url()}"]
            rules = [Rule(LinkExtractor("list"))]
            rules += [Rule(LinkExtractor("item"), "parse", errback="miss")]

            def parse_start_url(self, response):
                yield {{"start": response.url}}

            def parse(self, response):
                yield {{"item": response.url}}

            def miss(self, failure):
                yield {{"missed": failure.request.url}}
    """
    assert sorted(pair for item in run_spider(source) for pair in item.items()) == [
        ("item", site.url("/item/1")),
        ("missed", site.url("/item/gone")),
        ("start", site.url()),
    ]
    assert sorted(pages_hit(site)) == ["/", "/about", "/i", "/item/1", "/item/gone", "/list"]


def test_a_sitemap_spider_keeps_its_start(site):
    site["/map.xml"] = f"<urlset><url><loc>{site.url('/a')}</loc></url></urlset>"
    site["/a"] = "page"
    source = f"""
        class Mine(ArchiveSpider, scrapy.spiders.SitemapSpider):
            name = "mine"
            sitemap_urls = ["{site.url("/map.xml")}"]
            sitemap_rules = [("", "page")]

            def page(self, response):
                yield {{"text": response.text}}
    """
    assert run_spider(source) == [{"text": "page"}]


def test_a_login_loaders_arguments_and_an_errback_that_goes_on(site):
    site["/login"] = '<form method=post action="/in"><input name=token value=7><input name=user>'
    site["/in"] = redirect("/list", 303, **{"Set-Cookie": "session=1"})
    site["/list"], site["/spare"] = "<h1>Tea</h1>", "<b>3</b>"
    source = """
        from collections import defaultdict
        from scrapy.loader import ItemLoader

        class Product(scrapy.Item):
            name, price = scrapy.Field(), scrapy.Field()

        class Names:
            def process_item(self, item):
                item["name"] = item["name"][0]
                return item

        class Mine(ArchiveSpider):
            name = "mine"
            custom_settings = {"ITEM_PIPELINES": {Names: 300}}

            def __init__(self, home, max_pages):
                super().__init__()
                self.home, self.pages = home, int(max_pages)

            def start_requests(self):
                counts = {"counts": defaultdict(int)}
                yield Request(self.home + "/login", self.log_in, cb_kwargs=counts)

            def log_in(self, response, counts):
                counts["pages"] += 1
                form = {"formdata": {"user": "me"}, "callback": self.listing}
                return scrapy.FormRequest.from_response(response, **form)

            async def listing(self, response):
                loader = ItemLoader(Product(), response=response)
                loader.add_css("name", "h1::text")
                meta = {"item": loader.load_item(), "cookiejar": 1}
                return [response.follow("/gone", self.price, errback=self.spare, meta=meta)]

            def spare(self, failure):
                yield failure.request.replace(url=self.home + "/spare")

            async def price(self, response):
                response.meta["item"]["price"] = response.css("b::text").get()
                yield response.meta["item"]

            def closed(self, reason):
                print(reason, self.pages, self.collection)
    """
    arguments = "-a", f"home={site.url('')}", "-a", "max_pages=9", "-a", "collection=tea"
    done = finish(start_spider(source, *arguments))
    assert (items(), done.stdout) == ([{"name": "Tea", "price": "3"}], "finished 9 tea\n")
    assert done.stderr.count("cookiejar has no effect") == 1
    sent = {hit.target: hit for hit in site.hits}
    assert sorted(sent["/in"].body.split(b"&")) == [b"token=7", b"user=me"]
    assert sent["/spare"].headers["cookie"] == "session=1"


def test_a_copied_request_is_scoped_and_deduplicated_and_the_log_says_so(site):
    site["/d/"] = site["/d/next"] = site["/out"] = "fine"
    source = """
        class Mine(ArchiveSpider):
            name = "mine"
            parse_all = False

            async def parse(self, response):
                return [response.request.replace(url=response.urljoin(p)) for p in ("next", "/out")]
    """
    done = finish(start_spider(source, *seed(site, "/d/")))
    assert (pages_hit(site), reasons()) == (["/d/", "/d/next"], {site.url("/out"): "out-of-scope"})
    assert done.stderr.count("is outside the crawl's scope") == 1


def test_a_title_is_no_formula_in_the_plain_spiders_csv(site):
    site["/"] = "<title>=1+1</title>"
    feeds = "-o", "out.csv", "-o", "out.jl"
    run("crawl", "archive", *seed(site), *feeds, *QUICK, program="scrapy", env=PROJECT)
    assert (rows("out.csv")[-1]["title"], items()[-1]["title"]) == ("'=1+1", "=1+1")


TITLES = """
    class Mine(ArchiveSpider):
        name = "mine"

        def parse(self, response):
            yield {"url": response.url}
"""


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("CrawlerProcess", {}),
        ("CrawlerProcess", {"ASYNCIO_EVENT_LOOP": "uvloop.Loop"}),
        ("AsyncCrawlerProcess", {"ADDONS": {"archiver.Addon": 0}}),
    ],
)
def test_a_script_runs_it(site, kind, more):
    tree(site, 3)
    settings = {"FEEDS": {"out.jl": {"format": "jl"}}, "DOWNLOAD_DELAY": 0, **more}
    script = f"""
process = scrapy.crawler.{kind}({settings})
process.crawl(Mine, seeds="{site.url("/0")}")
process.start()
"""
    Path("go.py").write_text(HEAD + "import scrapy.crawler\n" + dedent(TITLES) + script)
    finish(
        subprocess.Popen([sys.executable, "go.py"], stderr=subprocess.PIPE, text=True), timeout=40
    )
    assert (len(items()), len(captures())) == (3, 4)


def test_two_workers_share_the_spiders_requests(site, redis_server):
    tree(site, 4, delay=0.1)
    source = f"""
        class Mine(ArchiveSpider):
            name = "mine"

            async def start(self):
                for n in range(8):
                    url = f"http://site{{n}}.test:{site.port}/0"
                    yield Request(url, self.page, cb_kwargs={{"n": n}}, dont_filter=True)

            def page(self, response, n):
                yield {{"n": n, "url": response.url}}
                yield from response.follow_all(css="a", callback=self.page, cb_kwargs={{"n": n}})
    """
    Path("mine.py").write_text(HEAD + dedent(source))
    shared = "-s", f"REDIS_URL={redis_server.url}", "-a", "resolve=*=127.0.0.1", "-a", "crawl_id=c"
    command = "runspider", "mine.py", *shared, *QUICK, "-o"
    for process in [start(*command, f"{n}.jl", program="scrapy", env=PROJECT) for n in "ab"]:
        finish(process)
    lines = [line for path in Path().glob("?.jl") for line in path.read_text().splitlines()]
    assert sorted((item["n"], item["url"]) for item in map(json.loads, lines)) == [
        (n, site.url(f"/{page}", f"site{n}.test")) for n in range(8) for page in range(4)
    ]


@pytest.mark.parametrize("env", [PROJECT, {}], ids=["our project", "no project"])
def test_a_pipeline_that_cannot_open_ends_the_process_and_the_crawl_resumes(site, env):
    site["/"] = "home"
    source = """
        class Database:
            def open_spider(self):
                raise ConnectionError("no database")
    """
    Path("mine.py").write_text(HEAD + dedent(source) + dedent(TITLES))
    command = "runspider", "mine.py", *seed(site), "-o", "out.jl", *QUICK
    broken = "-s", 'ITEM_PIPELINES={"mine.Database": 1}'
    process = start(*command, *broken, program="scrapy", env=env)
    assert "no database" in process.communicate(timeout=40)[1]
    assert process.returncode == 1
    run(*command, program="scrapy", env=env)
    assert items() == [{"url": site.url()}]


def test_an_errback_hears_of_a_middlewares_error(site):
    site["/"] = links("/bad")
    source = """
        class Buggy:
            def process_request(self, request):
                assert not request.url.endswith("/bad")

        class Mine(ArchiveSpider):
            name = "mine"
            custom_settings = {"DOWNLOADER_MIDDLEWARES": {Buggy: 543}}

            def parse(self, response):
                pass

            def failed(self, failure):
                yield {"error": failure.type.__name__}
    """
    start_spider(source, *seed(site)).communicate(timeout=120)
    assert items() == [{"error": "AssertionError"}]
    assert reasons() == {site.url("/bad"): "internal-error"}


def test_an_ordinary_spider_in_our_project_is_sent_to_the_add_on():
    process = start_spider("class Mine(scrapy.Spider): name = 'mine'")
    assert "archiver.Addon" in process.communicate(timeout=120)[1]
    assert process.returncode == 1
