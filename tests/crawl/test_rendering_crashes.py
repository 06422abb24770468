"""No URL is lost when the worker or its browser dies."""

import signal

import psutil
import pytest

from tests.support import cli
from tests.support.apps import ALWAYS, app, app_urls, shell
from tests.support.crawls import captures, crawl, links, reasons, setting, start_crawl, urls
from tests.support.rendering import kill_all


def browser_of(process):
    return psutil.Process(process.pid).children(recursive=True)


def rendered():
    return {row.url for row in captures() if row.rendered}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_crawl_leaves_no_browser_and_resumes_whole(site, stop):
    app(site, 25)
    process = start_crawl(site.url("/0"), *ALWAYS)
    cli.wait_for(lambda: sum("/api/" in target for target in site.targets()) > 6)
    browser = browser_of(process)
    assert browser
    process.send_signal(stop)
    cli.finish(process, code=None)
    cli.wait_for(lambda: all(map(cli.has_ended, browser)))
    crawl(site.url("/0"), *ALWAYS)
    assert urls() == app_urls(site, 25)
    assert rendered() == {site.url(f"/{n}") for n in range(25)}
    cli.run("verify")


def test_a_browser_that_dies_is_replaced(site):
    app(site, 25)
    process = start_crawl(site.url("/0"), *ALWAYS)
    cli.wait_for(lambda: sum("/api/" in target for target in site.targets()) > 6)
    kill_all(browser_of(process))
    cli.finish(process)
    assert rendered() == {site.url(f"/{n}") for n in range(25)}
    assert reasons() == {}


def test_a_page_that_hangs_keeps_its_plain_capture_and_links_and_is_a_gap(site):
    site["/"] = links("/next") + shell("while (true);")
    site["/next"] = shell("root.append('fine')")
    said = crawl(site.url(), *ALWAYS, *setting(render_time=5)).stdout
    assert rendered() == {site.url("/next")}
    assert b"while (true)" in cli.get(site.url())
    assert reasons() == {site.url(): "render-failed"}
    assert "gap" in said.splitlines()[-1].lower()
