"""Time and memory of `archiver qa` on a crawl of generated rows, with an earlier crawl beside it.

    python -m benchmarks.qa [--captures 1000000]

The archive has a catalog, a log and no object at all, so the command cannot have read one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import timedelta

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord, save_crawl
from archiver.archive.setups import Setup, save_setup
from archiver.capture import Capture
from archiver.catalog.crawl_log import LogEntry
from archiver.times import iso, now

SITES, PART = 1000, 50_000


def row_of(number, crawl, when):
    """Of every hundred URLs one is broken, and in the second crawl ten change and two are new."""
    site, page, is_second = number % SITES, number // SITES, crawl == "second"
    name = f"page-{page}" + ("-new" if is_second and page % 100 in (1, 2) else "")
    kind = "seed" if page == 0 else "embed" if page % 3 == 0 else "page"
    url = f"https://site{site}.test/" + (f"part{page % 40}/{name}.html" if page else "")
    digest = f"sha256:{2 * number + (is_second and page % 10 == 5):064x}"
    return Capture(
        url=url,
        surt=f"test,site{site})/{page}",
        domain=f"site{site}.test",
        time=when,
        type="response",
        record_id=f"<urn:{crawl}:{number}>",
        collection="default",
        crawl=crawl,
        method="GET",
        status=404 if page % 100 == 7 else 200,
        mime="text/html",
        digest=digest,
        size=20_000,
        kind=kind,
        depth=page % 6,
    )


def entries_of(rows):
    """A note for each broken link, and a link out of scope for every second page."""
    for number, row in enumerate(rows):
        home, where = f"https://{row.domain}/", (row.collection, row.crawl, row.crawl, row.kind)
        if row.status == 404:
            yield LogEntry(
                row.url, row.domain, row.time, "noted", "broken-link", None, home, *where
            )
        if number % 2:
            url = row.url.replace("//", "//other.")
            facts = "skipped", "out-of-scope", None, row.url
            yield LogEntry(url, row.domain, row.time, *facts, *where[:3], "page")


def build(location, captures):
    archive = Archive.open(location, create=True)
    seeds = [f"https://site{site}.test/" for site in range(SITES)]
    for crawl, when in (("first", now() - timedelta(days=7)), ("second", now())):
        started = iso(when)
        facts = started, False, None, started, 0, started, "finished"
        save_crawl(archive.store, CrawlRecord("default", crawl, *facts))
        save_setup(archive.store, "default", crawl, Setup(seeds))
        for start in range(0, captures, PART):
            rows = [row_of(n, crawl, when) for n in range(start, min(start + PART, captures))]
            archive.catalog.append(rows)
            archive.log.append([*entries_of(rows)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captures", type=int, default=1_000_000)
    captures = parser.parse_args().captures
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts from its parent's.
        code = f"from benchmarks.qa import build; build({folder!r}, {captures})"
        subprocess.run([sys.executable, "-c", code], check=True)
        command = [sys.executable, "-m", "archiver", "qa", "--json", "--archive", folder]
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.PIPE)
        report = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    seconds, cpu = time.monotonic() - start, usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss * 1024 / 1e6
    print(f"{captures:,} captures: {seconds:.1f} s, {cpu:.1f} s of CPU, {megabytes:.0f} MB")
    print(report["counts"])


if __name__ == "__main__":
    main()
