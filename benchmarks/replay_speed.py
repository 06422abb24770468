"""Times a warm page and its embeds in Chromium, with scripts running, beside another release.

That release crawls a few pages of Debian's manuals, and both serve its archive with `--scripts`.
They take turns. A page is opened from the dashboard, and then reached again by a link.
"""

import argparse
import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from urllib.parse import urljoin

import psutil

from benchmarks import harness
from benchmarks.devtools import DevTools, chromium
from benchmarks.harness import ARCHIVER, fast_crawl, measure, scratch

PAGES = {
    "python3.11-doc": ["howto/logging.html", "library/os.html"],
    "gimp-help-de": ["gimp-concepts-layer-modes-legacy.html"],
    "apache2-doc": ["en/mod/core.html"],
    "postgresql-doc-15": ["tutorial-join.html"],
}
PAUSE = 0.5  # seconds between clicks, in which the browser prepares its next process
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
            total += sum(process.cpu_times()[:4])
    return total


def go(browser: DevTools, tab: str, address: str) -> None:
    browser.send("Page.navigate", tab, url=address)
    browser.until(tab, LOADED)


def load(browser: DevTools, tab: str, server: str, url: str) -> tuple[dict[str, float], list[int]]:
    """The milliseconds that a page takes, and what it shows."""
    go(browser, tab, f"{server}crawls")
    time.sleep(PAUSE)
    cpu = cpu_so_far()
    go(browser, tab, f"{server}web/2999/{url}")
    figures = {"cpu": (cpu_so_far() - cpu) * 1000}
    frame = browser.until(tab, "[document.querySelector('iframe#page')?.dataset.start]")[0]
    page = browser.frame(frame) if frame else tab
    address = browser.until(page, f"{LOADED} && location.href")
    figures["opened"] = browser.until(tab, f"Math.max({LOADED}, self.framed ?? 0)")
    for link in ("index.html", address):
        time.sleep(PAUSE)
        browser.until(page, f"(self.left = true), (location.href = {json.dumps(link)})")
        figures["linked"] = browser.until(page, f"!self.left && {LOADED}")
    shown = browser.until(page, SHOWN)
    return figures, shown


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
        browser = stack.enter_context(chromium(folder / "profile"))
        tabs = {name: browser.new_tab() for name in servers}
        for tab in tabs.values():
            browser.send("Page.enable", tab)
            browser.send("Page.addScriptToEvaluateOnNewDocument", tab, source=NOTE_FRAME)
        print("| Page | Images | Opened (ms) | By a link (ms) | CPU to open (ms) |")
        print("|---" * 5 + "|")
        for page, url in urls.items():
            found: dict[tuple[str, str], list[float]] = defaultdict(list)
            for run in range(options.runs + 1):
                shown = {}
                for name, server in servers.items():
                    figures, shown[name] = load(browser, tabs[name], server, url)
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
