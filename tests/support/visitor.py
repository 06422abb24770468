"""A reader with a browser, who does the same things in either kind of replay."""

import itertools
import mimetypes
import time
from datetime import UTC, datetime

from playwright.sync_api import Error

from tests.support.archives import Page, add_segment
from tests.support.cli import wait_for

_numbers = itertools.count()


def january(day, hour=12, minute=0, second=0):
    return datetime(2026, 1, day, hour, minute, second, tzinfo=UTC)


NOON = january(15)


def svg(width):
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="7"/>'


class Visitor:
    """Each has a site of its own. `kind` is "plain", or "origins" for a page in a frame."""

    def __init__(self, tab, archive, server, kind):
        self.tab, self.archive, self.server, self.kind = tab, archive, server, kind
        self.site = f"https://site{next(_numbers)}.example"

    def file(self, path, body="", at=NOON, **more):
        """A capture whose type is that of its name, or else HTML."""
        more.setdefault("mime", mimetypes.guess_type(path.partition("?")[0])[0] or "text/html")
        return Page(self.site + path, body.encode() if isinstance(body, str) else body, at, **more)

    def redirect(self, path, to, at=NOON, **headers):
        return self.file(path, "", at, status=302, headers={"Location": to, **headers})

    def add(self, *pages, crawl="c1"):
        """Commits the pages, and waits until the server has them."""
        last = add_segment(self.archive, pages, crawl=crawl)[-1]
        wait_for(lambda: last.object in self.server.get("/cdx", url=f"{self.site}/*").text)

    def address(self, path, stamp="20260115120000"):
        return f"{self.server.url}/web/{stamp}{'/' if stamp else ''}{self.site}{path}"

    def open(self, path, stamp="20260115120000"):
        return self.tab.goto(self.address(path, stamp))

    @property
    def page(self):
        """The frame that has the archived page."""
        top = self.tab.main_frame
        return top.child_frames[0] if self.kind == "origins" and top.child_frames else top

    @property
    def banner(self):
        return self.tab.locator("archiver-banner nav")

    def wait(self, condition, what=""):
        """Unlike `wait_for`, it lets Playwright hear from the browser meanwhile."""
        deadline, last = time.monotonic() + 60, None
        while time.monotonic() < deadline:
            try:
                if last := condition():
                    return last
            except (Error, IndexError, AttributeError) as error:  # a frame is between documents
                last = error
            self.tab.wait_for_timeout(20)
        raise AssertionError(f"never held: {what} ({last}) at {self.tab.url}")

    def sees(self, expression, value, frame=None):
        """Waits until an expression has this value in the page, or in its frame of that name."""
        seen = []

        def holds():
            seen[:] = [(self.tab.frame(frame) if frame else self.page).evaluate(expression)]
            return seen == [value]

        self.wait(holds, seen)

    def reads(self, text, frame=None):
        """Waits until the first paragraph has this text."""
        self.sees("document.querySelector('p')?.innerText", text, frame)

    def click(self, text):
        self.wait(lambda: self.page.evaluate("document.readyState == 'complete'"))
        self.page.get_by_text(text, exact=True).click()

    def banner_says(self, text):
        self.wait(lambda: text in self.banner.inner_text(), text)
