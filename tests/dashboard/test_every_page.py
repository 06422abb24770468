"""Each page of the dashboard works on a phone, by keyboard, and in light and dark."""

import re
from datetime import UTC, datetime
from urllib.parse import quote, urlsplit

import pytest

from archiver.archive.core import Archive
from tests.dashboard.conftest import JAPANESE
from tests.support.accessibility import PHONE, assert_accessible
from tests.support.archives import Page, add_segment
from tests.support.cli import run
from tests.support.serving import Served

CRAWL = "/crawl?collection=default&id=second"
# A path, and the name of a link to follow from there.
PAGES = {
    "overview": ("/", None),
    "browse": ("/search?kind=all", None),
    "results": ("/search?q=harbour&from=2020-01-01", None),
    "nothing found": ("/search?q=walrus&language=de", None),
    "bad filter": ("/search?q=harbour&from=2027&to=2026", None),
    "sites": ("/sites", None),
    "crawls": ("/crawls", None),
    "crawl": (CRAWL, None),
    "reason": (CRAWL, "Not found"),
    "timeline": ("/url?url={town}/ferry", None),
    "redirects": ("/url?url={town}/old", None),
    "diff": ("/url?url={town}" + quote(JAPANESE), "changed"),
    "diff of answers": ("/url?url={town}/ferry", "changed"),
    "left out": ("/url?url={town}/drafts/plan", None),
    "never met": ("/url?url=https://unknown.test/", None),
    "replay": ("/url?url={town}/ferry", "Read the saved page"),
    "no such page": ("/nothing", None),
}
HIDDEN_CELLS = """() => [...document.querySelectorAll("main td")]
    .filter(cell => cell.textContent.trim() && !cell.checkVisibility()).map(c => c.outerHTML)"""


def visit(tab, town, name):
    path, link = PAGES[name]
    tab.goto(town.server.url + path.format(town=town.url("")))
    if link:
        with tab.expect_navigation():
            tab.get_by_role("link", name=link).click()


@pytest.mark.parametrize("name", PAGES)
def test_a_page_can_be_used_by_anybody(town, tab, name):
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    visit(tab, town, name)
    assert_accessible(tab)
    assert not re.search("%[89A-F][0-9A-F]|xn--", tab.title() + tab.inner_text("main"))
    assert {urlsplit(url).port for url in asked} <= {town.server.port, None}
    tab.set_viewport_size(PHONE)
    assert tab.evaluate(HIDDEN_CELLS) == []


def test_the_pages_of_an_empty_archive(archive, tab):
    with Served() as server:
        for path in ("/", "/search", "/sites", "/crawls"):
            assert tab.goto(server.url + path).ok
            assert_accessible(tab)


def test_a_cold_page_is_found_compared_and_priced(s3, tab):
    pages = [
        Page("http://a.test/%E6%97%A5", b"<title>Bridge</title><p>It opens in " + month, time)
        for month, time in (
            (b"May", datetime(2026, 1, 1, tzinfo=UTC)),
            (b"June", datetime(2026, 1, 2, tzinfo=UTC)),
        )
    ]
    add_segment(Archive.open(s3.location, create=True), pages)
    run("extract")
    s3.freeze("web/raw/")
    with Served(s3.location) as server:
        tab.goto(f"{server.url}/search?q=june&site=a.test")
        tab.get_by_role("link", name="Timeline").click()
        tab.get_by_role("button", name="Compare").click()
        assert (tab.inner_text("del"), tab.inner_text("ins")) == ("May", "June")
        tab.get_by_role("link", name="2 Jan 2026").click()
        tab.get_by_role("heading", name="in cold storage").wait_for()
        assert tab.inner_text(".address") == "http://a.test/日"
        assert_accessible(tab)
    assert not s3.restores()
