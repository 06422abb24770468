"""What was erased in either archive is in neither after a merge."""

import gzip
from datetime import timedelta
from pathlib import Path

import pytest

import archiver
from archiver.archive.core import Archive
from archiver.archive.erasures import Erasure, list_erasures
from archiver.config.settings import Settings
from archiver.upkeep.erase.job import finish_erasures, order
from tests.support.archives import Page, add_segment
from tests.support.in_process import call, call_json
from tests.support.merges import add_log, log, merge
from tests.support.mixed import START

SECRET, OPEN, COPY = (f"http://a.test/{path}" for path in ("private/plan", "open", "copy"))
LATER = START + timedelta(days=1)


@pytest.fixture
def pages(archive):
    made = [Page(SECRET, b"zebra", START), Page(f"{SECRET}.png", b"logo", START)]
    made = add_segment(archive, [*made, Page(OPEN, b"plain", START)])
    add_segment(archive, [Page(COPY, b"logo", LATER, original=made[1])])
    add_log(archive, "s1", SECRET)
    add_log(archive, "s1b", OPEN, referrer=SECRET)
    return made


def erase(location):
    call("erase", "a.test/private/", "--yes", "--reason", "An order", "--archive", location)


def assert_erased(location, kept=None):
    reader = archiver.open_archive(location)
    found = {row.url: reader.read(row) for row in reader.captures()}
    assert found == {OPEN: b"plain", COPY: b"logo"} | (kept or {})
    stored = b"".join(gzip.decompress(p.read_bytes()) for p in Path(location).rglob("*.gz"))
    assert b"zebra" not in stored and b"private/plan" not in stored
    assert "private/plan" not in repr(log(location))
    assert call_json("verify", "--archive", location)["ok"]


@pytest.mark.parametrize("was_merged", [True, False], ids=["an earlier backup", "a first one"])
def test_an_erasure_reaches_the_backup(pages, was_merged):
    if was_merged:
        merge()
    erase("archive")
    assert merge()["erasures"] == 1
    assert_erased("backup")
    [entry] = list_erasures(Archive.open("backup").store)
    assert entry.reason == "An order" and entry.finished
    assert merge("--full")["erasures"] == 0
    assert_erased("backup")


def test_an_older_backup_brings_nothing_back(pages):
    merge()
    backup = Archive.open("backup")
    add_segment(backup, [Page(SECRET, b"zebra", LATER, original=pages[0], title="zebra")])
    add_log(backup, "s2", SECRET)
    erase("archive")
    done = merge(source="backup", into="archive")
    assert (done["captures"], done["erased"], done["repeating_erased"]) == (0, 2, 1)
    assert_erased("archive")


def test_a_pending_erasure_costs_no_other_capture(archive, pages):
    own = "http://a.test/private/ours"
    add_segment(Archive.open("backup", create=True), [Page(own, b"ours", START)])
    order(archive, Erasure.new("a.test/private/"))
    merge()
    assert [outcome.error for outcome in finish_erasures(archive, Settings())] == [None]
    merge()
    assert_erased("backup", {own: b"ours"})


def test_what_retention_took_comes_back_for_a_revisit_that_needs_it(archive):
    (old,) = add_segment(archive, [Page(OPEN, b"plain", START)])
    merge()
    backup = Archive.open("backup")
    order(backup, Erasure.new(retention=True), [*backup.catalog.rows()])
    call("erase", "--resume", "--archive", "backup")
    assert merge("--full")["captures"] == 0
    add_segment(archive, [Page(OPEN, b"plain", LATER, original=old)])
    merge()
    reader = archiver.open_archive("backup")
    assert reader.read(reader.capture(OPEN, LATER)) == b"plain"
