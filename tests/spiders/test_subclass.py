"""A subclass of ArchiveSpider is a spider like any other, and the site is archived besides."""

import gzip
from pathlib import Path
from textwrap import dedent

import pytest

from tests.support.cli import finish, start, wait_for
from tests.support.crawls import (
    FILLER,
    all_stored_bytes,
    captures,
    image,
    links,
    pages_hit,
    reasons,
    redirect,
    text,
    urls,
)
from tests.support.site import Raw, Reply
from tests.support.spiders import HEAD, PROJECT, QUICK, items, run_spider, seed, start_spider

SHOP = """
    class Prices:
        def process_item(self, item):
            if not item["title"]:
                raise DropItem("no title")
            return item | {"piped": True}

    class Mine(ArchiveSpider):
        name = "mine"
        custom_settings = {"ITEM_PIPELINES": {Prices: 300}}

        def parse(self, response):
            yield {"title": response.css("title::text").get()}
            for path in response.css("[data-api]::attr(data-api)").getall():
                yield response.follow(path, self.parse_api, cb_kwargs={"page": response.url})

        def parse_api(self, response, page):
            yield {"title": response.json()["name"], "page": page}
"""


def build_shop(site):
    site["/"] = '<title>Home</title><img src="/i"><b data-api="/api"></b>' + links("/a", "/gone")
    packed = gzip.compress(("<title>Käse</title>" + links("/b")).encode("cp1252"))
    site["/a"] = Reply(packed, 200, {"Content-Encoding": "gzip"}, "text/html; charset=cp1252")
    site["/b"], site["/i"] = "<p>no title", image()
    site["/api"], site["/api2"] = (
        redirect("/api2"),
        Reply('{"name": "API"}', mime="application/json"),
    )
    paths = "/robots.txt", "/", "/a", "/b", "/i", "/gone", "/api", "/api2"
    expected = [{"title": "API", "page": site.url()}, {"title": "Home"}, {"title": "Käse"}]
    return {site.url(path) for path in paths}, [item | {"piped": True} for item in expected]


def by_title(found):
    return sorted(found, key=lambda item: item["title"])


def test_its_items_reach_its_pipelines_and_feed_and_the_whole_site_is_archived(site):
    everything, expected = build_shop(site)
    assert by_title(run_spider(SHOP, *seed(site))) == expected
    assert (urls(), len(captures()), reasons()) == (everything, len(everything), {})


def test_it_runs_with_no_project_of_ours_from_its_start_urls(site):
    everything, expected = build_shop(site)
    source = dedent(SHOP).replace('"mine"\n', f'"mine"\n    start_urls = ["{site.url()}"]\n')
    Path("mine.py").write_text(HEAD + source)
    finish(start("runspider", "mine.py", "-o", "out.jl", *QUICK, program="scrapy"))
    assert (by_title(items()), urls()) == (expected, everything)


@pytest.mark.parametrize(
    "body",
    ["raise ValueError('bug')", "yield {}; raise OSError('bug')", "return 7", "yield 'no item'"],
)
def test_archiving_goes_on_whatever_parse_does(site, body):
    site["/"], site["/a"], site["/b"] = links("/a"), links("/b"), "end"
    source = f"class Mine(ArchiveSpider):\n name = 'mine'\n def parse(self, response): {body}"
    process = start_spider(source, *seed(site))
    process.communicate(timeout=120)
    assert process.returncode == 0
    assert (urls(), reasons()) == ({site.url(p) for p in ("/robots.txt", "/", "/a", "/b")}, {})


DESCRIBE = """
    class Mine(ArchiveSpider):
        name = "mine"
        parse_all = True

        def parse(self, response):
            facts = type(response).__name__, response.status, len(response.body), response.flags
            yield {"path": "/" + response.url.split("/", 3)[3], "facts": facts}
"""


def test_responses_have_their_class_and_a_whole_decoded_body_up_to_the_limit(site):
    big, limit = "<p>" + "x" * 2_400_000, 32 << 20
    site["/"] = links("/big", "/bomb", "/gone") + '<img src="/i"><link rel=stylesheet href="/s">'
    site["/big"], site["/i"], site["/s"] = big, image(b"\1PNG"), Reply("p {}", mime="text/css")
    site["/bomb"] = text(gzip.compress(b" " * (limit + 5), 1), **{"Content-Encoding": "gzip"})
    assert {item["path"]: item["facts"] for item in run_spider(DESCRIBE, *seed(site))} == {
        "/": ["HtmlResponse", 200, len(site["/"]), []],
        "/big": ["HtmlResponse", 200, len(big), []],
        "/bomb": ["TextResponse", 200, limit, ["partial"]],
        "/i": ["Response", 200, 4, []],
        "/s": ["TextResponse", 200, 4, []],
        "/gone": ["TextResponse", 404, 9, []],
    }


def test_an_unchanged_page_comes_to_parse_from_the_archive(site):
    def page(hit):
        return Reply(status=304) if "if-none-match" in hit.headers else text(FILLER, ETag='"1"')

    site["/"] = page
    run_spider(DESCRIBE, *seed(site))
    (item,) = run_spider(DESCRIBE, *seed(site))
    assert item["facts"] == ["TextResponse", 200, len(FILLER), ["unchanged"]]
    assert [row.status for row in captures(url=site.url())] == [200, 304]


def test_each_request_is_fetched_or_logged_and_its_errback_hears_of_a_failure(site):
    site["/d/"], site["/d/form"], site["/d/done"] = links("linked"), redirect("done", 303), "thanks"
    site["/robots.txt"] = text("User-agent: *\nDisallow: /d/private")
    site["/d/linked"] = site["/d/kept"] = site["/free"] = "fine"
    site["/d/mute"] = Raw()
    found = run_spider(
        """
        class Mine(ArchiveSpider):
            name = "mine"

            async def parse(self, response):
                both = {"callback": self.got, "errback": self.missed}
                for path in ("linked", "linked", "private", "gone", "mute", "/out", "file:///x"):
                    yield response.follow(path, **both)
                yield response.follow("/free", dont_filter=True, **both)
                yield response.follow("form", method="POST", body="q=a", **both)
                secret = {"headers": {"Authorization": "hunter2"}, "meta": {"pair": (1, 2)}}
                yield response.follow("kept", lambda r: {"pair": repr(r.meta["pair"])}, **secret)
                try:
                    await self.crawler.engine.download_async(Request(response.urljoin("now")))
                except scrapy.exceptions.NotSupported:
                    yield {"direct": "refused"}

            def got(self, response):
                yield {response.url.rpartition("/")[2]: response.text}

            def missed(self, failure):
                yield {failure.request.url.rpartition("/")[2]: failure.type.__name__}
        """,
        *seed(site, "/d/"),
    )
    assert sorted(pair for item in found for pair in item.items()) == [
        ("direct", "refused"),
        ("done", "thanks"),
        ("free", "fine"),
        ("gone", "HttpError"),
        ("linked", "fine"),
        ("mute", "DownloadFailedError"),
        ("pair", "(1, 2)"),
        ("private", "IgnoreRequest"),
    ]
    left = {"/d/private": "robots", "/d/mute": "disconnect", "/out": "out-of-scope"}
    left |= {"/d/now": "direct-download"}
    assert reasons() == {site.url(p): r for p, r in left.items()} | {"file:///x": "scheme"}
    assert site.targets().count("/d/linked") == 1
    sent = {hit.target: hit for hit in site.hits}
    assert (sent["/d/form"].method, sent["/d/form"].body) == ("POST", b"q=a")
    assert (sent["/d/done"].method, sent["/d/done"].body) == ("GET", b"")
    assert sent["/d/kept"].headers["authorization"] == "hunter2"
    files = (path.read_bytes() for path in Path("archive").rglob("*") if path.is_file())
    assert b"hunter2" not in b"".join([all_stored_bytes(), *files])


def test_a_masked_header_of_a_request_is_not_stored_and_does_not_follow_a_redirect_away(site):
    source = """
        class Mine(ArchiveSpider):
            name = "mine"

            def parse(self, response):
                if response.url.endswith("/"):
                    yield response.follow("/api", headers={"X-API-key": "hunter2"})
    """
    site["/"], site["/away"] = "home", "fine"
    site["/api"] = Reply("", 302, {"Location": site.url("/away", "localhost")})
    private = "-a", "allow_private=127.0.0.1", "-a", "resolve=localhost=127.0.0.1"
    run_spider(source, *seed(site), *private, "-a", "mask_headers=x-api-key")
    sent = {hit.target: hit.headers.get("x-api-key") for hit in site.hits}
    assert (sent["/api"], sent["/away"]) == ("hunter2", None)
    files = (path.read_bytes() for path in Path("archive").rglob("*") if path.is_file())
    assert b"hunter2" not in b"".join([all_stored_bytes(), *files])


def test_a_request_outlives_its_process_unless_only_memory_could_hold_it(site):
    source = """
        class Mine(ArchiveSpider):
            name = "mine"

            def parse(self, response):
                if response.url.endswith("/"):
                    yield response.follow("/stuck", priority=1)
                    yield response.follow("/json", self.got, cb_kwargs={"n": 1})
                    yield response.follow("/lambda", lambda response: None)

            def got(self, response, n):
                yield {"n": n}
    """
    site["/"], site["/json"], site["/stuck"] = "home", "fine", [Raw(600.0), "free"]
    process = start_spider(source, *seed(site))
    wait_for(lambda: "/stuck" in site.targets())
    process.terminate()
    finish(process)
    assert run_spider(source, *seed(site)) == [{"n": 1}]
    assert reasons() == {site.url("/lambda"): "request-lost"}
    assert site.url("/lambda") in urls()


def test_a_copied_request_takes_no_credentials_to_another_site(site):
    Path("archiver.toml").write_text(f"""
        resolve = {{ "*" = "127.0.0.1" }}
        [collections.c]
        seeds = ["{site.url("/", "a.test")}"]
        credentials = [{{ origin = "{site.url("", "a.test")}", headers = {{ X-KEY = "hunter2" }} }}]
    """)
    site["/"], site["/copy"] = "home", "copy"
    source = f"""
        class Mine(ArchiveSpider):
            name = "mine"
            allowed_domains = ["b.test"]

            def parse(self, response):
                url = "{site.url("/copy", "b.test")}"
                yield response.request.replace(url=url, dont_filter=False)
    """
    run_spider(source, "-a", "collection=c")
    assert {hit.host for hit in site.hits if b"X-KEY: hunter2" in hit.raw} == {"a.test"}
    assert site.url("/copy", "b.test") in urls()


def test_start_spider_middlewares_and_the_idle_signal_all_feed_the_frontier(site):
    site.default = lambda hit: links("more") if hit.target == "/start/" else "fine"
    source = """
        class Extra:
            async def process_spider_output(self, response, result):
                async for each in result:
                    yield each
                yield response.follow("/start/extra")

        class Mine(ArchiveSpider):
            name = "mine"
            custom_settings = {"SPIDER_MIDDLEWARES": {Extra: 500}}
            idled = False

            async def start(self):
                self.crawler.signals.connect(self.idle, signals.spider_idle)
                yield Request(self.home + "/start/", dont_filter=True)

            def idle(self):
                if not self.idled:
                    self.idled = True
                    self.crawler.engine.crawl(Request(self.home + "/late"))
                    raise DontCloseSpider

            def parse(self, response):
                yield {"url": response.url}
    """
    found = run_spider(source, "-a", f"home={site.url('')}")
    paths = ["/late", "/start/", "/start/extra", "/start/more"]
    assert sorted(item["url"] for item in found) == [site.url(path) for path in paths]
    assert sorted(pages_hit(site)) == paths


def test_closing_the_spider_loses_nothing_and_it_resumes(site):
    site["/"], site["/a"], site["/b"] = links("/a"), links("/b"), "end"
    source = """
        class Mine(ArchiveSpider):
            name = "mine"

            def parse(self, response):
                if response.url.endswith("/a"):
                    raise CloseSpider("enough")
    """
    run_spider(source, *seed(site))
    assert site.url("/a") in urls()
    run_spider(source, *seed(site))
    assert (pages_hit(site), len(captures())) == (["/", "/a", "/b"], 4)


def test_a_downloader_middleware_sees_our_headers_and_may_repeat_or_replace_a_request(site):
    site["/"] = Reply(links("/twice", "/old", "/made"), headers={"Set-Cookie": "a=1"})
    site["/twice"], site["/new"] = ["first", "second"], "new"
    source = """
        class Meddler:
            def process_request(self, request):
                request.headers["X-Saw"] = request.headers["User-Agent"]
                if request.url.endswith("/old"):
                    return Request(request.url.replace("/old", "/new"))
                if request.url.endswith("/made"):
                    return scrapy.http.HtmlResponse(request.url, body=b"made up")

            def process_response(self, request, response):
                return request.copy() if response.body == b"first" else response

        class Mine(ArchiveSpider):
            name = "mine"
            custom_settings = {"DOWNLOADER_MIDDLEWARES": {Meddler: 543}}

            def parse(self, response):
                yield {"text": response.text}
    """
    texts = {item["text"] for item in run_spider(source, *seed(site))}
    assert texts == {site["/"].body, "second", "new", "made up"}
    assert all(hit.headers["x-saw"] == hit.headers["user-agent"] for hit in site.hits)
    assert [hit.headers["cookie"] for hit in site.hits if hit.target == "/twice"] == ["a=1"] * 2
    assert len(captures(url=site.url("/twice"))) == 2
    assert reasons() == {site.url("/old"): "replaced", site.url("/made"): "dropped"}


def test_the_plain_spiders_feed_has_a_row_for_each_capture(site):
    site["/"] = "<title>Home</title>"
    arguments = "crawl", "archive", *seed(site), "-o", "out.jl", *QUICK
    finish(start(*arguments, program="scrapy", env=PROJECT))
    assert [(row["url"], row["status"], row["title"]) for row in items()] == [
        (site.url("/robots.txt"), 404, None),
        (site.url(), 200, "Home"),
    ]
