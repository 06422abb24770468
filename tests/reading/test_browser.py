"""Replay and the dashboard, in a real browser."""

import functools
import http.server
import socket
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.archives import Page, add_segment
from tests.support.cli import run
from tests.support.serving import Served

DOCS = Path("/usr/share/doc/python3.11/html")
SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'


@pytest.fixture
def tab(browser):
    """A page with `answers`, the URL and status of each request that left the browser."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.set_default_timeout(30_000)
        page.asked, page.answers = [], []
        context.on("request", lambda request: page.asked.append(request.url))
        context.on("response", lambda answer: page.answers.append((answer.url, answer.status)))
        yield page


@contextmanager
def documentation():
    assert DOCS.is_dir(), "This test needs Python's manual: apt-get install python3.11-doc"

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    handler = functools.partial(Quiet, directory=DOCS)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


LOOKS = """() => ({
    styles: [...document.querySelectorAll("h1, div.body, pre, pre span, div.sphinxsidebar")]
        .map(getComputedStyle).map(s => [s.color, s.backgroundColor, s.fontFamily, s.float]),
    images: [...document.images].map(image => image.naturalWidth),
    text: document.querySelector("div.body").innerText,
})"""


def test_a_crawled_manual_replays_as_it_looked(browser, tab):
    with documentation() as site:
        start = f"{site}/howto/logging.html"
        run(
            "crawl",
            start,
            "--no-offsite-embeds",
            "--delay",
            0,
            "--per-domain",
            8,
            "--max-pages",
            40,
        )
        with browser.new_context(java_script_enabled=False, viewport=tab.viewport_size) as live:
            original = live.new_page()
            original.goto(start)
            expected = original.evaluate(LOOKS)
    assert max(expected["images"]) > 500 and len({*map(tuple, expected["styles"])}) > 5

    with Served("archive", "--no-scripts") as server:
        tab.goto(f"{server.url}/web/{start}")
        assert tab.evaluate(LOOKS) == expected
        assert "UTC" in tab.locator("archiver-banner time").inner_text()
        tab.locator("div.sphinxsidebar").get_by_role("link", name="Logging Cookbook").click()
        tab.wait_for_url(f"{server.url}/web/*/{site}/howto/logging-cookbook.html")
        assert tab.title().startswith("Logging Cookbook")
        assert {status for _, status in tab.answers} == {200, 302}

        tab.locator("div.footer").get_by_role("link", name="Sphinx").click()
        tab.wait_for_url(f"{server.url}/web/*/https://www.sphinx-doc.org/")
        assert tab.locator("h1").inner_text() == "Not in the archive"
        assert all(url.startswith(f"{server.url}/") for url in tab.asked)


@pytest.fixture
def live():
    """Stands for the live web. It notices even a connection that sends nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(BlockingIOError):
            listener.accept()


def leaky(live, dashboard):
    return f"""<title>Untouched</title>
        <link rel=preconnect href={live}><link rel=prefetch href={live}/prefetch>
        <meta http-equiv=refresh content="0; url={live}/refresh">
        <link rel=stylesheet href={live}/sheet><style>body {{ background: url({live}/css) }}</style>
        <img src={live}/image onerror="document.title = 'Ran'"><iframe src={live}/frame></iframe>
        <img id=own src=/own.svg><iframe src=/framed></iframe><video src={live}/film></video>
        <img src={dashboard}/static/icon.svg><iframe src={dashboard}/></iframe>
        <script>document.title = "Ran"; fetch("/cdx"); location = "{live}/script"</script>
        <a id=link href={live}/link ping={live}/ping>link</a>
        <form action={live}/form><button id=send>send</button></form>"""


@pytest.mark.parametrize("mode", ["", "id_"])
def test_an_archived_page_reaches_nothing_outside(archive, tab, live, mode):
    with Served("archive", "--no-scripts") as server:
        headers = {"Link": f"<{live}>; rel=preconnect", "Refresh": f"0; url={live}/header"}
        add_segment(
            archive,
            [
                Page("http://a.test/", leaky(live, server.url).encode(), headers=headers),
                Page("http://a.test/own.svg", SVG, mime="image/svg+xml"),
                Page("http://a.test/framed", f"<img src={live}/inner>".encode()),
            ],
        )
        tab.goto(f"{server.url}/web/2026{mode}/http://a.test/")
        assert tab.evaluate("[document.title, window.origin]") == [
            "" if mode else "Untouched",
            "null",
        ]
        assert tab.evaluate("fetch('/').then(() => 'read', () => 'refused')") == "refused"
        if not mode:
            assert tab.evaluate("own.naturalWidth") == 7
            for target in ("#link", "#send"):
                tab.click(target)
                tab.wait_for_url(f"{server.url}/web/*/{live}/*")
                tab.go_back()
        # The pages that say "Not in the archive" are the dashboard's, and load its style.
        others = {url for url, _ in tab.answers if not url.startswith(f"{server.url}/web/")}
        assert others <= {
            f"{server.url}/static/{name}" for name in ("style.css", "icon.svg") if not mode
        }


def test_scripts_run_on_request_and_cannot_read_the_archive(archive, tab, live):
    script = f"""const n = 2; document.title = 1<n;
        window.reads = Promise.allSettled([fetch("/cdx"), fetch(location), fetch("{live}")])"""
    add_segment(archive, [Page("http://a.test/", f"<script>{script}</script>".encode())])
    with Served("archive", "--scripts", "--name", "archive.test") as server:  # it has no wildcard
        tab.goto(f"http://archive.test:{server.port}/web/2026/http://a.test/")
        assert tab.evaluate("[document.title, window.origin]") == ["true", "null"]
        assert [read["status"] for read in tab.evaluate("reads")] == ["rejected"] * 3


def test_web_fonts_load_in_the_sandbox(archive, tab):
    font = min(Path("/usr/share/fonts").rglob("*.ttf"), key=lambda path: path.stat().st_size)
    html = b"<style>@font-face { font-family: F; src: url(f) }</style><p style='font-family: F'>a"
    pages = [
        Page("http://a.test/", html),
        Page("http://a.test/f", font.read_bytes(), mime="font/ttf"),
    ]
    add_segment(archive, pages)
    with Served("archive", "--no-scripts") as server:
        tab.goto(f"{server.url}/web/2026/http://a.test/")
        assert tab.evaluate("document.fonts.load('9px F').then(f => f[0].status)") == "loaded"


@pytest.mark.parametrize("width", [1280, 360])
def test_a_reader_finds_a_page_and_sees_what_changed(server, tab, width):
    def fits():
        tab.wait_for_load_state()  # the text comes before the style sheet
        return tab.evaluate("document.documentElement.scrollWidth") <= width

    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(server.url)
    assert tab.get_by_role("heading", name="Growth").is_visible() and fits()
    tab.get_by_role("searchbox").fill("NEWS example")
    tab.keyboard.press("Enter")
    tab.get_by_role("link", name="All", exact=True).click()
    tab.get_by_role("link", name="4 captures").click()
    tab.wait_for_url(f"{server.url}/url?**")
    assert tab.get_by_role("heading").nth(1).inner_text() == "4 captures, 1 change" and fits()
    tab.get_by_role("button", name="Compare").click()
    assert (tab.inner_text("del"), tab.inner_text("ins")) == ("May", "June") and fits()
    tab.get_by_role("link", name="20 Jan 2026").click()
    assert "opens in June" in tab.frame_locator("#page").locator("p").inner_text()
    tab.get_by_label("Earlier capture").click()
    tab.wait_for_url("**/web/20260115120000/https://example.org/news")
    assert "opens in May" in tab.frame_locator("#page").locator("p").inner_text()
    assert {urlsplit(url).port for url in tab.asked} == {server.port}


def test_captured_titles_and_urls_stay_text(server, tab):
    for path in ("/search?q=nasty&kind=all", "/url?url=https://example.org/nasty?<b>"):
        tab.goto(server.url + path)
        assert '<script>alert("title")</script>\\u202e' in tab.inner_text("main")
        assert tab.locator("main script, main b").count() == 0
