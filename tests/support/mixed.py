"""An archive of large and small domains over several days, and checks on what it holds."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

from archiver.archive.payloads import open_payload
from archiver.catalog.sidecar import object_key
from archiver.config.settings import Settings
from archiver.warc.reader import is_dense, read_records
from tests.support.archives import Page, add_segment

START = datetime(2026, 1, 10, tzinfo=UTC)
SIZES = {"own_pack_size": 30_000, "pack_size": 60_000, "shared_pack_size": 25_000}
FLAGS = [word for name, size in SIZES.items() for word in ("-s", f"{name}={size}")]
DOMAINS = {"big.test": 14, "mid.test": 4} | {f"small{n}.test": 1 for n in range(6)}


def small_sizes(**more):
    return Settings(**SIZES | more)


def add_day(archive, day, domains=DOMAINS):
    """A segment in which each page takes about 3 kB."""
    chance = random.Random(day)
    urls = [f"http://{domain}/{n}" for domain, count in domains.items() for n in range(count)]
    chance.shuffle(urls)
    times = (START + timedelta(days=day, seconds=n) for n in range(len(urls)))
    return add_segment(
        archive,
        (
            Page(url, chance.randbytes(2000), time, "image/png", title=f'"{url}" é')
            for url, time in zip(urls, times, strict=True)
        ),
    )


def fill(archive, days=3):
    """Some days, and then revisits of both kinds of the first."""
    first, *_ = [add_day(archive, day) for day in range(days)]
    later = START + timedelta(days=days)
    one, other = (next(r for r in first if r.domain == d) for d in ("big.test", "small0.test"))
    body = b"".join(open_payload(archive, one).raw())
    add_segment(
        archive,
        [
            Page("http://big.test/copy", body, later, "image/png", original=one),
            Page(other.url, b"", later, status=304, original=other),
        ],
    )


def span_records(stored, row):
    chunks = [stored[row.span_offset : row.span_offset + row.span_length]]
    records = [*read_records(chunks, row.object, row.span_offset)]
    if is_dense(row.object):
        records = [r for r in records if 0 <= r.inner_offset - row.inner_offset < row.inner_length]
    (main,) = (record for record in records if record.answers_to(row.record_id))
    assert (main.offset, main.length) == (row.offset, row.length)
    return [b"".join(record.serialized()) for record in records]


def contents(archive):
    """Every row without its place, with the bytes of its records. No row may be there twice."""
    rows = [*archive.catalog.rows()]
    nowhere = dict.fromkeys(("object", "offset", "length", "span_offset", "span_length"))
    nowhere |= dict.fromkeys(("inner_offset", "inner_length"))
    read = cache(archive.store.read)
    found = {r.record_id: (replace(r, **nowhere), span_records(read(r.object), r)) for r in rows}
    assert len(found) == len(rows)
    return found


def keys(archive, *prefixes):
    return [info.key for prefix in prefixes for info in archive.store.list(prefix)]


def assert_tidy(archive):
    """The store holds the catalog's objects and their sidecars, and nothing else."""
    stored = keys(archive, "packs/", "raw/", "scratch/", "staging/")
    assert stored == sorted({row.object for row in archive.catalog.rows()})
    assert stored == [object_key(key) for key in keys(archive, "index/")]
