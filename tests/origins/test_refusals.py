"""What an archived origin does not give: hidden and cold captures, and the dashboard."""

import pytest

from archiver.archive.blocks import add_block
from archiver.archive.core import Archive
from tests.support.archives import add_segment
from tests.support.framed import STAMP, Reader, file, picture
from tests.support.serving import Served

STATUS = "(url) => fetch(url).then(async (r) => [r.status, await r.text()])"


def test_a_new_block_hides_what_the_browser_has_seen(reader):
    site = "https://hides.example"
    reader.add(
        file(f"{site}/secret/data.json", '"zebra"'),
        file(f"{site}/secret/page", "zebra"),
        file(f"{site}/", "<a href=secret/page>a</a>"),
    )
    reader.open(f"{site}/secret/page")
    page = reader.open(f"{site}/")
    assert page.evaluate(STATUS, "secret/data.json") == [200, '"zebra"']
    add_block(reader.archive.store, "hides.example/secret/", hide=True)
    reader.wait(lambda: page.evaluate(STATUS, "secret/data.json") == [451, "Withheld.\n"])
    for url in (
        "secret/data.json?_=1768478400000",
        "secret/page?q=a",
        "open?__archiver_page=%2Fsecret%2Fpage",
        "secret/data.json?__archiver_worker=classic,0",
        "/__archiver__/pdf/secret/page",
        "/__archiver__/to/https/hides.example/secret/page",
    ):
        assert page.evaluate(STATUS, url) == [451, "Withheld.\n"], url
    page.click("a")
    reader.shows("Withheld")
    reader.is_at(f"{site}/secret/page")
    assert "zebra" not in reader.page.content() + reader.tab.content()


def test_a_cold_capture_leads_to_its_price_and_starts_no_restore(browser, s3):
    archive, site = Archive.open(s3.location, create=True), "https://cold.example"
    add_segment(archive, [file(f"{site}/old", "In May")])
    s3.freeze("web/raw/")
    add_segment(archive, [file(f"{site}/", "<a href=old>old</a>")])
    with Served(s3.location) as server, browser.new_context() as context:
        reader = Reader(context.new_page(), archive, server)
        page = reader.open(f"{site}/")
        assert page.evaluate(STATUS, "old")[0] == 503
        page.click("a")
        reader.shows("cold storage")
        reader.is_at(f"{site}/old")  # and so the banner has changed
        reader.settle()
        with context.expect_page() as opened:
            reader.page.click("a")
        assert "archiver export" in opened.value.inner_text("pre")
    assert not s3.restores()


@pytest.mark.parametrize(
    "path",
    ["/", "/cdx?url=*.example", "/crawls", "/static/style.css", "/web/2026/https://a.example/"],
)
def test_an_origin_has_no_route_of_the_dashboard(served, path):
    answer = served.server.get(path, {"Host": f"{STAMP}-s-empty-example.replay.localhost"})
    assert (answer.status, answer.text) == (404, "Not in the archive.\n")


@pytest.mark.parametrize(
    "label",
    ["a", f"{STAMP}-x-{'0' * 40}", "20261315120000-s-a-example", f"{STAMP}-s443-a-example", "a.b"],
)
def test_a_name_of_no_site_is_refused(served, label):
    assert served.server.get("/", {"Host": f"{label}.replay.localhost"}).status == 421


def test_a_live_site_can_neither_read_nor_frame_an_origin(reader):
    reader.add(file("https://open.example/a", "a", headers={"Access-Control-Allow-Origin": "*"}))
    host = {"Host": f"{STAMP}-s-open-example.replay.localhost"}
    for origin in ("https://live.example", "null", "http://replay.localhost.live.example"):
        answer = reader.server.get("/a", host | {"Origin": origin})
        assert answer.status == 200 and "Access-Control-Allow-Origin" not in answer.headers
    ancestors = answer.headers["Content-Security-Policy"].partition("frame-ancestors")[2]
    assert ancestors.split() == ["*.replay.localhost", "localhost", "127.0.0.1", "replay.localhost"]


def test_a_page_gets_no_service_worker(reader):
    """One could answer with a document that has no content policy."""
    reader.add(
        file("https://sw.example/w.js", ""),
        picture("https://sw.example/i.svg"),  # our script is not in there
        file("https://sw.example/", "<iframe src=i.svg></iframe>"),
    )
    register = "frames[0].navigator.serviceWorker.register('/w.js').then(() => 'has one', String)"
    assert "403" in reader.open("https://sw.example/").evaluate(register)


def test_a_page_cannot_have_the_tab_open_another_address(reader):
    reader.add(file("https://asks.example/b", "Second"), file("https://asks.example/", "<p>a"))
    page, asked = reader.open("https://asks.example/"), []
    reader.tab.context.on("request", lambda request: asked.append(request.url))
    page.evaluate(
        """(urls) => { for (const url of urls) for (const path of [[], [0], ["top"], [0, "top"]])
            top.postMessage({ archiver: { at: url, go: url, open: url, leaving: url, path },
                archiverPdf: { id: url, url, box: [0, 0, 9, 9], visible: [0, 0, 9, 9] } }, "*");
        top.postMessage({ archiver: { go: `${origin}/b`, path: [] } }, "*") }""",
        [f"{reader.server.url}/crawls", "http://live.test/crawls", "javascript:fetch('/crawls')"],
    )
    reader.shows("Second")
    reader.is_at("https://asks.example/b")
    assert not [url for url in asked if "crawls" in url] and len(reader.tab.context.pages) == 1


def test_whoever_opened_the_tab_loses_hold_of_it(reader):
    reader.add(file("https://opened.example/", "Opened"))
    with reader.tab.context.expect_page() as opened:
        reader.tab.evaluate(
            "(url) => void (self.held = open(url))", reader.address("https://opened.example/")
        )
    other = Reader(opened.value, reader.archive, reader.server)
    other.shows("Opened")
    assert other.page.evaluate("top.opener") is None and reader.tab.evaluate("held.closed")
