"""A reader with an ordinary Chromium, who follows a tour of a site, live or in the archive."""

import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass

from playwright.sync_api import Browser, Error, Frame, Page

from benchmarks.sites.origin import ADDRESS
from benchmarks.sites.tours import Step
from tests.support.browser import chromium

WIDTH, HEIGHT = 1366, 768  # not the size of the crawler's window
PATIENCE = 60  # seconds for a step to show its words
_STILL = 1.5  # seconds for which a view has to stay the same
_BUSY = "Initializing search"  # MkDocs shows it until its worker has started
_AGE = re.compile(r"^\d+s ago$", re.M)  # JupyterLite shows how old a new file is
_RULES = f"MAP *localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE {ADDRESS}"
_LOOK = """() => {
  const name = (url) => url.startsWith("http") ? url.split("/").pop() : url.slice(0, 5);
  const images = [...document.images].filter((image) => image.checkVisibility());
  images.forEach((image) => (image.loading = "eager"));
  return [
    document.body.innerText,
    images.map((i) => `${name(i.currentSrc || i.src)} ${i.naturalWidth}x${i.naturalHeight}`),
  ];
}"""


@dataclass(frozen=True)
class View:
    text: str = ""
    images: tuple[str, ...] = ()  # the name and the decoded size of each, which is 0x0 if broken
    problem: str = ""  # why the step could not be finished


def plain_browser() -> AbstractContextManager[Browser]:
    """It resolves no name but loopback's."""
    return chromium(_RULES)


@contextmanager
def new_tab(browser: Browser) -> Iterator[Page]:
    """With no cache, cookies or storage."""
    with browser.new_context(viewport={"width": WIDTH, "height": HEIGHT}) as context:
        context.set_default_timeout(PATIENCE * 1000)
        yield context.new_page()


class Reader:
    def __init__(self, tab: Page, *, in_archive: bool) -> None:
        self._tab, self._in_archive = tab, in_archive
        self._changed = 0.0  # when the view last did, or an answer came
        tab.on("requestfinished", self._note_change)

    def _note_change(self, _: object = None) -> None:
        self._changed = time.monotonic()

    @property
    def _frame(self) -> Frame:
        """In the archive, a page is in a frame under the banner."""
        top = self._tab.main_frame
        return top.child_frames[0] if self._in_archive else top

    def follow(self, url: str, steps: list[Step]) -> list[View]:
        """What each step showed."""
        self._tab.goto(url)
        if self._in_archive:  # the page gets the room that it had live
            room = self._tab.locator("iframe").first.bounding_box()
            assert room is not None
            self._tab.set_viewport_size(
                {"width": WIDTH, "height": 2 * HEIGHT - int(room["height"])}
            )
        return [self._take(step) for step in steps]

    def _take(self, step: Step) -> View:
        try:
            if step.reloads:
                self._tab.reload()
            for action in step.actions:
                action(self._frame)
        except Error as error:
            return View(problem=" ".join(error.message.split())[:200])
        view, deadline = View(), time.monotonic() + PATIENCE
        while (now := time.monotonic()) < deadline:
            if (seen := self._look()) != view or _BUSY in seen.text:
                view = seen
                self._note_change()
            elif step.shows in view.text and now - self._changed > _STILL:
                return view
            self._tab.wait_for_timeout(250)
        problem = (
            "never came to rest" if step.shows in view.text else f"never showed {step.shows!r}"
        )
        return View(view.text, view.images, problem)

    def _look(self) -> View:
        with suppress(Error, IndexError):  # the frame is between two documents
            text, images = self._frame.evaluate(_LOOK)
            return View(_AGE.sub("now", text), tuple(sorted(images)))
        return View()
