"""Work and memory grow no faster than the job. These tests count work, and time nothing."""

import json
import os
import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow.parquet
import pytest

from archiver.archive.core import Archive
from archiver.archive.records import Records
from archiver.catalog.captures import Query
from archiver.catalog.table import Table
from archiver.config.load import load
from archiver.config.settings import Settings
from archiver.search import text
from archiver.search.extract import extract, upkeep
from archiver.search.flat_text import fits_in_a_tree, flat_text
from archiver.transfer.export.drafts import draft_folder
from archiver.transfer.export.job import export
from archiver.upkeep.rearrange.job import rearrange
from archiver.upkeep.reindex.job import reindex
from tests.support.archives import Page, add_segment
from tests.support.cli import run, run_json
from tests.support.killing_at import killed_at

START = datetime(2006, 1, 1, tzinfo=UTC)


def history(count, days):
    return [
        Page(f"http://a.test/{n % 7}/{n}", b"<p>page %d" % n, START + timedelta(days=n % days))
        for n in range(count)
    ]


def calls_of(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a[1:]) or real(*a, **k))
    return calls


def test_queries_and_commits_do_not_grow_with_the_days(monkeypatch):
    queries, work = calls_of(monkeypatch, Table, "_run"), []
    for days in (2, 30):
        archive, settings = Archive.open(f"a{days}", create=True), Settings(archive=f"a{days}")
        pages = history(60, days)
        add_segment(archive, pages[:30])
        add_segment(archive, pages[30:])
        queries.clear()
        assert extract(archive, settings).extracted == 60
        assert rearrange(archive, settings, flush=True).records == 60
        archive.catalog.append([*archive.catalog.rows()])  # so that every day needs mending
        reindex(archive, load({"archive": settings.archive}))
        work.append((len(queries), archive.text.delta().version()))
        rows = [*archive.catalog.rows()]
        assert sorted((r.url, r.time) for r in rows) == sorted((p.url, p.time) for p in pages)
        assert all(row.object.startswith("packs/") for row in rows)
    assert work[0] == work[1]


def test_rows_that_stay_on_many_days_keep_their_days(archive, monkeypatch):
    monkeypatch.setattr("archiver.catalog.days.FILE_ROWS", 7)
    add_segment(archive, history(20, 10))
    rearrange(archive, Settings(), flush=True)
    add_segment(archive, history(45, 15))
    before = Counter((row.record_id, row.day) for row in archive.catalog.rows())
    assert rearrange(archive, Settings(), flush=True).records == 45
    assert Counter(archive.catalog.select(("record_id", "day"), "true")) == before


@pytest.fixture
def dense(archive):
    """300 pages of 5 days, and a revisit of each, in a few frames."""
    rows = add_segment(archive, history(300, 5))
    later = START + timedelta(days=9)
    again = (Page(row.url, b"<p>page %d" % n, later, original=row) for n, row in enumerate(rows))
    add_segment(archive, again)
    rearrange(archive, Settings(dense=True, dense_frame=200_000), flush=True)
    return {(row.object, row.offset, row.length) for row in archive.catalog.rows()}


def test_extract_decodes_each_dense_frame_once(archive, dense, monkeypatch):
    reads = calls_of(monkeypatch, Records, "frame")
    assert extract(archive, Settings()).extracted == 300
    assert len(dense) > 1 and sorted(reads) == sorted(dense)


@pytest.mark.parametrize("query", [Query(), Query(start=START + timedelta(days=9))])
def test_a_text_export_reads_and_prices_each_frame_once(archive, dense, monkeypatch, query):
    monkeypatch.setattr(
        archive.store, "billed", True
    )  # where reading is free, it seeks opt-outs too
    reads, queries = (
        calls_of(monkeypatch, Records, "frame"),
        calls_of(monkeypatch, Table, "_run"),
    )
    plan = export(archive, Settings(), query, Path("out.jsonl"))
    assert sorted(reads) == sorted(dense) and len(queries) < 10
    assert plan.bytes_wanted == sum(length for _, _, length in dense)
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert len(rows) == plan.captures
    assert all(row["text"] == "page " + row["url"].rpartition("/")[2] for row in rows)


def attributes(count):
    return " ".join(f"a{n}" for n in range(count))


@pytest.mark.parametrize(
    ("html", "count"),
    [
        ("<p>x" * 5000, 5000),
        ("<p>x" * 600, 600),
        ("x<!---->" * 600 + "<p>", 600),
        (f"<p {attributes(2000)}>x", 1),
        (f"<p><b {attributes(50)}>" + "<p>x" * 50, 50),
        (f"<p><a title='>' {attributes(50)}>" + "<p>x" * 50, 50),
    ],
    ids=["many tags", "tags", "comments", "attributes", "copied", "copied link"],
)
def test_too_much_markup_is_never_made_a_tree(monkeypatch, html, count):
    for module in ("text", "flat_text"):
        monkeypatch.setattr(f"archiver.search.{module}.MAX_NODES", 1000)
    monkeypatch.setattr(text, "extract_plain_text", None)
    page = text.page_text("<html lang=fr>" + html)
    assert (page.text.count("x"), page.problem) == (count, "markup")


def test_nor_is_a_small_page_with_one_tag_of_very_many_attributes():
    assert fits_in_a_tree(f"<a {attributes(900)}>x")
    assert not fits_in_a_tree(f"<a {attributes(1100)}>x")


def test_a_long_ordinary_page_is_made_a_tree():
    assert fits_in_a_tree('<p class="a b">x <a href=y>z</a> <b>w</b><font size=1>' * 10_000)


def test_a_page_with_too_much_markup_is_extracted_once(archive):
    add_segment(archive, [Page("http://a.test/", b"<title>T</title>" + b"<p>x" * 410_000)])
    assert upkeep(archive, Settings()) == "Extracted the text of 1 new page."
    ((title, found, problem),) = archive.text.select(("title", "text", "problem"), "true")
    assert (title, found.count("x\n"), problem) == ("T", 409_999, "markup")
    assert extract(archive, Settings()).extracted == 0


def test_flat_text_has_the_words_that_a_tree_gives():
    pieces = ["<p>", "<div title='>'>", "<b>", "</b>", "<br>", "one", " two ", "&amp;", "1 < 2"]
    pieces += ["<!-- <p>no -->", "<script>no('<p>')</script>", "<STYLE>no</style >", "<?no?>"]
    chance = random.Random(1)
    for _ in range(300):
        html = "".join(chance.choices(pieces, k=8))
        assert flat_text(html).split() == text.page_text(html, main=False).text.split(), html


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
def test_a_text_export_counts_what_it_wrote(archive, name):
    pages = [Page("http://a.test/a", b"PNG", mime="image/png"), Page("http://a.test/b", status=301)]
    add_segment(archive, pages)
    assert "from 0 captures. Left out 2 captures with no text" in run("export", "-o", name).stdout
    add_segment(archive, [Page("http://a.test/", b"<p>x")])
    result = run_json("export", "-o", name)
    assert (result["captures"], result["not_pages"]) == (1, 2)


def test_the_next_export_clears_the_folder_of_a_killed_one(archive):
    add_segment(archive, [Page("http://a.test/", b"<p>x")])
    killed_at("archiver.transfer.export.warc:write", "export", "-o", "a.warc.gz")
    assert len([*Path().glob(".export-*")]) == 1
    # Two folders with no lock, as release 0.1.0 made them, and one of the user's own.
    for name in ("old_dead/a.wacz", "old_live/a.wacz", "settings/notes.txt"):
        path = Path(f".export-{name}")
        path.parent.mkdir()
        path.touch()
        if "live" not in name:
            for part in (path, path.parent):
                os.utime(part, (0, time.time() - 2 * 86400))
    with draft_folder(Path()) as running:
        run("export", "-o", "b.cdxj")
        left = {path.name for path in Path().glob(".export-*")}
    assert left == {running.name, ".export-old_live", ".export-settings"}


def test_a_day_with_few_rows_is_cheap_to_write_and_to_read(archive, monkeypatch):
    synced = calls_of(monkeypatch, os, "fsync")
    add_segment(archive, history(40, 40) + history(100, 1))
    assert len(synced) < 4 * 40
    codecs = Counter(
        pyarrow.parquet.read_metadata(path).row_group(0).column(0).compression
        for path in Path("archive/catalog").glob("day=*/*.parquet")
    )
    assert codecs == {"UNCOMPRESSED": 39, "ZSTD": 1}
