"""Increments of the commit feed add up to the catalog, whatever happens between them."""

import os
import random
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from archiver.archive.feed import CursorError, committed_after, keep_cursors
from archiver.archive.reader import ArchiveReader
from archiver.catalog import commits
from archiver.catalog.captures import Query
from archiver.catalog.compact import compact, vacuum
from archiver.config.load import load
from archiver.upkeep.rearrange.job import rearrange
from archiver.upkeep.reindex.job import reindex
from tests.release.fixture import unpack
from tests.support.archives import Page, add_segment
from tests.support.audits import drop_last_commit
from tests.support.mixed import small_sizes

LOG = Path("archive/catalog/_delta_log")


def add(archive, name, day=0):
    """Commits two captures, on two days and of two domains, and gives their URLs."""
    time = datetime(2026, 1, 15, tzinfo=UTC) + timedelta(days=day)
    pages = [
        Page(f"http://{site}.example/{name}", name.encode(), time + timedelta(days=later))
        for later, site in enumerate("ab")
    ]
    return [row.url for row in add_segment(archive, pages)]


def urls(increment):
    return [capture.url for capture in increment.captures()]


def clean_log(archive):
    for path in LOG.iterdir():
        os.utime(path, (0, 0))
    vacuum(archive.catalog, 0)


def lose_catalog(archive):
    keep_cursors(archive)
    shutil.rmtree(LOG.parent)
    reindex(archive, load({}))


def test_captures_come_in_the_order_of_their_commits_and_not_of_their_times(archive):
    empty = committed_after(archive, None)
    assert (urls(empty), empty.rows) == ([], 0)
    expected = add(archive, "late", 9) + add(archive, "early", 1)
    first = committed_after(archive, empty.cursor)
    later = add(archive, "earliest", 0)
    assert urls(first) == expected
    second = committed_after(archive, first.cursor)
    assert (urls(second), second.rows) == (later, 2)
    assert committed_after(archive, second.cursor).cursor == second.cursor
    assert urls(committed_after(archive, second.cursor)) == []
    reader = ArchiveReader(archive)
    assert [c.url for c in reader.find(Query(domain="b.example"), within=second)] == later[1:]
    assert sorted(c.url for c in reader.find(Query(), within=first)) == sorted(expected)
    assert [c.url for c in reader.find(Query()) if second.includes(c)] == later
    assert not Path("archive/feed").exists()


@pytest.mark.parametrize("seed", range(3))
def test_every_cursor_gives_what_followed_it(archive, seed, monkeypatch):
    monkeypatch.setattr(commits, "_COMMITS_A_PAGE", 3)
    chance = random.Random(seed)
    jobs = [
        lambda: rearrange(archive, small_sizes(), flush=True),
        lambda: compact(archive.catalog, lambda: None),
        lambda: clean_log(archive),
        lambda: lose_catalog(archive),
        lambda: reindex(archive, load({})),
    ]
    chance.shuffle(jobs)
    committed, cursors = [], []
    for number, job in enumerate(jobs):
        committed += add(archive, f"page{number}", chance.randrange(3))
        cursors.append((committed_after(archive, None).cursor, len(committed)))
        committed += add(archive, f"other{number}", chance.randrange(3))
        job()
        for cursor, count in cursors:
            assert urls(committed_after(archive, cursor)) == committed[count:]
    parts = [*committed_after(archive, None).parts(4)]
    assert [urls(part) for part in parts] == [committed[at : at + 4] for at in range(0, 20, 4)]
    assert urls(committed_after(archive, parts[1].cursor)) == committed[8:]
    assert parts[-1].cursor == committed_after(archive, None).cursor


def test_a_cleaned_log_does_not_lose_a_cursor_that_nobody_kept(archive):
    add(archive, "one")
    cursor = committed_after(archive, None).cursor
    expected = add(archive, "two", 5) + add(archive, "three")
    clean_log(archive)
    assert not (LOG / f"{1:020}.json").exists()
    assert urls(committed_after(Archive.open("archive"), cursor)) == expected


def test_what_reindex_brings_back_is_new(archive):
    add(archive, "one")
    lost = add(archive, "two")
    drop_last_commit()
    archive = Archive.open("archive")
    cursor = committed_after(archive, None).cursor
    later = add(archive, "three")
    reindex(archive, load({}))
    assert urls(committed_after(archive, cursor)) == later + lost


def test_the_cost_is_that_of_the_new_commits(archive, monkeypatch):
    for number in range(6):
        add(archive, f"old{number}")
    cursor = committed_after(archive, None).cursor
    compact(archive.catalog, lambda: None)
    new = add(archive, "new", 30)
    loaded, load_document = [], archive.store.load
    monkeypatch.setattr(archive.store, "load", lambda key: loaded.append(key) or load_document(key))
    for path in LOG.parent.glob("day=2026-01-*/*"):
        path.write_bytes(b"not to be read")
    assert urls(committed_after(archive, cursor)) == new
    assert {int(Path(key).stem) for key in loaded} == {6, 7, 8}


def test_a_wrong_cursor_is_named(archive):
    add(archive, "one")
    shutil.copytree("archive", "copy")
    add(archive, "two")
    cursor = committed_after(archive, None).cursor
    assert urls(committed_after(archive, f" {cursor.upper()}\r\n")) == []
    changed = [
        cursor[:n] + ("a" if c != "a" else "b") + cursor[n + 1 :] for n, c in enumerate(cursor)
    ]
    for wrong in ["", "2026-01-15", "é" * 32, cursor[:-1], cursor[:-8], cursor + "a", *changed]:
        with pytest.raises(CursorError, match="mistyped"):
            committed_after(archive, wrong)
    with pytest.raises(CursorError, match="from another archive"):
        committed_after(Archive.open("other", create=True), cursor)
    copy = Archive.open("copy")
    for _ in range(2):  # behind the cursor, and then gone another way
        with pytest.raises(CursorError, match="older copy"):
            committed_after(copy, cursor)
        add(copy, "elsewhere")


def test_rows_that_lost_their_segment_refuse_earlier_cursors_only(archive):
    expected = add(archive, "one")
    cursor = committed_after(archive, None).cursor
    rearrange(archive, small_sizes(), flush=True)
    for folder in ("catalog", "index", "raw"):
        shutil.rmtree(f"archive/{folder}", ignore_errors=True)
    reindex(archive, load({}))
    with pytest.raises(CursorError, match="lost their sidecars"):
        committed_after(archive, cursor)
    whole = committed_after(archive, None)
    assert urls(whole) == expected
    assert add(archive, "two") == urls(committed_after(archive, whole.cursor))


def test_an_archive_of_the_first_release():
    unpack("finished")
    archive = Archive.open("archive")
    whole = committed_after(archive, None)
    expected = sorted(row.record_id for row in archive.catalog.find(Query()))
    assert sorted(c.record_id for part in whole.parts(5) for c in part.captures()) == expected
    new = add(archive, "new")
    rearrange(archive, small_sizes(), flush=True)
    assert urls(committed_after(archive, whole.cursor)) == new
