"""Whether a crawl from a site's first page holds all that a plain browser loads for its pages.

The server's log says what the browser loaded, so the requests of workers count too.
"""

import re
import sys
import time
from collections import Counter
from pathlib import Path

from playwright.sync_api import Browser, Page

from archiver import open_archive
from benchmarks.harness import scratch
from benchmarks.sites.origin import Asked, Origin
from benchmarks.sites.reader import new_tab, plain_browser
from benchmarks.sites.tours import TOURS, crawl, live

_QUIET = 2  # seconds with no request
_SCROLL = """async () => {
  for (let top = 0; top < document.documentElement.scrollHeight; top += innerHeight) {
    scrollTo(0, top);
    await new Promise((then) => requestAnimationFrame(() => setTimeout(then, 50)));
  }
}"""
_CLOCK = re.compile(r"(?<=[?&]_=)\d{13}\b")  # the time in a URL, which no two loads share


def run(names: list[str], sites: Path) -> int:
    """Gives the number of requests that `auto` missed."""
    total = 0
    print("| Site | Pages | Requests of the browser | `never` has | `auto` has | Pages rendered |")
    print("|---" * 6 + "|")
    for name in names:
        with live(sites, name) as origin, scratch() as folder:
            with plain_browser() as browser:
                loaded = _browse(browser, origin, name)
            has = {}
            for mode in ("never", "auto"):
                archive = crawl(origin, name, mode, folder)
                missed = missing(loaded, origin.take_log(), archive)
                has[mode] = len(loaded) - len(missed)
            rendered = sum(capture.rendered for capture in open_archive(archive).captures())
        for asked in missed:
            print(f"{name}: `auto` missed {asked}", file=sys.stderr)
        total += len(missed)
        figures = (name, len(TOURS[name].pages), len(loaded), has["never"], has["auto"], rendered)
        print("|", " | ".join(map(str, figures)), "|", flush=True)
    print()
    return total


def missing(loaded: set[Asked], crawled: dict[Asked, int], archive: Path) -> list[Asked]:
    """The requests that the crawl did not make, or whose answers its archive lacks."""
    answers = {_timeless(asked): status for asked, status in crawled.items()}
    # The catalog has no request bodies, so each body needs a capture of its own.
    held = Counter(
        (_CLOCK.sub("", capture.url), capture.method, capture.status)
        for capture in open_archive(archive).captures()
        if not capture.truncated
    )
    missed = []
    for asked in sorted(loaded):
        key = (asked.url, asked.method, answers.get(asked))
        held[key] -= 1
        if held[key] < 0:
            missed.append(asked)
    return missed


def _timeless(asked: Asked) -> Asked:
    return Asked(_CLOCK.sub("", asked.url), asked.method, asked.body)


def _browse(browser: Browser, origin: Origin, name: str) -> set[Asked]:
    """Loads each page with an empty cache, and scrolls to its end."""
    tour = TOURS[name]
    for page in tour.pages:
        with new_tab(browser) as tab:
            tab.goto(origin.url + page)
            if page == tour.pages[0]:  # an app may be silent for a while as it starts
                tab.get_by_text(tour.steps[0].shows).first.wait_for()
            _until_quiet(tab, origin)
            tab.evaluate(_SCROLL)
            _until_quiet(tab, origin)
    loaded = {_timeless(asked) for asked in origin.take_log()}
    return loaded - {Asked(f"{origin.url}/favicon.ico")}  # no site has one, or names it


def _until_quiet(tab: Page, origin: Origin) -> None:
    tab.wait_for_timeout(300)
    while time.monotonic() - origin.last_asked < _QUIET:
        tab.wait_for_timeout(100)
