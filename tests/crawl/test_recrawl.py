"""Dedup, conditional requests, clean crawls and adaptive recrawl."""

import json
import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.support.cli import get, run
from tests.support.crawls import (
    ANY_HOST,
    FILLER,
    IMPATIENT,
    QUICK,
    captures,
    crawl,
    image,
    links,
    pages_hit,
    payload,
    reasons,
    records,
    segments,
    setting,
    urls,
)
from tests.support.site import Raw, Reply

BIG = b"\x89PNG" + bytes(range(256)) * 8
DATE = "Mon, 05 Jan 2026 10:00:00 GMT"


def validated(body, mime="text/html", **validator):
    ((name, value),) = (validator or {"ETag": f'"{hash(body)}"'}).items()
    asks = "if-none-match" if name == "ETag" else "if-modified-since"

    def reply(hit):
        unchanged = hit.headers.get(asks) == value
        return Reply(b"" if unchanged else body, 304 if unchanged else 200, {name: value}, mime)

    return reply


def with_validators(site):
    site["/"] = validated(
        f"<title>Home</title><link rel=stylesheet href=s.css>{links('a')}{FILLER}"
    )
    site["/s.css"] = validated("p { background: url(i) }" + " " * 900, "text/css")
    site["/i"] = validated(BIG, "image/png", **{"Last-Modified": DATE})
    site["/a"] = validated("first" + FILLER)


def kinds(site, crawl_id):
    rows = (row for row in captures(crawl=crawl_id) if row.kind != "robots")
    return {"/" + row.url.rpartition("/")[2]: (row.type, row.status) for row in rows}


def conditional(site):
    asked = {
        h.target for h in site.hits if {"if-none-match", "if-modified-since"} & h.headers.keys()
    }
    site.hits.clear()
    return asked


def test_an_unchanged_page_is_a_304_revisit_and_its_links_are_still_visited(site):
    with_validators(site)
    crawl(site.url(), "--crawl-id", "1")
    site["/a"] = validated("second" + FILLER)
    crawl(site.url(), "--crawl-id", "2")
    unchanged = dict.fromkeys(["/", "/s.css", "/i"], ("revisit", 304))
    assert kinds(site, "2") == unchanged | {"/a": ("response", 200)}
    crawl(site.url(), "--crawl-id", "3")
    assert {*kinds(site, "3").values()} == {("revisit", 304)}
    first, *later = captures(url=site.url())
    assert [(row.refers_to, row.title, row.mime) for row in later] == [
        (first.record_id, "Home", "text/html")
    ] * 2
    assert get(site.url("/i")) == BIG
    old = captures(url=site.url("/a"))[0].time.isoformat()
    assert get(site.url("/a"), "--at", old).startswith(b"first")
    assert get(site.url("/a")).startswith(b"second")
    revisit = next(record for record in records() if record.id == later[0].record_id)
    assert revisit.block.size == 0
    assert revisit.fields["warc-profile"].endswith("server-not-modified")
    assert revisit.fields["warc-payload-digest"] == first.digest
    run("verify")


def test_repeats_are_references_within_a_domain_unless_small_or_cut(site):
    site["/"] = links("/1", "/2", "/tiny1", "/tiny2", "/cut", "/whole", text=FILLER)
    site["/1"], site["/2"], site["/tiny1"], site["/tiny2"] = image(BIG), image(BIG), "hi", "hi"
    site["/cut"] = Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n", b"x" * 2000)
    site["/whole"] = "x" * 2000
    for crawl_id, host in enumerate(["a.test", "b.test", "a.test"]):
        crawl(site.url("/", host), *ANY_HOST, "--crawl-id", crawl_id, *setting(retries=1))
    repeats = [{p for p, (t, _) in kinds(site, n).items() if t == "revisit"} for n in "012"]
    assert repeats == [{"/2"}, {"/2"}, {"/", "/1", "/2", "/whole"}]
    by_id = {row.record_id: row for row in captures()}
    for row in (row for row in by_id.values() if row.type == "revisit"):
        original = by_id[row.refers_to]
        assert (original.type, original.truncated, original.domain) == (
            "response",
            None,
            row.domain,
        )
        assert (original.url, original.time) == (row.refers_to_url, row.refers_to_time)


def test_settings_widen_dedup_to_the_archive_and_leave_types_out(site):
    site["/"], site["/i"] = '<img src="/i">' + FILLER, image(BIG)
    options = *ANY_HOST, *setting(dedup="archive", dedup_exclude="text/*")
    crawl(site.url("/", "a.test"), *options)
    crawl(site.url("/", "b.test"), *options, "--collection", "other", "--crawl-id", "2")
    assert kinds(site, "2") == {"/": ("response", 200), "/i": ("revisit", 200)}


def test_a_clean_crawl_bounds_the_harm_of_a_lost_original(site):
    with_validators(site)
    site["/a"], site["/copy"] = links("/copy") + FILLER, image(BIG)
    crawl(site.url(), "--crawl-id", "1")
    (first,) = segments()
    crawl(site.url(), "--crawl-id", "2")
    site.hits.clear()
    crawl(site.url(), "--crawl-id", "3", "--clean", "--max-depth", "1")
    assert conditional(site) == set()
    assert {*kinds(site, "3").values()} == {("response", 200)}
    crawl(site.url(), "--crawl-id", "4")
    clean = {row.record_id for row in captures(crawl="3")}
    assert {row.refers_to for row in captures(crawl="4")} - {None} <= clean
    first.unlink()
    assert first.name in run("verify", code=1).stdout
    assert all(payload(row) for row in captures(crawl="4") if row.kind != "robots")


@pytest.mark.parametrize(
    ("period", "expected"),
    [({"clean_crawls": 2}, [False, False, True, False]), ({"clean_days": 1e-9}, [False, True])],
)
def test_clean_crawls_come_by_themselves(site, period, expected):
    site["/"] = FILLER
    done = [json.loads(crawl(site.url(), "--json", *setting(**period)).stdout) for _ in expected]
    assert [each["clean"] for each in done] == expected
    assert [each["revisits"] for each in done[1:]] == [not clean for clean in expected[1:]]


def test_a_page_whose_original_cannot_be_read_is_fetched_whole(site):
    with_validators(site)
    crawl(site.url())
    (segment,), (home,) = segments(), captures(url=site.url())
    with segment.open("r+b") as file:
        file.seek(home.offset + 40)
        file.write(b"rot")
    site.hits.clear()
    crawl(site.url(), "--crawl-id", "2")
    assert pages_hit(site) == ["/", "/", "/s.css", "/i", "/a"]
    assert b"<title>Home" in get(site.url())


def test_a_304_never_borrows_another_media_type(site):
    source = links("/deep") + FILLER
    site["/"] = links("/a.txt", "/a.html")
    site["/a.txt"], site["/a.html"] = validated(source, "text/plain"), validated(source)
    crawl(site.url())
    crawl(site.url(), "--crawl-id", "2")
    assert kinds(site, "2")["/a.html"] == ("revisit", 200)
    assert "/deep" in kinds(site, "2")


def test_repair_stops_references_to_a_lost_segment(site):
    with_validators(site)
    crawl(site.url())
    segments()[0].unlink()
    run("verify", "--repair", code=None)
    crawl(site.url(), "--crawl-id", "2")
    assert conditional(site) == set()
    assert {*kinds(site, "2").values()} == {("response", 200)}


@pytest.mark.parametrize("dedup", ["domain", "archive"])
def test_after_the_state_is_wiped_reindex_dedups_as_before(site, redis_server, dedup):
    with_validators(site)
    site["/a"] = FILLER
    crawl(site.url(), *setting(dedup=dedup))
    shutil.rmtree("archive/.work")
    shutil.rmtree("archive/catalog")
    shared = "--redis", redis_server.url, *setting(dedup=dedup)
    run("reindex", *shared)
    crawl(site.url(), "--crawl-id", "2", *shared)
    unchanged = dict.fromkeys(["/", "/s.css", "/i"], ("revisit", 304))
    assert kinds(site, "2") == unchanged | {"/a": ("revisit", 200)}


def test_an_adaptive_run_fetches_what_is_due_and_what_is_new(site):
    site["/"], site["/about"] = links("/about", "/news/"), "about"
    site["/news/"] = ["old news", links("/news/fresh", "/about")]
    Path("archiver.toml").write_text(f"""
        [collections.paper]
        seeds = ["{site.url()}"]
        recrawl = "adaptive"
        [[collections.paper.overrides]]
        match = "/news/$"
        min_interval = "1s"
    """)
    crawl("--collection", "paper")
    time.sleep(1)
    site.hits.clear()
    crawl("--collection", "paper")
    assert pages_hit(site) == ["/news/", "/news/fresh"]
    assert reasons() == {site.url(): "not-due", site.url("/about"): "not-due"}
    site.hits.clear()
    crawl("--collection", "paper", "--clean")
    assert sorted(pages_hit(site)) == ["/", "/about", "/news/", "/news/fresh"]


# The command, killed when the seed's capture is committed and its links are not yet queued.
KILLED_BEFORE_LINKS = """
import os, time
from archiver.cli.main import main
from archiver.state.sqlite import SqliteState
from archiver import open_archive

def add(*_):
    stored = "SELECT url FROM captures WHERE crawl = '2' AND kind = 'seed'"
    while not open_archive("archive").sql(stored).num_rows:
        time.sleep(0.1)
    os.kill(os.getpid(), 9)

SqliteState.add = add
main()
"""


def test_an_adaptive_crawl_that_is_killed_loses_no_link_of_a_page_that_it_has_stored(site):
    site["/"], site["/new"] = [Reply(status=500), links("/new")], "new"
    adaptive = site.url(), *setting(recrawl="adaptive", retries=0), *IMPATIENT
    crawl(*adaptive, code=1)  # so the seed is due
    second = *adaptive, "--crawl-id", "2"
    soon = *QUICK, *setting(segment_age=0.2)
    run("-c", KILLED_BEFORE_LINKS, "crawl", *second, *soon, program="python", code=-signal.SIGKILL)
    assert pages_hit(site) == ["/", "/"]
    crawl(*second)
    assert site.url("/new") in urls()


def test_a_url_that_answered_408_is_due_in_the_next_adaptive_crawl(site):
    site["/"], site["/slow"] = links("/slow"), [Reply(status=408), "here"]
    adaptive = site.url(), *setting(recrawl="adaptive", retries=0), *IMPATIENT
    crawl(*adaptive)
    time.sleep(1)  # the history counts whole seconds
    site.hits.clear()
    crawl(*adaptive)
    assert pages_hit(site) == ["/slow"]


def test_the_patterns_of_an_override_keep_an_adaptive_crawl_from_urls_that_it_knows(site):
    site["/"] = links("/docs/a", "/docs/private", "/shop")
    site.default = lambda hit: Reply("page")
    collection = f'[collections.paper]\nseeds = ["{site.url()}"]\nrecrawl = "adaptive"\n'
    Path("archiver.toml").write_text(collection)
    crawl("--collection", "paper")
    Path("archiver.toml").write_text(f"""{collection}
        [[collections.paper.overrides]]
        seed = "{site.url()}"
        include = ["/docs/"]
        exclude = ["private"]
    """)
    site["/"] = "no links"
    site.hits.clear()
    crawl("--collection", "paper", "--clean")
    assert sorted(pages_hit(site)) == ["/", "/docs/a"]
