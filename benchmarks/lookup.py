"""Times URL lookups and the dashboard of `archiver serve`, over HTTP, on a large catalog.

The catalog is synthetic: URLs on a Zipf mix of domains, each captured at its own interval. Only
its rows are written, except for one real page, whose daily captures time a whole replay.
"""

import argparse
import hashlib
import http.client
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote, urlsplit

from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.web.urls import domain_of, surt_of
from tests.support.archives import Page, add_segment

START = datetime(2026, 1, 1, tzinfo=UTC)
REAL = "https://real.example/"
HTML = b"<title>Real</title>" + b'<p>Some words, and <a href="/next">a link</a>.</p>' * 200


def make_day(day: int, count: int, urls: list[str], last: dict[str, Capture]) -> list[Capture]:
    """Half of a day's URLs are fetched every day, and the others in turn."""
    daily, rare, rows = urls[: count // 2], urls[count // 2 :], []
    turn = [rare[(day * count + n) % len(rare)] for n in range(count - len(daily))]
    for number, url in enumerate([*daily, *turn]):
        when = START + timedelta(day, 86_000 * number / count)
        names = ("response", f"<{uuid.uuid4().urn}>", f"collection-{number % 4}", f"crawl-{day}")
        row = Capture(url, surt_of(url), domain_of(url), when, *names, f"raw/{day}.warc.gz")
        row.status, row.mime, row.method, row.size = 200, "text/html", "GET", 40_000
        row.title, row.offset = f"Article {number} of {row.domain}", number * 9000
        if (first := last.get(url)) and random.random() < 0.7:
            row.type, row.digest, row.length = "revisit", first.digest, 600
            row.refers_to, row.refers_to_url, row.refers_to_time = first.record_id, url, first.time
        else:
            row.digest = "sha256:" + hashlib.sha256(row.record_id.encode()).hexdigest()
            row.length, last[url] = 8500, row
        row.span_offset, row.span_length = row.offset, row.length + 400
        rows.append(row)
    return rows


def build(archive: Archive, captures: int, days: int) -> list[str]:
    count = max(captures // days, 2)
    sites = random.choices(range(1000), [1 / rank for rank in range(1, 1001)], k=count * 10 + 1)
    urls = [f"https://www.site{s}.example/news/article-{n}.html" for n, s in enumerate(sites)]
    last: dict[str, Capture] = {}
    original, fetched = None, []
    for day in range(days):
        archive.catalog.append(rows := make_day(day, count, urls, last))
        fetched += [row.url for row in random.sample(rows, min(count, 100))]
        [row] = add_segment(archive, [Page(REAL, HTML, START + timedelta(day), original=original)])
        original = original or row
    return fetched


class Client:
    def __init__(self, url: str) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc)

    def get(self, path: str) -> tuple[float, bytes]:
        started = time.perf_counter()
        self._connection.request("GET", path)
        response = self._connection.getresponse()
        body = response.read()
        if response.status != 200 or not body:
            raise SystemExit(f"{path} gave {response.status} and {len(body)} bytes")
        return time.perf_counter() - started, body

    def until(self, path: str, done: Callable[[bytes], bool]) -> float:
        started = time.perf_counter()
        while not done(self.get(path)[1]):
            time.sleep(0.2)
        return time.perf_counter() - started

    def report(self, name: str, paths: Iterable[str]) -> None:
        times = [self.get(path)[0] * 1000 for path in paths]
        p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
        print(f"{name}: median {statistics.median(times):.1f} ms, 95th percentile {p95:.1f} ms")


def settled(page: bytes) -> bool:
    return not any(sign in page for sign in (b"catching up", b"Counting", b"being counted"))


def measure(archive: Archive, client: Client, urls: list[str], lookups: int, days: int) -> None:
    def cdx(url: str) -> str:
        return f"/cdx?url={quote(url)}&output=json"

    started = time.perf_counter()
    client.report("Lookup before the index is built", map(cdx, random.choices(urls, k=3)))
    client.until("/", settled)
    print(f"The index is built after {time.perf_counter() - started:.0f} s")
    # URLs are drawn by their captures, so most have a long history.
    client.report("Warm lookup, all captures of a URL", map(cdx, random.choices(urls, k=lookups)))
    stamps = (f"{START + timedelta(random.randrange(days)):%Y%m%d}" for _ in range(lookups // 5))
    client.report("Replay of a revisit", (f"/web/{stamp}/{REAL}" for stamp in stamps))
    client.report("Timeline", (f"/url?url={quote(url)}" for url in random.choices(urls, k=20)))
    client.report("Dashboard", ["/"] * 20)
    client.report("Search of titles", (f"/search?q=article+{n}" for n in range(3)))
    add_segment(archive, [Page(f"{REAL}new", HTML, START + timedelta(days))])
    time.sleep(1)  # less than a person takes to switch windows
    print(f"After a commit: its capture is found in {client.get(cdx(f'{REAL}new'))[0]:.2f} s")
    print(f"After a commit: the dashboard answers in {client.get('/')[0]:.2f} s")
    print(f"After a commit: its figures are new {client.until('/', settled):.2f} s later")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captures", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=100)
    parser.add_argument("--lookups", type=int, default=1000)
    options = parser.parse_args()
    random.seed(1)
    with tempfile.TemporaryDirectory() as folder:
        archive = Archive.open(f"{folder}/archive", create=True)
        urls = build(archive, options.captures, options.days)
        [(total,)] = archive.catalog.select("count(*)", "true")
        print(f"{total:,} captures over {options.days} days")
        command = [sys.executable, "-m", "archiver", "serve", "--port", "0", "--json"]
        command += ["--archive", f"{folder}/archive", "-s", f"lookup_folder={folder}/index"]
        for first in (True, False):
            with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=folder) as server:
                try:
                    started = time.perf_counter()
                    client = Client(json.loads(server.stdout.readline())["url"])
                    ready = time.perf_counter() - started
                    took = client.until("/", lambda page: b"Counting" not in page)
                    print(
                        f"{'First' if first else 'Second'} start: ready in {ready:.1f} s, and the "
                        f"dashboard's first page, with its figures, in {took:.2f} s more"
                    )
                    if first:
                        measure(archive, client, urls, options.lookups, options.days)
                finally:
                    server.terminate()
        size = sum(path.stat().st_size for path in Path(folder, "index").iterdir())
        print(f"The index takes {size / total:.0f} bytes of disk for a capture")


if __name__ == "__main__":
    main()
