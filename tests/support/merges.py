"""What two archives must agree on after a merge."""

from dataclasses import astuple, replace

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord, save_crawl
from archiver.catalog.crawl_log import LogEntry
from archiver.times import iso
from tests.support import mixed
from tests.support.in_process import call_json


def merge(*arguments, source="archive", into="backup", code=0):
    return call_json("merge", source, "--archive", into, *arguments, code=code)


def records(location):
    """Each row without its place and segment, with the bytes of its records."""
    found = mixed.contents(Archive.open(location))
    return {name: (replace(row, segment=None), data) for name, (row, data) in found.items()}


def log(location):
    return sorted(map(astuple, Archive.open(location).log.rows()), key=repr)


def documents(location):
    store = Archive.open(location).store
    keys = [info.key for info in store.list("crawls/")]
    keys += [f"crawls/default/{name}" for name in (".latest", ".about", ".one-off")]  # never listed
    return {key: found[0] for key in keys if (found := store.load(key))}


def assert_same(one="archive", other="backup"):
    for part in (records, log, documents):
        assert part(one) == part(other)
    assert call_json("verify", "--archive", other)["ok"]


def add_log(archive, segment, url="http://big.test/no", outcome="skipped", referrer=None):
    about = outcome, "robots", "Disallow: /no", referrer, "default", "c1", segment, "page"
    archive.log.append([LogEntry(url, "big.test", mixed.START, *about)])


def add_crawl(archive, crawl="c1", started=mixed.START, **more):
    record = CrawlRecord("default", crawl, iso(started), False, None, iso(started), 0, **more)
    save_crawl(archive.store, record)
    return record
