"""Runs crawls of a test site, and reads back what was stored."""

import gzip
import math
from collections import defaultdict
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from archiver.archive.core import Archive
from archiver.archive.payloads import open_payload
from archiver.catalog.captures import Query
from archiver.recording.journal import read_journal
from archiver.warc.reader import read_records
from tests.support import cli
from tests.support.site import Reply

QUICK = ("--delay", "0", "-s", "ARCHIVER_RETRY_DELAY=0.05")
# For tests that count the ordinary retries alone.
IMPATIENT = ("-s", "ARCHIVER_OUTAGE_PATIENCE=0", "-s", "ARCHIVER_RETRY_AT_END=0")
ANY_HOST = ("--resolve", "*=127.0.0.1")
FILLER = "<p>" + "Some words that make this page worth a reference. " * 20
# Its next run is months away, so that it never falls due within a test.
YEARLY = f"0 0 1 {(datetime.now(UTC).month + 5) % 12 + 1} *"


def crawl(*arguments, **options):
    return cli.run("crawl", *QUICK, *arguments, **options)


def start_crawl(*arguments, **options):
    return cli.start("crawl", *QUICK, *arguments, **options)


def setting(**values):
    return [word for k, v in values.items() for word in ("-s", f"ARCHIVER_{k.upper()}={v}")]


def links(*hrefs, text=""):
    return "".join(f'<a href="{href}">link</a>' for href in hrefs) + text


def image(body=b"\x89PNG"):
    return Reply(body, mime="image/png")


def redirect(location, status=302, **headers):
    return Reply(status=status, headers={"Location": location, **headers})


def text(body, status=200, **headers):
    return Reply(body, status, headers, "text/plain")


def tree(site, pages, delay=0.0):
    """On every host, /0 leads to /1 ... /pages-1, three from each."""

    def page(hit):
        if hit.target[1:].isdigit():
            first = int(hit.target[1:]) * 3 + 1
            children = (f"/{n}" for n in range(first, min(first + 3, pages)))
            return Reply(links(*children, text=f"{hit.host}{hit.target}{FILLER}"), delay=delay)
        return None

    site.default = page


def seed_file(site, domains, path="/0"):
    urls = [site.url(path, f"site{n}.test") for n in range(domains)]
    Path("seeds.txt").write_text("\n".join(urls))
    return "--seeds", "seeds.txt", *ANY_HOST


def tree_urls(site, domains, pages):
    paths = ["/robots.txt", *(f"/{n}" for n in range(pages))]
    return {site.url(path, f"site{n}.test") for n in range(domains) for path in paths}


def captures(location="archive", **query):
    return sorted(Archive.open(location).catalog.find(Query(**query)), key=lambda row: row.time)


def urls(location="archive"):
    return {row.url for row in captures(location)}


def payload(row, location="archive"):
    return b"".join(open_payload(Archive.open(location), row).decoded())


def reasons(location="archive"):
    """The crawl log's last word on each URL."""
    entries = sorted(Archive.open(location).log.rows(), key=lambda entry: entry.time)
    return {entry.url: entry.reason for entry in entries if entry.outcome != "noted"}


def journalled(location="archive"):
    """How many URLs of the open segments a kill would not have fetched again. robots.txt is one."""
    journals = (read_journal(path, math.inf) for path in Path(location).rglob("*.journal"))
    return sum(len(each.tickets) for journal in journals for each in journal.settled)


def segments(location="archive"):
    return sorted(Path(location, "raw").rglob("*.warc.gz"))


def records(location="archive"):
    return [r for path in segments(location) for r in read_records([path.read_bytes()], path.name)]


def all_stored_bytes(location="archive"):
    """It fails on a torn file."""
    return b"".join(gzip.decompress(path.read_bytes()) for path in segments(location))


def gaps(site):
    """For each host, the times between its requests, by the server's own log."""
    times = defaultdict(list)
    for hit in site.hits:
        times[hit.host].append(hit.time)
    return {host: [b - a for a, b in pairwise(sorted(each))] for host, each in times.items()}


def least_gap(site):
    return min(gap for each in gaps(site).values() for gap in each)


def pages_hit(site):
    return [target for target in site.targets() if target != "/robots.txt"]
