"""Each page of the dashboard works on a phone, by keyboard, and in light and dark."""

import re
from urllib.parse import quote

import pytest

from tests.dashboard.conftest import JAPANESE
from tests.support.accessibility import PHONE, assert_accessible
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
    assert all(url.startswith((town.server.url, "data:")) for url in asked)
    tab.set_viewport_size(PHONE)
    assert tab.evaluate(HIDDEN_CELLS) == []


def test_the_pages_of_an_empty_archive(archive, tab):
    with Served() as server:
        for path in ("/", "/search", "/sites", "/crawls"):
            assert tab.goto(server.url + path).ok
            assert_accessible(tab)
