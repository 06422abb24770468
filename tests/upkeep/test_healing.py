"""The last sound copy of a record is never deleted, and a sound copy takes a lost one's place."""

import os
from contextlib import nullcontext
from pathlib import Path

import pytest

from archiver.archive.damage import damaged_records
from archiver.archive.pending import mark_pending
from archiver.catalog.table import Table
from archiver.config.load import load
from archiver.config.settings import Settings
from archiver.errors import StoreError
from archiver.store.base import BusyError
from archiver.store.folder import FolderStore
from archiver.transfer.importing.job import import_files
from archiver.transfer.importing.lost import lost_among
from archiver.upkeep.rearrange import upkeep
from archiver.upkeep.rearrange.job import rearrange
from archiver.upkeep.rearrange.journal import RearrangeJournal
from archiver.upkeep.reindex import job as reindexing
from archiver.upkeep.reindex.broken import copy_aside
from archiver.upkeep.verify.job import verify
from tests.support.archives import Page, add_segment
from tests.support.audits import all_rows, drop_last_commit, flip, unreadable
from tests.support.foreign import members, response, text, write
from tests.support.in_process import call
from tests.support.killing_at import killed_at

PAGES = [Page(f"http://a.test/{n}", text(n)) for n in range(3)]


def harm(archive):
    row = all_rows(archive)[0]
    flip(row.object, row.offset + row.length // 2)
    return row


def take(archive):
    source = write("in.warc.gz", members(response(page.url, page.body) for page in PAGES))
    return import_files(archive, Settings(), [source], None, print)


@pytest.mark.parametrize("billed", [False, True])
def test_the_source_of_an_altered_pack_stays_and_reindex_returns_to_it(archive, billed):
    archive.store.billed = billed
    source = add_segment(archive, PAGES)[0].object
    rearrange(archive, Settings(), flush=True)
    harm(archive)
    if billed:
        verify(archive, Settings(), repair=True)
    assert f"Kept {source}" in rearrange(archive, Settings(grace=0)).problems[0]
    verify(archive, Settings(), repair=True)
    reindexing.reindex(archive, load({}))
    assert {row.object for row in all_rows(archive)} == {source}
    assert not unreadable(archive) and not damaged_records(archive.store)


def test_repair_clears_the_mark_of_what_was_put_back(archive):
    add_segment(archive, PAGES)
    for marks in (1, 0):  # the second flip undoes the first
        harm(archive)
        verify(archive, Settings(), repair=True)
        assert len(damaged_records(archive.store)) == marks


@pytest.mark.parametrize("fate", ["deleted", "altered", "named"])
def test_importing_again_brings_back_what_was_lost(archive, fate):
    (key,) = take(archive).segments
    ids = [row.record_id for row in all_rows(archive)]
    archive.store.delete([key]) if fate == "deleted" else harm(archive)
    if fate == "named":
        archive.store.billed = True
        verify(archive, Settings(), repair=True)
    assert take(archive).captures == (3 if fate == "deleted" else 1)
    assert take(archive).captures == 0
    for _ in range(2):
        assert [row.record_id for row in all_rows(archive)] == ids
        assert not unreadable(archive) and not damaged_records(archive.store)
        reindexing.reindex(archive, load({}))
    assert verify(archive, Settings()).whole == (fate == "deleted")


@pytest.mark.parametrize("job", ["import", "extract"])
def test_a_missing_object_costs_no_query_for_each_of_its_records(archive, monkeypatch, job):
    source = write("in.warc", b"".join(response(f"http://a.test/{n}", text(n)) for n in range(60)))
    archive.store.delete(import_files(archive, Settings(), [source], None, print).segments)
    queries, real = [], Table.batches
    monkeypatch.setattr(Table, "batches", lambda *a, **k: queries.append(a) or real(*a, **k))
    if job == "import":
        assert "Imported 60 captures" in call("import", source).stdout
    else:
        assert "Could not read 60 pages" in call("extract", code=1).stdout
    assert 0 < len(queries) < 30


def test_records_that_were_rearranged_during_an_import_are_not_lost(archive):
    take(archive)
    rows = all_rows(archive)
    rearrange(archive, Settings(grace=0), flush=True)
    assert not archive.store.stat(rows[0].object) and lost_among(archive, rows) == set()
    archive.store.delete([all_rows(archive)[0].object])
    assert lost_among(archive, rows) == {row.record_id for row in rows}


def test_an_import_that_was_killed_while_it_replaced_lost_rows_doubles_none(archive):
    (lost,) = take(archive).segments
    archive.store.delete([lost])
    killed_at("archiver.transfer.importing.batch:drop_older", "import", "in.warc.gz")
    assert len(all_rows(archive)) == 6
    take(archive)
    assert len(all_rows(archive)) == 3 and not unreadable(archive)
    assert verify(archive, Settings()).whole


def test_an_import_that_lost_its_lock_doubles_nothing(archive, monkeypatch):
    def confirm():
        if [*archive.store.list("index/")]:
            raise StoreError("The lock was lost")

    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "lock", lambda *_: nullcontext(confirm))
        with pytest.raises(StoreError, match="lock was lost"):
            take(archive)
    assert not all_rows(archive)
    Path("archive/pending").rename("unseen")  # the next import had looked before the mark was made
    take(archive)
    Path("unseen").replace("archive/pending")
    take(archive)
    assert len(all_rows(archive)) == 3


def test_a_damaged_staging_file_is_not_due_for_ever(archive):
    add_segment(archive, PAGES)
    rearrange(archive, Settings(grace=0))
    key = harm(archive).object
    due = Settings(grace=0, staging_age=1e-6, rearrange_every=1e-6)
    assert key in rearrange(archive, due).problems[0]
    assert upkeep(archive, due) is None
    add_segment(archive, [Page("http://b.test/", text(9))])
    assert rearrange(archive, due).packs == 0
    assert RearrangeJournal.load(archive.store).skipped == [key]


def test_rows_are_salvaged_after_a_killed_reindex_and_a_crawl(archive):
    key = add_segment(archive, PAGES)[0].object
    archive.store.delete([key, f"index/{key}.jsonl.gz"])
    files = [info.key for info in archive.store.list("catalog/")]
    copy_aside(archive.store, files)
    archive.store.delete(files)  # as the first release did before it built the new catalog
    add_segment(archive, [Page("http://b.test/")])
    assert reindexing.reindex(archive, load({})).missing_objects == 1
    assert len(all_rows(archive)) == 4


def test_an_adopted_segment_whose_writer_comes_back_is_not_doubled(archive, monkeypatch):
    add_segment(archive, [Page("http://b.test/")])
    rows = add_segment(archive, PAGES)
    key, day = rows[0].object, reindexing._Reindex._day
    drop_last_commit()
    mark_pending(archive.store, key)
    os.utime(next(Path("archive/pending").glob("*.json")), (0, 0))

    def recover_meanwhile(*arguments):
        yield from day(*arguments)
        mark_pending(archive.store, key)
        archive.catalog.append_once(rows[0].segment, rows)

    monkeypatch.setattr(reindexing._Reindex, "_day", recover_meanwhile)
    with pytest.raises(BusyError, match="has come back"):
        reindexing.reindex(archive, load({}))
    assert len(all_rows(archive)) == 4
