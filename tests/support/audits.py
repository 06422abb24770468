"""A small archive with a history, and ways to harm it."""

from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from archiver.archive.payloads import open_payload
from archiver.catalog.captures import Catalog
from archiver.errors import DamageError, MissingError
from tests.support.archives import Page, add_segment
from tests.support.foreign import text

DAYS = [datetime(2026, 1, day, 12, tzinfo=UTC) for day in (1, 2, 3)]


def three_crawls(archive):
    """Five pages; revisits of four; and a clean crawl of the first two and of another site."""
    urls = [f"http://a.test/{n}" for n in range(5)]
    first = add_segment(archive, [Page(url, text(url), DAYS[0]) for url in urls])
    repeats = [
        Page(row.url, text(row.url), DAYS[1], status=(200, 304)[n % 2], original=row)
        for n, row in enumerate(first[:4])
    ]
    second = add_segment(archive, repeats, crawl="c2")
    clean = [Page(url, text(url), DAYS[2]) for url in [*urls[:2], "http://b.test/"]]
    return SimpleNamespace(
        first=first, second=second, clean=add_segment(archive, clean, crawl="c3")
    )


def all_rows(archive):
    return [*Catalog(archive.store).rows("true ORDER BY record_id")]


def unreadable(archive):
    """The captures that a reader really cannot get."""
    failed = []
    for row in all_rows(archive):
        try:
            open_payload(archive, row)
        except (MissingError, DamageError):
            failed.append(row)
    return failed


def flip(key, offset):
    path = Path("archive", key)
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def drop_last_commit():
    max(Path("archive/catalog/_delta_log").glob("*.json")).unlink()
