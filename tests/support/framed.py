"""A reader with a browser, who looks at pages whose scripts run in the frame under the banner."""

import mimetypes
import time

from playwright.sync_api import Error

from tests.support.archives import Page, add_segment
from tests.support.cli import wait_for

STAMP = "20260115120000"
PATIENCE = 30  # seconds


def file(url, body="", **more):
    """A capture whose type is that of its name, or else HTML."""
    mime = mimetypes.guess_type(url.partition("?")[0])[0] if not url.endswith("/") else None
    more.setdefault("mime", mime or "text/html; charset=utf-8")
    return Page(url, body.encode() if isinstance(body, str) else body, **more)


def picture(url, width=7, **more):
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="7"/>'
    return file(url, svg, mime="image/svg+xml", **more)


def publish(archive, server, pages, **more):
    """Commits the pages, and waits until the server has them."""
    rows = add_segment(archive, pages, **more)
    stamp = f"{rows[-1].time:%Y%m%d%H%M%S}"
    wait_for(lambda: stamp in server.get("/cdx", url=rows[-1].url).text)
    return rows


class Reader:
    def __init__(self, tab, archive, server):
        self.tab, self.archive, self.server = tab, archive, server

    def add(self, *pages, **more):
        return publish(self.archive, self.server, pages, **more)

    def address(self, url, stamp=STAMP):
        return f"{self.server.url}/web/{stamp}/{url}"

    def open(self, url, stamp=STAMP):
        self.tab.goto(self.address(url, stamp))
        self.until("location.host && document.readyState == 'complete'")
        self.settle()
        return self.page

    def in_new_tab(self):
        return Reader(self.tab.context.new_page(), self.archive, self.server)

    @property
    def page(self):
        """The frame that has the archived page."""
        return self.tab.main_frame.child_frames[0]

    @property
    def banner(self):
        return self.tab.locator("#banner nav")

    def wait(self, condition, what=""):
        """Unlike `wait_for`, it lets Playwright hear from the browser meanwhile."""
        deadline, last = time.monotonic() + PATIENCE, None
        while time.monotonic() < deadline:
            try:
                if last := condition():
                    return last
            except (Error, IndexError) as error:  # the frame is between two documents
                last = error
            self.tab.wait_for_timeout(20)
        raise AssertionError(f"never held: {what} ({last}) at {self.tab.url}")

    def until(self, expression):
        """The first value of an expression in the page that is not false or undefined."""
        return self.wait(lambda: self.page.evaluate(expression), expression)

    def shows(self, text):
        self.wait(lambda: text in self.page.evaluate("document.body.innerText"), text)

    def settle(self):
        """After the frame has come or moved. A click is aimed by what was last drawn."""
        for _ in range(2):
            self.tab.evaluate("new Promise(done => requestAnimationFrame(done))")

    def is_at(self, url, stamp=STAMP):
        self.wait(lambda: self.tab.url == self.address(url, stamp), url)
