"""What is hidden, erased or unpublished is in no list of sites, crawl's name, filter or tag."""

from datetime import UTC, datetime

import pytest

from archiver.archive.blocks import add_block, lift_block
from archiver.archive.browsing import addresses, sites
from archiver.archive.reader import ArchiveReader
from archiver.archive.tombstones import Tombstones, add_tombstones, mark_of
from archiver.catalog.addresses import AddressSearch
from archiver.catalog.captures import Query
from archiver.upkeep.erase.job import order
from archiver.upkeep.erase.selection import new_erasure
from tests.dashboard.test_crawls import running
from tests.support.archives import Page, add_segment
from tests.support.cli import run, wait_for
from tests.support.crawls import ANY_HOST, crawl, links
from tests.support.serving import Served, words

CRAWL = "/crawl?collection=default&id=c"
PAGES = ("/", "/sites", "/crawls", "/search", CRAWL, f"{CRAWL}&reason=http-404")


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


def counted(archive, **options):
    found = sites(ArchiveReader(archive, **options)).values()
    return {site.name: (site.captures, site.last.day) for site in found}


@pytest.mark.parametrize("pattern", ["a.test/secret", r"/secr.*$"])
def test_sites_count_only_what_is_shown(archive, pattern):
    first = [Page("http://a.test/", b"a", day(1)), Page("http://a.test/secret", b"s", day(2))]
    _, secret = add_segment(archive, first)
    add_segment(archive, [Page("http://copy.test/", b"s", day(3), original=secret)])
    add_segment(archive, [Page("http://a.test/b", b"b", day(4))], "members")
    assert counted(archive) == {"a.test": (3, 4), "copy.test": (1, 3)}
    add_block(archive.store, pattern, hide=True)
    assert counted(archive) == {"a.test": (2, 4)}
    assert counted(archive, collections=["default"]) == {"a.test": (1, 1)}


def test_what_waits_to_be_erased_is_not_counted_and_marks_no_page_as_gone(archive):
    pages = [Page("http://a.test/", b"a", day(1)), Page("http://a.test/", b"", day(2), status=404)]
    _, *going = add_segment(archive, [*pages, Page("http://b.test/", b"b", day(2))])
    erasure = f"20260103000000-{'0' * 16}"
    tombstones = Tombstones(frozenset(map(mark_of, going)), days=frozenset([going[0].day]))
    add_tombstones(archive.store, erasure, tombstones)
    add_block(archive.store, f"erasure:{erasure}", hide=True)
    assert counted(archive) == {"a.test": (1, 1)}
    [address], _ = addresses(ArchiveReader(archive), AddressSearch(Query()), 0, 10)
    assert (address.captures, address.lost) == (1, None)


@pytest.mark.parametrize("copies", [False, True])
def test_sites_leave_out_what_a_pending_erasure_takes(archive, copies):
    pages = [Page("http://a.test/", b"a", day(1)), Page("http://a.test/secret", b"s", day(2))]
    add_segment(archive, [*pages, Page("http://copy.test/", b"s", day(2))])
    order(archive, new_erasure("a.test/secret", copies=copies))
    add_segment(archive, [Page("http://a.test/secret/late", b"committed later", day(3))])
    assert counted(archive) == {"a.test": (1, 1)} | ({} if copies else {"copy.test": (1, 2)})


def test_a_hidden_site_takes_no_place_in_a_list(archive):
    hidden = [Page(f"http://a.test/{number}", b"a") for number in range(30)]
    add_segment(archive, [*hidden, *(Page(f"http://b.test/{number}", b"b") for number in range(3))])
    add_block(archive.store, "a.test", hide=True)
    reader, search = ArchiveReader(archive), AddressSearch(Query())
    pages = [addresses(reader, search, skip, 2) for skip in (0, 2)]
    assert [(len(found), more) for found, more in pages] == [(2, True), (1, False)]


def test_an_unpublished_error_does_not_mark_a_page_as_gone(archive):
    add_segment(archive, [Page("http://a.test/", b"<p>tide", day(1))], "news")
    add_segment(archive, [Page("http://a.test/", b"", day(2), status=404)], "members")
    paths = ("/search", "/search?q=tide", "/url?url=http://a.test/", "/web/20251231/http://a.test/")
    with Served() as keeper, Served("archive", "--collection", "news") as server:
        for path in paths:
            wait_for(lambda path=path: "gone from its site" in keeper.get(path).text.lower())
            assert "gone from" not in server.get(path).text.lower()


@pytest.mark.parametrize("how", ["hidden", "erased"])
def test_a_site_is_off_every_page_at_once(archive, site, how):
    site["/"] = links("/dead")
    crawl(site.url("/", "zebra.test"), site.url("/", "open.test"), *ANY_HOST, "--crawl-id", "c")
    with Served() as server:
        for path in PAGES:
            wait_for(lambda path=path: "zebra" in server.get(path).text)
        if how == "hidden":
            run("block", "zebra.test", "--hide")
        else:
            run("erase", "zebra.test", "--yes")
        for path in PAGES:
            seen = []

            def is_ready(path=path, seen=seen):
                seen.append(server.get(path).text)
                return "open.test" in seen[-1]

            wait_for(is_ready)
            assert not any("zebra" in page for page in seen), path
        assert "1 site " in words(server.get("/sites"))


def test_a_running_crawl_names_no_hidden_address(archive, site):
    with Served() as server, running(site):
        wait_for(lambda: site.url("/dead") in server.get(f"{CRAWL}&reason=http-404").text)
        wait_for(lambda: site.url("/") in words(server.get(CRAWL), ".latest"))
        add_block(archive.store, "127.0.0.1", hide=True)
        wait_for(lambda: server.get("/url", url=site.url()).status == 451)
        for path in ("/live", *PAGES):
            assert "127.0.0.1" not in server.get(path).text, path
        lift_block(archive.store, "127.0.0.1")


def test_the_queue_of_an_unpublished_crawl_is_not_told_of(archive, site):
    add_segment(archive, [Page("http://a.test/")], "news")
    with (
        Served() as keeper,
        Served("archive", "--collection", "news") as server,
        running(site, "--collection", "members"),
    ):
        for url in (site.url("/1"), site.url("/drafts/a")):
            wait_for(lambda url=url: "members" in keeper.get("/url", url=url).text)
            assert "No crawl has captured" in server.get("/url", url=url).text
