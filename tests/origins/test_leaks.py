"""No way leads from an archived page to the live web or the dashboard, but those in the manual.

Our scripts in a page guard nothing, so each way is also tried in a document that lacks them. And
each is tried on a plain server, to show that it would be noticed.
"""

import http.server
import itertools
import json
import re
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from playwright.sync_api import Error

from tests.origins.ways_out import CLICKS, HEADERS, LOADS
from tests.support.browser import eager_chromium
from tests.support.cli import wait_for
from tests.support.firefox import FirefoxError, firefox
from tests.support.framed import STAMP, file, publish
from tests.support.live_web import LiveWeb
from tests.support.relay import Relay

pytestmark = pytest.mark.timeout(600)

# The ways that a browser does not take even on a plain server.
IDLE = {"chromium": set(), "firefox": {"fetch-later", "ping", "speculation"}}
# The ways that remain for a page that undoes our scripts. docs/replay.md states them.
REMAINING = {
    "chromium": set(),
    "firefox": {
        *("stun", "turn", "preconnect", "dns-prefetch"),
        *("link", "link-blank", "link-top", "download"),  # it connects as the button goes down
    },
}
RUNS = itertools.count()


class Chromium:
    name, domain = "chromium", "live.localhost"  # it looks these names up without asking DNS

    def __init__(self, browser, log):
        self._tab, self._log = browser.pages[0], log

    def goto(self, url):
        for other in self._tab.context.pages[1:]:
            other.close()
        wait_for(lambda: self._arrives(url), 60)

    def _arrives(self, url):
        """A click on the last page may still lead on. Playwright then takes that for our page."""
        try:
            self._tab.goto(url, wait_until="commit")
        except Error as error:
            assert "interrupted by another navigation" in str(error) or "ERR_ABORTED" in str(error)
            self._tab.wait_for_timeout(1000)
            return self._tab.url == url
        return True

    def _frame(self, framed):
        return self._tab.main_frame.child_frames[0] if framed else self._tab.main_frame

    def evaluate(self, expression, framed):
        with suppress(Error, IndexError):
            self._tab.wait_for_timeout(1)  # Playwright hears from the browser only during a call
            return self._frame(framed).evaluate(expression)

    def click(self, framed):
        self._frame(framed).click("#go", no_wait_after=True)

    def looked_up(self):
        return re.findall(r'"host":"(?:\w+://)?([\w.-]+)', self._log.read_text())


class Firefox:
    name, domain = "firefox", "live.test"

    def __init__(self, browser, log):
        self._browser, self._log = browser, log

    def goto(self, url):
        self._browser.close_other_tabs()
        self._browser.goto(url)

    def evaluate(self, expression, framed):
        with suppress(FirefoxError):
            self._browser.enter(*[0] * framed)
            return self._browser.evaluate(expression)

    def click(self, framed):
        self._browser.enter(*[0] * framed)
        self._browser.click("#go")

    def looked_up(self):
        return re.findall(r"Resolving host \[([\w.-]+)\]", self._log.read_text(errors="replace"))


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def visitor(request, tmp_path_factory):
    log = tmp_path_factory.mktemp("browser") / "network.moz_log"
    if request.param == "chromium":
        rules = "MAP * ~NOTFOUND, EXCLUDE *.localhost, EXCLUDE localhost, EXCLUDE 127.0.0.1"
        with eager_chromium(log.parent, rules, f"--log-net-log={log}") as browser:
            yield Chromium(browser, log)
    else:
        with firefox(MOZ_LOG="nsHostResolver:4,sync", MOZ_LOG_FILE=str(log)) as browser:
            yield Firefox(browser, log)


class Attempt:
    """The pages that try each way, and what came of it."""

    def __init__(self, visitor, live, target=None):
        self._visitor, self._live, self._target = visitor, live, target
        self._domain = f"run{next(RUNS)}.{visitor.domain}"
        self.site = f"http://leaky{next(RUNS)}.example"
        bodies = {"loads": "".join(self._aimed(*way) for way in LOADS.items())}
        bodies |= {name: self._aimed(name, html) for name, html in CLICKS.items()}
        self.pages = {
            name: f"<!doctype html><body>{html}<p id=end>" for name, html in bodies.items()
        }
        self.headers = {n: {h: self._aimed(n, value)} for n, (h, value) in HEADERS.items()}

    def _aimed(self, name, text):
        port = self._live.port_for(name)
        server = self._target or f"http://{name}.{self._domain}:{port}"
        return text.replace("AWAY", f"{server}/way-{name}").replace("PORT", str(port))

    def reached(self):
        """The ways by which a connection was made, or even a name looked up."""
        names = (name.partition(".") for name in self._visitor.looked_up())
        return self._live.reached | {way for way, _, rest in names if rest == self._domain}

    def visit(self, address, name, framed, is_open=False):
        self._visitor.goto(address)
        ready = "document.getElementById('end') != null"
        if name in self.headers:  # one of them leads on to another page
            ready = "location.host && document.readyState == 'complete'"
        wait_for(lambda: self._visitor.evaluate(ready, framed) or name in self.reached(), 60)
        if name in CLICKS:
            self._visitor.click(framed)
        awaited = ({*LOADS} if name == "loads" else {name}) - IDLE[self._visitor.name]
        deadline = time.monotonic() + (15 if is_open else 3 if name == "loads" else 0.4)
        while time.monotonic() < deadline and not awaited <= self.reached():
            time.sleep(0.1)


def undone(html):
    """A page that becomes `html` exactly as it stands, with no script of ours and no rewriting."""
    text = json.dumps(html).replace("<", "\\u003c").replace("/", "\\/")
    blob = f"new Blob([{text}], {{ type: 'text/html' }})"
    return f"<script>location.replace(URL.createObjectURL({blob}))</script>"


@contextmanager
def plain_server(attempt):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            headers = attempt.headers.get(self.path[1:], {})
            for name, value in (headers | {"Content-Type": "text/html"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(attempt.pages.get(self.path[1:], "<img src=data:,>").encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def replay(attempt, served, port, change=str):
    pages = [file(f"{attempt.site}/{name}", change(html)) for name, html in attempt.pages.items()]
    if change is str:
        for name, headers in attempt.headers.items():
            pages.append(file(f"{attempt.site}/{name}", "<img src=data:,>", headers=headers))
    publish(served.archive, served.server, pages)
    for page in pages:
        address = f"http://127.0.0.1:{port}/web/{STAMP}/{page.url}"
        attempt.visit(address, page.url.rpartition("/")[2], framed=True)


@pytest.fixture
def live():
    with LiveWeb() as running:
        yield running


def test_each_way_out_is_noticed_on_a_plain_server(visitor, live):
    attempt = Attempt(visitor, live)
    with plain_server(attempt) as site:
        for name in (*attempt.pages, *attempt.headers):
            attempt.visit(f"{site}/{name}", name, framed=False, is_open=True)
    unnoticed = {*LOADS, *CLICKS, *HEADERS} - attempt.reached() - IDLE[visitor.name]
    assert not unnoticed, " ".join(sorted(unnoticed))
    assert {"image", "link"} <= live.asked


def test_a_page_does_not_reach_the_live_web(visitor, served, live):
    attempt = Attempt(visitor, live)
    replay(attempt, served, served.server.port)
    assert attempt.reached() == set()


def test_a_page_that_undoes_our_scripts_has_only_the_stated_ways(visitor, served, live):
    attempt = Attempt(visitor, live)
    replay(attempt, served, served.server.port, undone)
    leaks = attempt.reached() - REMAINING[visitor.name]
    assert not leaks, " ".join(sorted(leaks))
    assert live.asked == set()


def test_a_page_does_not_reach_the_dashboard(visitor, served, live):
    """By the name that is nearest to the page's own."""
    heard = bytearray()
    with Relay(served.server.port, heard.extend) as relay:
        attempt = Attempt(visitor, live, target=f"http://replay.localhost:{relay.port}")
        replay(attempt, served, relay.port, undone)
        assert not re.findall(rb"[A-Z]+ /way-([\w-]+)", heard)
        visitor.goto(f"http://replay.localhost:{relay.port}/way-of-the-reader")
        wait_for(lambda: b"GET /way-of-the-reader" in heard)
