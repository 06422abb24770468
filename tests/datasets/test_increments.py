"""Exports with `--since` add up to exactly one whole export."""

import gzip
import random
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from warcio import ArchiveIterator

import archiver
from tests.release.fixture import unpack
from tests.support import cli
from tests.support.archives import Page, add_segment
from tests.support.crawls import setting, start_crawl, tree
from tests.support.exports import TEXT_ENDINGS, exported, listed, text_rows
from tests.support.foreign import response, write
from tests.support.in_process import call, call_json


def rows_in(path):
    if not path.endswith(".warc.gz"):
        return [*map(str, text_rows(path))]
    with Path(path).open("rb") as file:
        records = ArchiveIterator(file)
        return [r.rec_headers["WARC-Record-ID"] for r in records if r.rec_type != "warcinfo"]


class Follower:
    """Takes increments, as a nightly job would."""

    def __init__(self, name, *filters):
        self.name, self.filters, self.cursor, self.increments = name, filters, "start", []

    def take(self):
        result = call_json("export", *self.filters, "--since", self.cursor, "-o", self.name)
        self.cursor = result["cursor"]
        if rows := rows_in(self.name):
            self.increments.append(rows)

    def assert_adds_up(self):
        self.take()
        call("export", *self.filters, "-o", self.name)
        taken = sorted(row for rows in self.increments for row in rows)
        assert taken == sorted(rows_in(self.name))
        return len(taken)


def test_increments_during_a_crawl_an_import_and_a_rearrange(archive, site):
    followers = [
        Follower("all.jsonl"),
        Follower("all.warc.gz"),
        Follower("unique.parquet", "--unique", "exact", "--status", "200"),
    ]

    def follow(*processes):
        while any(process.poll() is None for process in processes):
            for follower in followers:
                follower.take()
        for process in processes:
            cli.finish(process)

    def slow_until_one_is_taken(hit):
        reply = page_of(hit)
        if reply and int(hit.target[1:]) >= 10 and not followers[0].increments:
            reply.delay = 2
        return reply

    tree(site, 40, delay=0.05)
    page_of, site.default = site.default, slow_until_one_is_taken
    crawl = (site.url("/0"), "--per-domain", 1, *setting(segment_size="4kB"))
    follow(start_crawl(*crawl))
    assert len(followers[0].increments[0]) < 40
    # Their capture times are long past, and half of them repeat a text.
    old = [response(f"http://old.test/{n}", b"<p>old %d" % (n % 10)) for n in range(20)]
    files = [write(f"{n}.warc.gz", gzip.compress(b"".join(old[n::4]))) for n in range(4)]
    follow(start_crawl(*crawl), cli.start("import", *files), cli.start("rearrange", "--all"))
    follow(cli.start("rearrange", "--all", "--dense"))
    pages, records, unique = (follower.assert_adds_up() for follower in followers)
    assert (pages, unique) == (100 + len(exported("--status", 404)[0]), 50) and records > 180


@pytest.mark.parametrize("seed", range(2))
def test_the_copy_that_is_kept_is_the_first_committed_whatever_its_time(archive, seed):
    chance, follower = random.Random(seed), Follower("out.jsonl", "--unique", "exact")
    texts = set()
    for step in range(6):
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=chance.randrange(9))
        words = [chance.randrange(12) for _ in range(4)]
        texts.update(words)
        urls = (f"http://a.test/{step}/{n}" for n in range(4))
        add_segment(archive, [Page(next(urls), b"<p>%d" % word, time) for word in words])
        if step == 2:
            call("rearrange", "--all")
        follower.take()
        if step == 3:
            shutil.rmtree("archive/catalog")
            call("reindex")
    assert follower.assert_adds_up() == len(texts)


def test_an_archive_of_the_first_release_has_increments_too():
    unpack("finished")
    follower = Follower("out.jsonl", "--unique", "near", "--status", "200", "--skip-opt-outs")
    follower.take()
    call("import", write("new.warc", response("http://new.test/", b"<p>Brand new")))
    assert follower.assert_adds_up() > 5 and len(follower.increments[1]) == 1
    count = "SELECT count(*) AS n FROM versions WHERE status = 200"
    assert archiver.open_archive().sql(count)["n"][0].as_py() == len(listed("--status", 200))


def test_an_increment_of_the_latest_has_only_what_became_the_latest(archive):
    def page(path, day):
        return Page(f"http://a.test/{path}", b"<p>%d" % day, datetime(2026, 1, day, tzinfo=UTC))

    add_segment(archive, [page("a", 2), page("b", 2), page("c", 2)])
    cursor = exported("--latest")[1]["cursor"]
    add_segment(archive, [page("a", 1), page("b", 3)])
    rows, result = exported("--latest", "--since", cursor)
    assert [(row["url"], row["text"]) for row in rows] == [("http://a.test/b", "3")]
    assert result["left_out"] == {"latest": 1}
    done = call("ls", "--since", cursor)
    assert len(done.stdout.splitlines()) == 2 and done.stderr.split()[-1] == result["cursor"]


def test_a_copy_that_was_left_out_comes_when_the_one_that_was_kept_changes(archive):
    def page(path, text, day):
        return Page(f"http://a.test/{path}", b"<p>" + text, datetime(2026, 1, day, tzinfo=UTC))

    def take(cursor):
        rows, result = exported("--latest", "--unique", "exact", "--since", cursor)
        return {row["url"][-1]: row["text"] for row in rows}, result

    add_segment(archive, [page("a", b"ebb", 1), page("b", b"ebb", 2), page("c", b"neap", 2)])
    first, result = take("start")
    assert first == {"a": "ebb", "c": "neap"}
    add_segment(archive, [page("a", b"flood", 3)])
    second, result = take(result["cursor"])
    assert second == {"a": "flood", "b": "ebb"}
    assert take(result["cursor"])[0] == {}


def test_an_increment_brings_only_the_originals_that_earlier_ones_lack(archive):
    firsts = add_segment(archive, [Page(f"http://{s}.test/", s.encode()) for s in "ab"])
    cursor = call("export", "--domain", "a.test", "-o", "1.warc.gz").stdout.split()[-1]
    again = [Page(f"http://a.test/{r.domain}", r.domain[:1].encode(), original=r) for r in firsts]
    add_segment(archive, again)
    filters = ("--domain", "a.test", "--since", cursor)
    assert call_json("export", *filters, "-o", "2.warc.gz")["originals"] == 1
    assert firsts[1].record_id in rows_in("2.warc.gz")
    assert call_json("export", *filters, "-o", "2.wacz")["originals"] == 2


def test_another_form_of_a_url_does_not_slip_into_an_increment(archive):
    add_segment(archive, [Page("http://a.test/", b"<p>one")])
    cursor = exported("http://a.test/")[1]["cursor"]
    add_segment(archive, [Page("http://www.a.test/", b"<p>two")])
    assert exported("http://a.test/", "--since", cursor)[0] == []


@pytest.mark.parametrize("ending", [*TEXT_ENDINGS, ".warc.gz", ".wacz", ".cdxj"])
def test_an_empty_increment_is_no_error(archive, ending):
    add_segment(archive, [Page("http://a.test/", b"<p>one")])
    cursor = exported()[1]["cursor"]
    result = call_json("export", "--since", cursor, "-o", f"next{ending}")
    assert (result["captures"], result["cursor"]) == (0, cursor) and Path(result["output"]).exists()
    if ending in TEXT_ENDINGS:
        assert text_rows(f"next{ending}") == []
