"""The manual's tables of Scrapy's settings are whole, and true."""

import json
import re
from pathlib import Path

import pytest
from scrapy.crawler import Crawler
from scrapy.settings import Settings, default_settings

from archiver.config.scrapy_names import ALIASES
from archiver.crawl.project import our_values
from archiver.crawl.refusals import REFUSED
from archiver.errors import UsageError
from archiver.spiders.archive import ArchiveSpider
from tests.support.cli import finish, run, start
from tests.support.crawls import captures, crawl, links, pages_hit, reasons, redirect, text, urls
from tests.support.ports import free_port
from tests.support.spiders import (
    HEAD,
    PROJECT,
    QUICK,
    items,
    manual_table,
    quoted,
    seed,
    start_spider,
)

STANDING, WORKING = manual_table("Settings that stand for ours"), manual_table("Settings that work")
REFUSING = manual_table("Settings that are refused")
IDLE = manual_table("Settings of features that are refused")


def names(table):
    return [name for row in table for name in quoted(row[0])]


def with_settings(given):
    settings = Settings()
    settings.update(given, "cmdline")
    return Crawler(ArchiveSpider, settings).settings


def test_each_of_scrapys_settings_is_in_one_row():
    # Scrapy keeps a deprecated name out of the module's own list.
    deprecated = re.findall(r'name == "(\w+)"', Path(default_settings.__file__).read_text())
    scrapys = {*filter(str.isupper, dir(default_settings)), *deprecated}
    assert sorted(names(STANDING + WORKING + REFUSING + IDLE)) == sorted(scrapys)
    assert {*REFUSED} <= {*names(REFUSING)}
    assert {quoted(feature)[0] for _, feature in IDLE} <= {*REFUSED}


def test_each_refused_row_is_refused_with_the_name_of_ours():
    for settings, value, instead in REFUSING:
        for name in quoted(settings):
            with pytest.raises(UsageError, match=f"{name} .*is refused: ") as refusal:
                with_settings({name: quoted(value)[0]})
            for ours in quoted(instead) or ["archiver."]:
                assert ours in str(refusal.value)


def test_each_row_that_stands_for_ours_sets_it():
    assert {*ALIASES} <= {*names(STANDING)}
    for theirs, ours in STANDING:
        (name,) = quoted(theirs)
        value = "1" if name in ALIASES else "0"
        found = our_values(with_settings({name: value}))
        assert [*found] == quoted(ours)
        assert {float(each) for each in found.values()} == {float(value)}


@pytest.mark.parametrize(
    "given",
    [
        {"TELNETCONSOLE_ENABLED": "0", "TELNETCONSOLE_PORT": None, "REMOTE_CONTROL_ENABLED": False},
        {"AUTOTHROTTLE_ENABLED": "False", "AUTOTHROTTLE_MAX_DELAY": 3, "HTTPCACHE_ENABLED": False},
        {"RANDOMIZE_DOWNLOAD_DELAY": False, "CONCURRENT_REQUESTS_PER_IP": 0, "DOWNLOAD_SLOTS": {}},
        {"DEPTH_PRIORITY": 1, "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue"},
        {"RETRY_ENABLED": False, "RETRY_HTTP_CODES": []},
        {"RETRY_HTTP_CODES": "408,429,500,502,503,504,520,522,524", "DNS_TIMEOUT": "60"},
        {"TWISTED_REACTOR": default_settings.TWISTED_REACTOR, "USER_AGENT": None},
        {"DOWNLOADER_MIDDLEWARES": {"scrapy.downloadermiddlewares.retry.RetryMiddleware": None}},
        {"DOWNLOAD_HANDLERS": {"s3": None}, "DOWNLOAD_MAXSIZE": 0, "DOWNLOAD_TIMEOUT": 0},
    ],
)
def test_a_value_that_asks_for_what_we_do_passes(given):
    assert with_settings(given)["SCHEDULER"].startswith("archiver.")


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("URLLENGTH_LIMIT", "long", "Bad value for URLLENGTH_LIMIT"),
        ("DEFAULT_REQUEST_HEADERS", {"A": "b\r\nC: d"}, "control characters"),
        ("ITEM_PIPELINES", {"no.such.Pipeline": 1}, "ITEM_PIPELINES: No module named"),
        ("ITEM_PIPELINES", {"archiver.pipelines.warc.WarcPipeline": None}, "nothing is archived"),
        ("RETRY_ENABLED", "maybe", "true or false"),
    ],
)
def test_a_bad_value_is_named(name, value, words):
    with pytest.raises(UsageError, match=words):
        with_settings({name: value})


def test_every_way_of_starting_refuses_before_a_crawl_begins(site):
    source = """
        class Mine(ArchiveSpider):
            name = "mine"
            custom_settings = {"HTTPCACHE_ENABLED": True}
    """
    given = "-s", "HTTPCACHE_ENABLED=1"
    processes = [
        start_spider(source, *seed(site)),
        start("runspider", "mine.py", *seed(site), program="scrapy"),
        start("runspider", "mine.py", *seed(site), program="scrapy", env=PROJECT),
        start("crawl", "archive", *seed(site), *given, program="scrapy", env=PROJECT),
        start("crawl", site.url(), *given),
    ]
    for process in processes:
        last_line = finish(process, code=2).stderr.splitlines()[-1]
        assert re.search("HTTPCACHE_ENABLED is refused: .*`conditional`", last_line)
    assert (site.hits, Path("archive").exists()) == ([], False)


def test_a_setting_that_comes_too_late_is_refused(site):
    source = """
        class Slow:
            def update_settings(self, settings):
                settings.set("DEPTH_LIMIT", 5, "addon")

        class Mine(ArchiveSpider):
            name = "mine"
            custom_settings = {"ADDONS": {Slow: 0}}
    """
    assert "`max_depth` was changed" in finish(start_spider(source, *seed(site)), code=2).stderr


def test_workers_cannot_share_a_feed(site):
    feeds = 'FEEDS={"out.jl": {"format": "jl"}}'
    assert "one feed" in crawl(site.url(), "--workers", "2", "-s", feeds, code=2).stderr


def test_the_settings_of_requests_and_of_the_log_work(site):
    long = "/" + "x" * 80
    site["/"] = links("/busy", "/moved", "/big", long)
    site["/busy"], site["/moved"], site["/big"] = text("", 503), redirect("/far"), "x" * 5000
    given = {
        "DEFAULT_REQUEST_HEADERS": json.dumps(
            {"accept-language": "de", "X-A": "1", "Accept": None}
        ),
        "ARCHIVER_HEADERS": "X-A=2",
        "FEEDS": json.dumps({"out.jl": {"format": "jl"}}),
        "URLLENGTH_LIMIT": 80,
        "DOWNLOAD_WARNSIZE": 4000,
        "LOGSTATS_INTERVAL": 30,
        "MEMUSAGE_ENABLED": 1,
        "LOG_FILE": "log.txt",
    }
    off = "RETRY_ENABLED REDIRECT_ENABLED COMPRESSION_ENABLED REFERER_ENABLED HTTPPROXY_ENABLED"
    given |= dict.fromkeys([*off.split(), "DOWNLOAD_MAXSIZE", "DOWNLOAD_TIMEOUT"], 0)
    options = [word for name, value in given.items() for word in ("-s", f"{name}={value}")]
    crawl(site.url(), *options, env={"http_proxy": f"http://127.0.0.1:{free_port()}"})
    assert {*pages_hit(site)} == {"/", "/big", "/busy", "/moved"}
    assert pages_hit(site).count("/busy") == 1
    for hit in site.hits:
        assert (hit.headers["accept-language"], hit.headers["x-a"]) == ("de", "2")
        assert not {"accept", "accept-encoding", "referer"} & {*hit.headers}
    assert reasons()[site.url(long)] == "url-too-long"
    assert reasons()[site.url("/far")] == "too-many-redirects"
    assert len(items()) == len(captures()) == 5
    log = Path("log.txt").read_text()
    for words in ("/big is larger than", "pages/min", "memusage/max", "log_count/WARNING"):
        assert words in log


def test_requests_leave_from_the_bind_address(site):
    # No IPv4 server can be reached from an IPv6 address.
    assert "connect" in crawl(site.url(), "-s", "DOWNLOAD_BIND_ADDRESS=::1", code=1).stderr
    assert site.hits == []


def test_a_fresh_project_runs_a_subclass_with_its_statuses_limits_and_state(site):
    site["/"], site["/a"], site["/b"] = links("/gone", "/a"), links("/b"), "end"
    run("startproject", "shop", ".", program="scrapy")
    source = """
class Mine(ArchiveSpider):
    name = "mine"
    user_agent = "Shopper/1"
    custom_settings = {"HTTPERROR_ALLOWED_CODES": [404], "JOBDIR": "job", "DOWNLOAD_DELAY": 0.3}

    def parse(self, response):
        self.state["pages"] = self.state.get("pages", 0) + 1
        yield {"status": response.status, "pages": self.state["pages"]}
"""
    Path("shop/spiders/mine.py").write_text(HEAD + source)
    command = "crawl", "mine", *seed(site), "-o", "out.jl", *QUICK[2:]
    run(*command, "-s", "CLOSESPIDER_ITEMCOUNT=1", program="scrapy")
    assert site.url("/b") not in urls()
    run(*command, program="scrapy")
    assert [item["pages"] for item in items()] == [1, 2, 3, 4]
    assert sorted(item["status"] for item in items()) == [200, 200, 200, 404]
    assert {hit.headers["user-agent"] for hit in site.hits} == {"Shopper/1"}
