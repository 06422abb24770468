"""Crawls a site of 100 pages, with default patience, while it answers 503 for 25 seconds."""

import argparse
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import ARCHIVER, scratch
from tests.support.crawls import tree
from tests.support.site import Hit, Reply, Site

PAGES, SECONDS = 100, 25
# The delay, and the requests that are answered before the outage.
CASES = ((1, 10), (0.1, 10), (1, 0))


def run_case(program: str, delay: float, before: int) -> str:
    with Site() as site, scratch() as folder:
        tree(site, PAGES)
        healthy, failed = site.default, []

        def answer(hit: Hit) -> Reply | None:
            if len(site.hits) > before and (not failed or hit.time < failed[0] + SECONDS):
                failed.append(hit.time)
                return Reply("Down", 503)
            return healthy(hit)

        def archiver(*words: str) -> str:
            command = [program, *words]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout

        site.default, start = answer, time.monotonic()
        archiver("crawl", site.url("/0"), "--delay", str(delay))
        seconds = time.monotonic() - start
        rows = map(json.loads, archiver("ls", "--json").splitlines())
        lost = PAGES - len({row["url"] for row in rows if row["status"] == 200})
    when = "In mid-crawl" if before else "At first contact"
    return f"| {when} | {delay} | {lost} | {len(failed)} | {seconds:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=str(ARCHIVER), help="another archiver command")
    program = parser.parse_args().program
    print("| Outage | Delay (s) | Pages lost | Requests during it | Whole crawl (s) |")
    print("|---" * 5 + "|")
    with ThreadPoolExecutor(len(CASES)) as pool:
        print("\n".join(pool.map(lambda case: run_case(program, *case), CASES)))


if __name__ == "__main__":
    main()
