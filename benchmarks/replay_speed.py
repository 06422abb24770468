"""Times a warm page and its embeds in Chromium, with scripts running, beside another release.

That release crawls a few pages of Debian's manuals, and both serve its archive with `--scripts`.
They take turns. A page is opened from the dashboard, and then reached again by a link.
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from urllib.parse import urljoin

import psutil
from playwright.sync_api import Frame, Page

from benchmarks import harness
from benchmarks.harness import ARCHIVER, fast_crawl, measure, scratch
from tests.support.browser import chromium

PAGES = {
    "python3.11-doc": ["howto/logging.html", "library/os.html"],
    "gimp-help-de": ["gimp-concepts-layer-modes-legacy.html"],
    "apache2-doc": ["en/mod/core.html"],
    "postgresql-doc-15": ["tutorial-join.html"],
}
# A load event does not bubble, so this hears the frame's on its way down.
NOTE_FRAME = "document.addEventListener('load', () => (self.framed = performance.now()), true)"
LOADED = "performance.getEntriesByType('navigation')[0].loadEventStart"
SHOWN = """[document.querySelectorAll("p").length, document.styleSheets.length,
    [...document.images].filter((image) => image.naturalWidth).length]"""


@contextmanager
def serving(program: str, folder: Path, cache: str) -> Iterator[str]:
    command = [program, "serve", "--port", "0", "--json", "--scripts"]
    command += ["-s", f"lookup_folder={folder / cache}"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


def cpu_so_far() -> float:
    """The CPU seconds of the servers and the browser, with their processes that have ended."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "node" not in process.name():  # Playwright's
                total += sum(process.cpu_times()[:4])
    return total


def archived(tab: Page) -> Frame:
    return tab.main_frame.child_frames[0] if tab.locator("iframe#page").count() else tab.main_frame


def load(tab: Page, server: str, url: str) -> tuple[dict[str, float], list[int]]:
    """The milliseconds that a page takes, and what it shows."""
    tab.goto(f"{server}crawls")
    tab.wait_for_timeout(300)  # a reader is not that quick, and the browser prepares meanwhile
    cpu = cpu_so_far()
    tab.goto(f"{server}web/2999/{url}")
    frame = archived(tab)
    frame.wait_for_function(f"location.host && {LOADED}")
    figures = {"opened": tab.evaluate(f"Math.max({LOADED}, self.framed ?? 0)")}
    figures["cpu"] = (cpu_so_far() - cpu) * 1000
    address = frame.url
    with frame.expect_navigation():
        frame.evaluate("location.href = 'index.html'")
    tab.wait_for_timeout(300)
    with frame.expect_navigation():
        frame.evaluate("(address) => (location.href = address)", address)
    figures["linked"] = frame.wait_for_function(LOADED).json_value()
    return figures, frame.evaluate(SHOWN)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", metavar="PROGRAM", required=True, help="its archiver command")
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--sites", nargs="+", choices=[*PAGES], default=[*PAGES])
    options = parser.parse_args()
    with scratch() as folder, ExitStack() as stack:
        with harness.documentation(options.sites) as (_, seeds):
            sites = zip(options.sites, seeds, strict=True)
            urls = {page: urljoin(seed, page) for site, seed in sites for page in PAGES[site]}
            indexes = {urljoin(url, "index.html") for url in urls.values()}
            crawl = fast_crawl([*urls.values(), *indexes], "--max-depth", 0)
            measure([options.release, *crawl[1:]], folder)
        programs = {"release": options.release, "now": ARCHIVER}
        servers = {n: stack.enter_context(serving(p, folder, n)) for n, p in programs.items()}
        browser = stack.enter_context(chromium())
        tabs = {name: browser.new_page() for name in servers}
        for tab in tabs.values():
            tab.add_init_script(NOTE_FRAME)
            tab.set_default_timeout(120_000)
        print("| Page | Images | Opened (ms) | By a link (ms) | CPU to open (ms) |")
        print("|---" * 5 + "|")
        for page, url in urls.items():
            found: dict[tuple[str, str], list[float]] = defaultdict(list)
            for run in range(options.runs + 1):
                shown = {}
                for name, server in servers.items():
                    figures, shown[name] = load(tabs[name], server, url)
                    for figure, value in figures.items() if run else ():  # the first warms up
                        found[figure, name].append(value)
                if any(map(int.__lt__, shown["now"], shown["release"])):
                    sys.exit(f"{page} shows fewer paragraphs, sheets or images: {shown}")
            cells = []
            for figure in ("opened", "linked", "cpu"):
                old, new = (median(found[figure, name]) for name in servers)
                cells.append(f"{new:,.0f} / {old:,.0f} = {new / old:.2f}")
            print(f"| `{page}` | {shown['now'][2]} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
