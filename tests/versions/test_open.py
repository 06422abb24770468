"""`archiver open`, with a Chromium that has no window and that the test can steer."""

import gzip
import json
import shutil
import signal
import socket
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import pytest
from playwright.sync_api import sync_playwright

from archiver.archive.blocks import add_block
from tests.support.archives import Page, add_segment
from tests.support.cli import finish, run, start, wait_for
from tests.support.visitor import january, svg

SITE = "https://www.example.org"
SCRIPT = """<p></p><img src="//cdn.example.net/i.svg"><a href="/story">story</a><script type=module>
    import { word } from "https://cdn.example.net/m.js";
    const headers = { "Content-Type": "application/json" };
    const sent = { method: "POST", body: '{"q": 1}', headers };
    const answer = await (await fetch(`https://api.example.net/find?_=${Date.now()}`, sent)).text();
    document.querySelector("p").innerText = `${origin} ${word} ${answer} ${document.cookie}`;
    await document.images[0].decode();
    document.title = "Loaded";
</script>"""


def program(text):
    """The options that make this shell script the browser."""
    path = Path("browser.sh").absolute()
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return "-s", f"browser={path}", "-s", "render_sandbox=false"


def titles(address):
    with urlopen(f"{address}/json/list") as answer:
        return [target["title"] for target in json.load(answer)]


@contextmanager
def opened(*arguments):
    """The command's process, its browser's first tab, and the profile's folder.

    The page must take the title "Loaded" once it and its frames have all they need. Playwright can
    wait for ever on a navigation that was under way when it connected.
    """
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    noted = Path("profile").absolute()
    options = program(
        f'echo "${{1#*=}}" > {noted}\nexec {chromium} --headless --remote-debugging-port=0 "$@"'
    )
    process = start("open", *arguments, *options)
    try:
        wait_for(lambda: noted.exists() and noted.read_text())
        profile = Path(noted.read_text().strip())
        ports = profile / "DevToolsActivePort"
        wait_for(lambda: ports.exists() and ports.read_text())
        address = f"http://127.0.0.1:{ports.read_text().split()[0]}"
        wait_for(lambda: "Loaded" in titles(address))
        with sync_playwright() as playwright:
            yield (
                process,
                playwright.chromium.connect_over_cdp(address).contexts[0].pages[0],
                profile,
            )
    finally:
        process.kill()
        process.communicate()


def test_a_page_runs_at_its_real_address_and_reaches_nothing_else(archive):
    module = gzip.compress(b"export const word = 'old'")
    coded = {"Content-Encoding": "gzip"}
    post = ("application/json", b'{"q":1}')
    add_segment(
        archive,
        [
            Page("https://cdn.example.net/i.svg", svg(11).encode(), january(1), "image/svg+xml"),
            Page("https://cdn.example.net/m.js", module, january(1), "text/javascript", 200, coded),
            Page("https://api.example.net/find?_=1", b"found", january(1), "text/plain", sent=post),
            Page(f"{SITE}/", SCRIPT.encode(), january(9), headers={"Set-Cookie": "a=b"}),
            Page(f"{SITE}/story", b"", january(9, 13), status=302, headers={"Location": "/gate"}),
            Page(f"{SITE}/gate", b"", january(9, 14), status=302, headers={"Location": "/story"}),
            Page(f"{SITE}/story", b"<p>The story</p>", january(9, 15)),
            Page(f"{SITE}/private", b"<p>Secret</p>", january(9)),
            Page("http://old.example.org/", b"<p>Plain</p>", january(9)),
        ],
    )
    newer = [
        Page("https://cdn.example.net/i.svg", svg(22).encode(), january(10), "image/svg+xml"),
        Page(f"{SITE}/", b"<p>New</p>", january(20)),
    ]
    add_segment(archive, newer, crawl="c2")
    add_block(archive.store, f"{SITE}/private", hide=True)
    with (
        socket.create_server(("127.0.0.1", 0)) as live,
        opened("example.org", "--at", "2026-01-09") as (process, tab, profile),
    ):
        tab.wait_for_url(f"{SITE}/")
        tab.get_by_text(f"{SITE} old found a=b").wait_for()
        assert tab.evaluate("document.images[0].naturalWidth") == 11
        tab.get_by_text("story").click()
        tab.get_by_text("The story").wait_for()
        assert tab.goto(f"{SITE}/private").status == 451
        assert tab.goto("http://old.example.org/?q=1").text() == "<p>Plain</p>"
        assert tab.goto(f"http://127.0.0.1:{live.getsockname()[1]}/").status == 404
        assert "is not in the archive" in tab.inner_text("body")
        live.setblocking(False)
        with pytest.raises(BlockingIOError):
            live.accept()
        process.send_signal(signal.SIGINT)
        lines = finish(process, code=130).stdout.splitlines()
    assert lines[:2] == [f"20260109120000  200  {SITE}/", f"20260109150000  200  {SITE}/story"]
    assert lines[3].startswith("  Not an exact match.")
    assert not profile.exists()


def test_pages_frames_workers_and_new_tabs_have_the_captures_date(archive):
    day = "new Date().toISOString().slice(0, 10)"
    home = f"""<script>var days = {{ page: {day} }};
        onmessage = (event) => Object.assign(days, event.data);
        new Worker("/w.js").onmessage = onmessage;
        onload = function check() {{
            days.frame && days.worker ? (document.title = "Loaded") : setTimeout(check, 20);
        }};
        document.cookie = `a=b; expires=${{new Date(Date.now() + 9e6).toUTCString()}}`;
        document.cookie = `old=1; expires=${{new Date(Date.now() - 9e6).toUTCString()}}`;
        </script><iframe src=https://other.example/></iframe>
        <button onclick="window.open('/tab')">open</button>"""
    files = {
        f"{SITE}/": home,
        f"{SITE}/tab": f"<script>opener.postMessage({{ tab: {day} }})</script>",
        "https://other.example/": f"<script>top.postMessage({{ frame: {day} }}, '*')</script>",
    }
    worker = f"postMessage({{ worker: {day} }})".encode()
    pages = [Page(url, text.encode(), january(9)) for url, text in files.items()]
    add_segment(archive, [*pages, Page(f"{SITE}/w.js", worker, january(9), "text/javascript")])
    with opened(SITE) as (_, tab, _):
        tab.click("button")
        tab.wait_for_function("Object.keys(days).length == 4")
        assert tab.evaluate("days") == dict.fromkeys(
            ("page", "frame", "worker", "tab"), "2026-01-09"
        )
        assert tab.evaluate("document.cookie") == "a=b"
        tab.goto("https://other.example/")
        assert tab.evaluate(f"[{day}, navigator.webdriver]") == ["2026-01-09", False]


def test_it_ends_with_its_browser_and_says_why_one_cannot_open(archive):
    add_segment(archive, [Page(f"{SITE}/", b"<p>Home</p>")])
    run("open", SITE, *program("exit 0"))
    failed = run("open", SITE, *program("echo No window >&2; exit 7"), code=1).stderr
    assert "ended with the code 7" in failed and "No window" in failed
    assert "no capture" in run("open", f"{SITE}/other", *program("exit 0"), code=1).stderr
    assert "is not a time" in run("open", SITE, "--at", "May", code=2).stderr
    assert "cannot open" in run("open", "ftp://example.org/", code=2).stderr
