"""What was erased in either archive is in neither after a merge."""

import gzip
from datetime import timedelta
from pathlib import Path

import pytest

import archiver
from archiver.archive.core import Archive
from archiver.archive.erasures import Erasure, list_erasures
from archiver.config.settings import Settings
from archiver.errors import BudgetError
from archiver.transfer.merging import job
from archiver.upkeep.erase.job import finish_erasures, order
from tests.erasure import scene
from tests.support.archives import Page, add_segment
from tests.support.in_process import call, call_json
from tests.support.merges import add_crawl, add_log, log, merge
from tests.support.mixed import START
from tests.support.traces import files_with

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


def test_an_erasure_that_is_ordered_during_a_merge_costs_no_other_capture(
    archive, pages, monkeypatch
):
    copy_blocks = job.copy_blocks

    def ordering(*arguments):
        order(archive, Erasure.new("a.test/private/"))
        return copy_blocks(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(job, "copy_blocks", ordering)
        assert merge()["repeating_erased"] == 1
    call("erase", "--resume")
    merge()
    assert_erased("backup")


@pytest.mark.parametrize("first", ["before the order", "while it is pending"])
def test_the_log_entries_and_causes_that_go_also_go_from_the_backup(archive, first):
    """Some of those entries name no capture, and the backup is not given the pattern."""
    scene.fill(archive)
    if first == "while it is pending":
        order(archive, Erasure.new(scene.PATTERN))
    merge()
    call("erase", scene.PATTERN, "--yes")
    merge()
    assert log("backup") == log("archive") and files_with(scene.WORDS) == []


def test_an_older_backup_brings_no_log_entry_back(archive, pages):
    add_log(archive, "s3", "http://a.test/private/never-fetched", "failed")
    add_log(archive, "s4", "http://a.test/a-private-link", referrer=SECRET)
    merge()
    add_log(Archive.open("backup"), "s5", "http://a.test/another-private-link", referrer=SECRET)
    erase("archive")
    merge(source="backup", into="archive")
    assert files_with(["private"], "archive") == []


def test_a_backup_waits_for_no_crawl_of_the_source(archive, pages):
    merge()
    erase("archive")
    add_crawl(archive, "unfinished")
    merge()
    assert_erased("backup")
    merge(source="backup", into="restored")
    call("erase", OPEN, "--yes", "--archive", "restored")


def test_a_crawl_of_its_own_is_waited_for_also_when_its_record_comes_back(archive, pages):
    add_crawl(archive, "unfinished")
    merge()
    merge(source="backup", into="archive")
    assert "default/unfinished" in call("erase", SECRET, "--yes", code=4).stdout


def test_a_restore_keeps_the_audit_entry_as_it_is(pages):
    erase("archive")
    merge()
    assert call_json("erase", "--list", "--archive", "backup") == call_json("erase", "--list")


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


def test_the_reason_why_an_erasure_waits_keeps_its_lines(archive, pages, monkeypatch):
    def refuse(*_):
        raise BudgetError("Over the budget:\n  too many objects")

    order(Archive.open("backup", create=True), Erasure.new("a.test/private/"))
    monkeypatch.setattr("archiver.upkeep.erase.job._Erase.run", refuse)
    said = call("merge", "archive", "--archive", "backup", code=1).stdout
    assert "Over the budget:\n  too many objects" in said
