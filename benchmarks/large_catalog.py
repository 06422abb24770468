"""Writes the tables of a large archive, and none of its records but those of one real page.

URLs lie on a Zipf mix of 1,000 domains. Each day, each of four collections has a crawl, with a
record, seeds, and a log entry for every second capture. Each version of a page has a short text.
"""

import hashlib
import random
import uuid
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord, save_crawl
from archiver.archive.setups import Setup, save_setup
from archiver.capture import Capture
from archiver.catalog.crawl_log import NOTED, LogEntry
from archiver.catalog.text import TextRow
from archiver.times import iso
from archiver.web.urls import domain_of, surt_of
from tests.support.archives import Page, add_segment

START = datetime(2026, 1, 1, tzinfo=UTC)
REAL = "https://real.example/"
HTML = b"<title>Real</title>" + b'<p>Some words, and <a href="/next">a link</a>.</p>' * 200
COLLECTIONS = [f"collection-{number}" for number in range(4)]
SITES = 1000
WORDS = [f"word{rank}" for rank in range(1, 20_001)]
_SHARES = [*accumulate(1 / rank for rank in range(1, len(WORDS) + 1))]
_TYPES = {"html": "text/html", "png": "image/png", "pdf": "application/pdf"}


def _captures(day: int, count: int, urls: list[str], last: dict[str, Capture]) -> list[Capture]:
    """Half of a day's URLs are fetched every day, and the others in turn. One in 50 is a 404."""
    daily, rare, rows = urls[: count // 2], urls[count // 2 :], []
    turn = [rare[(day * count + n) % len(rare)] for n in range(count - len(daily))]
    for number, url in enumerate([*daily, *turn]):
        when = START + timedelta(day, 86_000 * number / count)
        names = ("response", f"<{uuid.uuid4().urn}>", COLLECTIONS[number % 4], f"crawl-{day}")
        row = Capture(url, surt_of(url), domain_of(url), when, *names, f"raw/{day}.warc.gz")
        row.status = 404 if random.random() < 0.02 else 200
        row.mime, row.method, row.size = _TYPES[url.rpartition(".")[2]], "GET", 40_000
        row.kind, row.offset = "page", number * 9000
        if row.mime == "text/html":
            row.title = f"Article {number} of {row.domain}"
        if (first := last.get(url)) and row.status == first.status and random.random() < 0.7:
            row.type, row.digest, row.length = "revisit", first.digest, 600
            row.refers_to, row.refers_to_url, row.refers_to_time = first.record_id, url, first.time
        else:
            row.digest = "sha256:" + hashlib.sha256(row.record_id.encode()).hexdigest()
            row.length, last[url] = 8500, row
        row.span_offset, row.span_length = row.offset, row.length + 400
        rows.append(row)
    return rows


def _text(row: Capture) -> TextRow:
    text = " ".join(random.choices(WORDS, cum_weights=_SHARES, k=40))
    language = random.choice(("en", "en", "de"))
    return TextRow(row.digest, row.url, row.domain, row.time, row.title, None, language, text, None)


def _log(rows: list[Capture]) -> list[LogEntry]:
    entries = []
    for row in rows:
        if row.status == 404:
            url, about = row.url, (NOTED, "broken-link", "It answered 404.")
        elif (chance := random.random()) < 0.01:
            url, about = f"{row.url}?slow", ("failed", "timeout", None)
        elif chance < 0.5:
            url, about = f"{row.url}?print", ("skipped", "robots", None)
        else:
            continue
        where = f"https://www.{row.domain}/", row.collection, row.crawl, row.object
        entries.append(LogEntry(url, row.domain, row.time, *about, *where))
    return entries


def _save_crawls(archive: Archive, rows: list[Capture]) -> None:
    for name in COLLECTIONS:
        own = [row for row in rows if row.collection == name]
        start, end, crawl = iso(own[0].time), iso(own[-1].time), own[0].crawl
        counts = {"responses": len(own), "bytes": sum(row.size for row in own)}
        seeds = sorted({f"https://www.{row.domain}/" for row in own})
        save_setup(archive.store, name, crawl, Setup(seeds))
        record = CrawlRecord(name, crawl, start, False, None, start, 0, end, "finished", counts)
        save_crawl(archive.store, record)


def build(archive: Archive, captures: int, days: int) -> list[str]:
    """Gives some of the URLs, drawn by their captures, so most have a long history."""
    count = max(captures // days, 8)
    total = count * min(days, 10) + 1
    sites = random.choices(range(SITES), [1 / rank for rank in range(1, SITES + 1)], k=total)
    endings = random.choices([*_TYPES], (88, 10, 2), k=total)
    urls = [
        f"https://www.site{site}.example/news/article-{number}.{ending}"
        for number, (site, ending) in enumerate(zip(sites, endings, strict=True))
    ]
    last: dict[str, Capture] = {}
    original, fetched = None, []
    for day in range(days):
        archive.catalog.append(rows := _captures(day, count, urls, last))
        new = [row for row in rows if row.type == "response" and row.mime != "image/png"]
        archive.text.append([*map(_text, new)])
        archive.log.append(_log(rows))
        _save_crawls(archive, rows)
        fetched += [row.url for row in random.sample(rows, min(count, 10_000 // days))]
        [row] = add_segment(archive, [Page(REAL, HTML, START + timedelta(day), original=original)])
        original = original or row
    return fetched
