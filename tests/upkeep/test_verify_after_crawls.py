"""Loss, repair and reindex, with real crawls before and after."""

import shutil
from pathlib import Path

import pytest

from archiver.catalog.captures import Query
from tests.support.audits import unreadable
from tests.support.cli import get, ls, run, run_json
from tests.support.foreign import text


@pytest.fixture
def crawl(archive, site):
    site["/"] = '<a href="/a">a</a><a href="/b">b</a>' + text(0).decode()
    site["/a"], site["/b"] = text(1).decode(), text(2).decode()

    def crawl(name, *options):
        run("crawl", site.url(), "--delay", 0, "--crawl-id", name, *options)
        return [
            row.to_json() for row in archive.catalog.find(Query(crawl=name)) if row.status == 200
        ]

    return crawl


def types(rows):
    return [row["type"] for row in rows]


def test_a_clean_crawl_outlives_the_first_segment(archive, site, crawl):
    first, _ = crawl("one"), crawl("two")
    site["/b"] = text(3).decode()
    crawl("clean", "--clean")
    assert types(crawl("four")) == ["revisit"] * 3
    Path("archive", first[0]["object"]).unlink()
    loss = run_json("verify", code=1)["loss"]
    assert loss == {
        "captures": len(ls("--crawl", "one")),
        "dependent_revisits": 3,
        "readable_elsewhere": 2,
        "unreadable": len(unreadable(archive)),
    }
    assert {row.crawl for row in unreadable(archive)} == {"one", "two"}


def test_after_a_repair_the_next_crawl_stores_pages_whole(site, crawl):
    Path("archive", crawl("one")[0]["object"]).unlink()
    run("verify", "--repair", code=1)
    assert types(crawl("two")) == ["response"] * 3
    assert get(site.url("/a")) == text(1)


def test_after_a_reindex_a_wiped_state_dedups_as_before(crawl):
    first = crawl("one")
    for folder in ("archive/.work", "archive/catalog"):
        shutil.rmtree(folder)
    run("reindex")
    assert [row["refers_to"] for row in crawl("two")] == [row["record_id"] for row in first]
    run("verify")
