"""The format's number rises before release 0.1.0 could trip over a write, and then for good."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from archiver.capture import ADDED_COLUMNS
from archiver.catalog.crawl_log import LogEntry
from archiver.catalog.table import Table
from archiver.errors import UsageError
from archiver.times import now
from tests.support.archives import Page, add_segment
from tests.support.in_process import call

MARKER = Path("archive/archive.json")


def marker():
    return json.loads(MARKER.read_text())


def as_released(archive):
    """Gives the archive the marker, and the empty tables, that release 0.1.0 makes."""
    MARKER.write_text(json.dumps(marker() | {"format": 1}))
    for table, added in ((archive.catalog, ADDED_COLUMNS), (archive.log, ["kind"])):
        columns = {name: kind for name, kind in table.columns.items() if name not in added}
        Table(archive.store, table.name, columns).create()


def add_entry(archive):
    about = "skipped", "robots", None, None, "default", "c1", "s1"
    archive.log.append([LogEntry("http://a.test/", "a.test", now(), *about)])


def add_capture(archive):
    add_segment(archive, [Page("http://a.test/", b"plain")])


def test_a_new_archive_has_format_2(archive):
    assert marker()["format"] == 2


def test_reading_leaves_the_format_at_1(archive):
    as_released(archive)
    for command in ("ls", "status", "verify", "report"):
        call(command)
    assert marker()["format"] == 1


@pytest.mark.parametrize("has_tables", [True, False])
@pytest.mark.parametrize("write", [add_capture, add_entry])
def test_no_table_has_more_columns_in_format_1(archive, write, has_tables):
    MARKER.write_text(json.dumps(marker() | {"format": 1}))
    if has_tables:
        as_released(archive)
    write(archive)
    assert marker()["format"] == 2


def test_a_catalog_that_is_rebuilt_raises_the_format(archive):
    add_capture(archive)
    shutil.rmtree("archive/catalog")
    MARKER.write_text(json.dumps(marker() | {"format": 1}))
    call("reindex")
    assert marker()["format"] == 2


def test_many_workers_raise_the_format_and_change_nothing_else(archive):
    as_released(archive)
    before, workers = marker(), [Archive.open("archive") for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        [*pool.map(Archive.raise_format, workers)]
    assert marker() == before | {"format": 2}
    assert Archive.open("archive", create=True).id == archive.id
    assert marker()["format"] == 2


def test_a_format_that_a_later_release_has_raised_is_not_lowered(archive):
    MARKER.write_text(json.dumps(marker() | {"format": 3}))
    with pytest.raises(UsageError, match="upgrade"):
        archive.raise_format()
    assert marker()["format"] == 3
