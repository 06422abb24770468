"""A page that cannot wait for something says so, and never that there is nothing."""

import threading

import pytest
from starlette.requests import Request

from archiver.config.load import load
from archiver.server.app import make_app
from archiver.server.dashboard import listings
from archiver.server.dashboard.overview import overview
from archiver.server.dashboard.search import search
from archiver.server.dashboard.timeline import timeline
from tests.support.archives import Page, add_segment
from tests.support.cli import wait_for


def html(app, handler, query="", path="/"):
    scope = {
        "type": "http",
        "app": app,
        "path": path,
        "query_string": query.encode(),
        "headers": [],
    }
    return handler(Request(scope)).body.decode()


def commit(app, page):
    """Returns once the server knows of it, which can take 20 ms."""
    own = app.state.shared
    before = own.lookup.edition
    add_segment(own.archive, [page])
    wait_for(lambda: own.lookup.refresh() or own.lookup.edition != before)


@pytest.mark.parametrize("query", ["q=crest", "q=crest&kind=all"])
def test_a_long_search_of_addresses_is_announced_and_then_shown(archive, monkeypatch, query):
    add_segment(archive, [Page("http://a.test/crest.png", b"png", mime="image/png")])
    monkeypatch.setattr(listings, "_QUICKLY_SCANNED", 1)
    monkeypatch.setattr(listings, "_SCANS", scans := threading.Semaphore(0))
    app = make_app(archive, load({}))
    assert app.state.shared.listings().holdings(60)
    waiting = html(app, search, query)
    assert "still being searched" in waiting and "data-live" in waiting
    assert "Nothing matches" not in waiting
    scans.release()
    wait_for(lambda: "still being searched" not in html(app, search, query))
    assert "crest.png" in html(app, search, query)


def test_old_figures_do_not_call_the_archive_empty(archive, monkeypatch):
    app, counted = make_app(archive, load({})), threading.Event()
    wait_for(lambda: "The shelves are empty" in html(app, overview))
    monkeypatch.setattr("archiver.server.app.count_totals", lambda *_: counted.wait() and None)
    commit(app, Page("http://a.test/", b"a"))
    page = html(app, overview)
    counted.set()
    assert "Counting what the archive holds" in page and "The shelves are empty" not in page


def test_a_missing_page_looks_again_if_a_crawl_ended_while_it_was_made(archive, monkeypatch):
    app, asking = make_app(archive, load({})), (timeline, "url=http://a.test/", "/url")
    assert "data-live" not in html(app, *asking)
    page = Page("http://a.test/", b"a")
    monkeypatch.setattr(app.state.shared.activity, "get", lambda _: commit(app, page))
    missing = html(app, *asking)
    assert "Not in the archive" in missing and "data-live" in missing
    assert "1 capture" in html(app, *asking)
