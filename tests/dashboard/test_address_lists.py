"""The index, the catalog and the check of a single capture agree on which addresses match."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from archiver.archive.lookup import Lookup, delete_indexes, index_path
from archiver.catalog.addresses import KINDS, AddressSearch, matching_urls
from archiver.catalog.captures import Query
from archiver.config.settings import Settings
from tests.support.archives import Page, add_segment
from tests.support.cli import wait_for

HOSTS = ("a.test", "www.a.test", "blog.a.test", "a.test:81", "a-b.test")
PATHS = ("", "A", "a", "a_b", "a%20b", "%C3%9Cber", "%E6%97%A5", "x!y?b=1")
TYPES = ("text/html", "image/png", "application/pdf", "application/msword", "text/plain")
TITLES = (None, "Über uns", "100% Tides", "ÜBER", "it's")
WORDS = ("über", "日", "%", "_", "!", "tides", "a.test/a", "'", "\\", "x" * 60_000)


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


def test_every_way_gives_the_same_addresses(archive):
    chance, rows = random.Random(1), []
    pick = chance.choice

    def page():
        url, more = f"http://{pick(HOSTS)}/{pick(PATHS)}", {"title": pick(TITLES)}
        more["sent"] = pick([None, None, None, ("text/plain", b"q")])
        return Page(url, b"x", day(pick([1, 2, 3])), pick(TYPES), pick([200, 200, 404]), **more)

    for collection, crawl in (("news", "c1"), ("news", "c2"), ("votes", "c1")):
        rows += add_segment(archive, [page() for _ in range(50)], collection, crawl)
    lookup = Lookup(archive, Settings())
    wait_for(lambda: lookup.refresh() or lookup.indexed)
    filters = [{"domain": "a.test"}, {"domain": "a.test", "host": "blog.a.test"}]
    filters += [{"collection": "news"}, {"crawl": "c1"}, {"start": day(2)}, {"end": day(2)}]
    filters += [{"mime": "text/*"}, {"mime": ("application/pdf", "image/png")}]
    sizes = []
    for _ in range(120):
        query = Query(**pick(filters) | pick([{}, *filters]))
        search = AddressSearch(query, pick(KINDS), tuple(chance.sample(WORDS, pick([0, 1]))))
        found = matching_urls(archive.catalog, search, 1000)
        assert lookup.matching_urls(search, 1000) == found, search
        assert lookup.matching_urls(search, 3) == found[:3]
        on_site = (r for r in rows if query.domain in (None, r.domain) and search.is_on_host(r.url))
        assert {row.url for row in on_site if search.matches(row)} == set(found), search
        sizes.append(len(found))
    assert sum(size > 0 for size in sizes) > 60 and min(sizes) == 0
    urls = {row.url for row in rows}
    assert sorted(r.record_id for r in lookup.of_urls(urls)) == sorted(r.record_id for r in rows)


def test_an_index_that_an_erasure_deletes_is_built_again(archive):
    add_segment(archive, [Page("http://a.test/", b"a")])
    lookup = Lookup(archive, Settings())
    wait_for(lambda: lookup.refresh() or lookup.indexed)
    delete_indexes(archive, Settings())
    with ThreadPoolExecutor() as other_thread:  # which has no connection yet
        assert not other_thread.submit(lambda: lookup.indexed).result()
    wait_for(lambda: lookup.refresh() or lookup.indexed)
    assert index_path(archive, Settings()).exists()
    assert lookup.matching_urls(AddressSearch(Query()), 9) == ["http://a.test/"]
