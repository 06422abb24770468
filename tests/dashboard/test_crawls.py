"""What the dashboard says of crawls, while they run and afterwards."""

import re
import signal
import socket
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from archiver.display import human_size
from archiver.reasons import Reason
from archiver.server.dashboard import labels
from tests.dashboard.conftest import DEAD
from tests.support.accessibility import PHONE, assert_accessible
from tests.support.cli import finish, run, wait_for
from tests.support.crawls import IMPATIENT, crawl, links, start_crawl, text
from tests.support.serving import Served, words
from tests.support.site import Reply

SECOND = {"collection": "default", "id": "second"}
SLOWLY = 60_000


def test_a_recrawl_has_the_figures_of_the_terminal(town):
    assert town.second["bytes"] < town.first["bytes"] / 10  # most of it was "not modified"
    for name, said in (("first", town.first), ("second", town.second)):
        shown = words(town.server.get("/crawl", collection="default", id=name))
        assert f"Captures {said['responses']} Fetched {human_size(said['bytes'])}" in shown


def test_error_pages_are_errors_and_each_url_counts_once(town):
    # /flaky answered 503 once, and then worked.
    shown = words(town.server.get("/crawl", collection="default", id="first"))
    assert "Errors 4 Left out 1" in shown
    assert "Errors Not found (404) 3 Service unavailable (503) 1 Left out" in shown
    busy = words(town.server.get("/crawl", reason="http-503", **SECOND), ".examples")
    assert busy.count("/busy") == 1 and "tried 4 times" in busy
    listed = rf"town.test:\d+ default .* finished with gaps .* {town.second['responses']} 5 1 "
    wait_for(lambda: re.search(listed, words(town.server.get("/crawls"))))


@pytest.mark.parametrize("reason", ["http-404", "HTTP 404"])
def test_a_broken_link_names_the_page_that_has_it(town, reason):
    shown = words(town.server.get("/crawl", reason=reason, **SECOND), ".examples")
    expected = [f"{town.url(path)} Linked from {town.url()}" for path in (*DEAD, "/ferry")]
    assert shown == " ".join(expected)


def test_tapping_a_reason_on_a_phone_shows_its_addresses(town, tab):
    tab.set_viewport_size(PHONE)
    tab.goto(f"{town.server.url}/crawl?collection=default&id=second")
    tab.get_by_role("link", name="Forbidden by robots.txt").click()
    expect(tab.get_by_role("link", name="/drafts/plan")).to_be_in_viewport(timeout=SLOWLY)
    assert "robots.txt disallows it" in tab.inner_text("#addresses")


def test_every_reason_has_plain_words():
    assert set(labels.REASONS) == set(Reason)
    assert len(set(labels.REASONS.values())) == len(Reason)
    assert labels.reason("a-project's-own") == "a-project's-own"


def test_a_crawl_is_named_by_its_sites(archive, site):
    site.default = "<p>A page"
    seeds = [site.url("/", f"{name}.test") for name in ("www.a", "b", "c")]
    for count in (1, 2, 3):
        crawl(*seeds[:count], "--resolve", "*=127.0.0.1")
    a, b = f"a.test:{site.port}", f"b.test:{site.port}"
    with Served() as server:
        expected = f"{a} and 2 more sites {a} and {b} {a}"
        wait_for(lambda: words(server.get("/crawls"), ".title") == expected)


def test_a_patch_takes_what_it_mended_off_the_errors(archive, site):
    site["/"], site["/a"], site["/b"] = links("/a", "/b"), Reply(status=503), Reply(status=503)
    crawl(site.url(), "--crawl-id", "c", *IMPATIENT, code=None)
    site["/a"] = "<p>Back"
    run("patch", code=None)
    with Served() as server:
        shown = words(server.get("/crawl", collection="default", id="c", reason="http-503"))
    assert "Errors 1 " in shown and site.url("/b") in shown and site.url("/a") not in shown


def test_a_failed_first_crawl_is_told_of(archive, tab):
    with Served() as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # it refuses connections, and no server can take its port
        port = closed.getsockname()[1]
        tab.goto(server.url)
        crawl(f"http://127.0.0.1:{port}/", *IMPATIENT, code=1)
        told = f"The crawl of 127.0.0.1:{port} failed"
        expect(tab.locator(".notice")).to_contain_text(told, timeout=SLOWLY)
        assert_accessible(tab)
        tab.get_by_role("link", name="See what happened").click()
        assert f"http://127.0.0.1:{port}/" in tab.inner_text(".examples")


@contextmanager
def running(site, *arguments):
    """A crawl that goes on until the block ends, and then finishes."""
    going = [True]

    def endless(hit):
        if hit.target[1:].isdigit():
            return Reply(links(*[f"/{int(hit.target[1:]) + 1}"] * len(going)), delay=0.2)
        return None

    site["/"] = links("/dead", "/drafts/a", "/1")
    site["/robots.txt"] = text("User-agent: *\nDisallow: /drafts/")
    site.default = endless
    crawler = start_crawl(site.url(), "--crawl-id", "c", *arguments)
    try:
        yield
    except BaseException:
        crawler.send_signal(signal.SIGINT)
        raise
    finally:
        going.clear()
        finish(crawler, code=None)


def grows(tab):
    figure = tab.locator(".running .tiles dd").first
    before = int(figure.inner_text())
    wait_for(lambda: int(figure.inner_text()) > before)


@pytest.mark.parametrize("where", ["a folder", "S3 and Redis"])
def test_a_running_crawl_is_followed_to_its_end(site, tab, where, request):
    location, shared = "archive", ()
    if where == "a folder":
        request.getfixturevalue("archive")
    else:
        location = request.getfixturevalue("s3").location
        shared = "--redis", request.getfixturevalue("redis_server").url
        crawl(site.url("/earlier"), "--collection", "earlier", *shared, code=None)
    with Served(location, *shared) as server:
        with running(site, *shared):
            tab.goto(f"{server.url}/crawls")
            tab.locator(".running h2 a").click()
            expect(tab.locator(".heading .tag")).to_have_text("running", timeout=SLOWLY)
            grows(tab)
            expect(tab.locator(".latest")).to_contain_text(site.url("/"), timeout=SLOWLY)
            assert "Responses a second" in tab.inner_text(".running")
            assert_accessible(tab)
            # Nothing has been committed, and yet the reasons lead to their addresses.
            for reason, path in (("Not found", "/dead"), ("Forbidden", "/drafts/a")):
                tab.get_by_role("link", name=reason).click()
                expect(tab.locator(".examples")).to_contain_text(site.url(path), timeout=SLOWLY)
            assert "Forbidden by robots" in server.get("/url", url=site.url("/drafts/a")).text
            wait_for(lambda: "has fetched it" in server.get("/url", url=site.url("/1")).text)
        expect(tab.locator(".heading .tag")).to_have_text("finished", timeout=SLOWLY)
        expect(tab.locator(".running")).to_have_count(0, timeout=SLOWLY)
        count = len([target for target in site.targets() if target != "/earlier"])
        assert int(tab.locator(".tiles dd").first.inner_text()) in (count, count - 1)


def test_open_pages_follow_a_crawl_and_keep_the_focus(archive, site, tab):
    with Served() as server:
        others = {path: tab.context.new_page() for path in ("/crawls", "/sites", "/search")}
        for path, other in others.items():
            other.goto(server.url + path)
        tab.goto(server.url)
        tab.get_by_text("The shelves are empty").wait_for()
        tab.get_by_role("searchbox").fill("half a wo")
        with running(site):
            link = tab.get_by_role("link", name="Not found")
            link.focus()
            grows(tab)
            expect(link).to_be_focused()
            assert_accessible(tab)
            missing = tab.context.new_page()
            missing.goto(f"{server.url}/url?url={site.url('/1')}")
            assert missing.inner_text("h1") == "Not in the archive yet"
        tab.get_by_role("heading", name="Growth").wait_for()
        expect(tab.locator("main")).not_to_contain_text("shelves", timeout=SLOWLY)
        assert tab.get_by_role("searchbox").input_value() == "half a wo"
        expect(others["/crawls"].locator("td .tag")).to_have_text("finished", timeout=SLOWLY)
        others["/sites"].get_by_role("link", name="127.0.0.1").wait_for()
        others["/search"].get_by_text(site.url("/1"), exact=True).wait_for()
        missing.get_by_role("heading", name="1 capture").wait_for()
