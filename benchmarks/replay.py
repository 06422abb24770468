"""Compares what a reader sees of script-built sites live and, with their servers stopped, archived.

Each site is crawled with `--render auto` and served by `archiver serve`, with default settings.
The same steps are taken in both, and after each the text and the images have to be the same.
It exits with 1 if any differ.
"""

import argparse
import difflib
import sys
from pathlib import Path

from playwright.sync_api import Browser, Response

from benchmarks.harness import scratch
from benchmarks.sites.build import DEFAULT_FOLDER
from benchmarks.sites.reader import Reader, View, new_tab, plain_browser
from benchmarks.sites.tours import TOURS, crawl, live
from tests.support.serving import Served

_SHOWN = 8  # lines of each difference


def differences(was: View, now: View) -> list[str]:
    """Empty if a reader saw the same. A step that failed live is never a match."""
    found = [f"live: {was.problem}"] if was.problem else []
    found += [f"archived: {now.problem}"] if now.problem else []
    for what, old, new in (
        ("text", was.text.splitlines(), now.text.splitlines()),
        ("image", was.images, now.images),
    ):
        changed = [*difflib.unified_diff(old, new, n=0, lineterm="")][2:]
        found += [f"{what} {line[:120]}" for line in changed if line[0] != "@"][:_SHOWN]
    return found


def compare(browser: Browser, name: str, sites: Path, folder: Path) -> list[str]:
    """Prints what differs, and gives the names of the steps at which it does."""
    tour = TOURS[name]
    with live(sites, name) as origin, new_tab(browser) as tab:
        url = origin.url + tour.pages[0]
        before = Reader(tab, in_archive=False).follow(url, tour.steps)
        tab.close()
        archive = crawl(origin, name, "auto", folder)
    refused: set[str] = set()

    def note(response: Response) -> None:
        if response.status >= 400:
            refused.add(f"{response.status} {response.url}")

    with Served(archive, cwd=folder) as server, new_tab(browser) as tab:
        tab.context.on("response", note)
        address = f"{server.url}/web/{server.cdx(url)[0]['timestamp']}/{url}"
        after = Reader(tab, in_archive=True).follow(address, tour.steps)
    failed = []
    for step, was, now in zip(tour.steps, before, after, strict=True):
        if found := differences(was, now):
            failed.append(step.name)
            print(f"{name}, {step.name}:", *found, sep="\n  ", file=sys.stderr)
    if failed and refused:
        print(f"{name}, the archive answered:", *sorted(refused), sep="\n  ", file=sys.stderr)
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", nargs="+", choices=[*TOURS], default=[*TOURS])
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="for the built sites")
    options = parser.parse_args()
    failures = 0
    print("| Site | Steps | The same | Different |\n|---|---|---|---|")
    with plain_browser() as browser:
        for name in options.sites:
            with scratch() as folder:
                failed = compare(browser, name, options.folder, folder)
            steps = [step.name for step in TOURS[name].steps]
            same = f"{len(steps) - len(failed)} of {len(steps)}"
            print(f"| {name} | {', '.join(steps)} | {same} | {', '.join(failed)} |", flush=True)
            failures += len(failed)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
