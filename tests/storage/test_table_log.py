"""Commits that are written straight to a table's log."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from deltalake import DeltaTable

from archiver.catalog.compact import compact
from archiver.catalog.crawl_log import CrawlLog, LogEntry
from archiver.catalog.erasing import forget_past
from archiver.catalog.log_writer import ConflictError, LogWriter
from archiver.catalog.rebuild import replace_table
from archiver.catalog.runs import data_files, read_file, write_run
from archiver.errors import OutageError

WHEN = datetime(2026, 1, 1, tzinfo=UTC)


def entry(name):
    about = "skipped", "robots", None, None, "default", "c1", str(name)
    return [LogEntry(f"http://a.test/{name}", "a.test", WHEN, *about)]


def segments(store):
    return sorted(row.segment for row in CrawlLog(store).rows())


def test_writers_that_race_each_other_and_deltalake_all_land_once(archive):
    archive.log.append(entry("first"))

    def write(writer):
        table = CrawlLog(archive.store)
        for number in range(8):
            table.append(entry(f"{writer}-{number}"))
            if writer == 0:
                table._commit_anew(lambda n=number: table.create().alter.set_table_name(f"n{n}"))

    with ThreadPoolExecutor(5) as pool:
        [*pool.map(write, range(5))]
    assert segments(archive.store) == [f"{w}-{n}" for w in range(5) for n in range(8)] + ["first"]
    assert archive.log.create().version() == 1 + 5 * 8 + 8


def test_a_commit_lists_nothing_and_opens_no_table(s3, cloud):
    cloud.log.append(entry("first"))
    other = CrawlLog(cloud.store)
    for number in range(5):
        other.append(entry(number))
    before = len(s3.requests("^GET"))
    cloud.log.append(entry("last"))
    assert len(s3.requests("^GET")) == before
    assert segments(cloud.store) == [*"01234", "first", "last"]


def test_checkpoints_get_rarer_as_the_table_grows(archive):
    for number in range(100):
        archive.log.append(entry(number))
    keys = [info.key for info in archive.store.list("log/_delta_log/")]
    assert [key for key in keys if key.endswith("99.checkpoint.parquet")]
    assert len(DeltaTable(f"{archive.store.location}/log").file_uris()) == 100
    hint = archive.store.root / "log/_delta_log/_last_checkpoint"
    hint.write_text('{"version": 99, "size": 5000}')
    writer = LogWriter(archive.store, "log")
    assert [v for v in range(100, 400) if writer.is_checkpoint_due(v)] == [399]


def test_a_writer_follows_a_table_that_was_started_anew(archive):
    for number in range(3):
        archive.log.append(entry(number))
    shutil.rmtree(archive.store.root / "log")
    CrawlLog(archive.store).append(entry("new"))
    archive.log.append(entry("old"))
    assert segments(archive.store) == ["new", "old"]


def erase_the_past(table):
    forget_past(table, lambda: None, lambda batch: False)


def rebuild(table):
    keys = [info.key for info in table.store.list("log/")]
    parts = [read_file(table, file) for file in data_files(table.pinned())]
    files = write_run(table, WHEN.date().isoformat(), parts)
    replace_table(table, keys, files, lambda key: (), lambda: None)


@pytest.mark.parametrize("cut", [erase_the_past, rebuild])
@pytest.mark.parametrize("late", [["late1"], ["late1", "late2"]])
def test_a_commit_into_a_part_of_the_log_that_was_cut_off_is_no_success(archive, cut, late):
    archive.log.append(entry("first"))
    stalled = {name: CrawlLog(archive.store) for name in late}
    seen = archive.log.prepare()
    for number in range(5):
        archive.log.append(entry(number))
    cut(archive.log)
    for name, writer in stalled.items():
        writer.prepare = lambda: seen  # it looked before all that
        with pytest.raises(OutageError, match="cleaned"):
            writer.append(entry(name))
        del writer.prepare
    for name, writer in stalled.items():
        writer.append_once(name, entry(name))
    assert segments(archive.store) == [*"01234", "first", *late]


def test_replacing_files_keeps_later_appends_and_refuses_files_that_have_gone(anywhere):
    for number in range(2):
        anywhere.log.append(entry(number))
    stale = anywhere.log.pinned()
    compact(anywhere.log, lambda: CrawlLog(anywhere.store).append(entry("meanwhile")))
    with pytest.raises(ConflictError):
        stale.replace_files([data_files(stale)[0].path], [])
    assert segments(anywhere.store) == ["0", "1", "meanwhile"]
