"""A catalog that is gone or broken is never taken for an empty one, before or during `reindex`."""

import errno
import resource
import shutil
from pathlib import Path

import pytest

from archiver.archive.pending import mark_pending
from archiver.config.load import load
from archiver.store.folder import FolderStore
from archiver.upkeep.reindex.job import reindex
from tests.support.archives import Page, add_segment
from tests.support.audits import DAYS, all_rows, three_crawls
from tests.support.cli import run
from tests.support.in_process import call

CATALOG = Path("archive/catalog")
HARMS = {
    "deleted": lambda: shutil.rmtree(CATALOG),
    "log corrupt": lambda: max(CATALOG.rglob("*.json")).write_text("{x"),
    "file cut": lambda: min(CATALOG.glob("day=2026-01-03/*")).write_text("PAR1"),
}


@pytest.mark.parametrize(
    "command",
    ["ls", "get http://a.test/", "report", "export -o a.warc.gz", "extract", "rearrange", "verify"],
)
@pytest.mark.parametrize("gone", ["", "_delta_log"])
def test_objects_with_no_catalog_are_not_an_empty_archive(archive, command, gone):
    three_crawls(archive)
    shutil.rmtree(CATALOG / gone)
    done = call(*command.split(), code=1)
    assert "has objects but no catalog: `archiver reindex`" in done.stderr + done.stdout


def test_a_first_commit_under_way_is_an_empty_archive(archive):
    mark_pending(archive.store, "raw/a.warc.gz")
    archive.store.put_bytes("raw/a.warc.gz", b"")
    assert call("ls").stdout == ""


def test_a_crawl_goes_on_without_the_catalog_and_does_not_hide_its_loss(archive):
    three_crawls(archive)
    shutil.rmtree(CATALOG)
    add_segment(archive, [Page("http://c.test/")])
    assert "lost its catalog" in call("ls", code=1).stderr
    call("reindex")
    assert len(call("ls", "--json").stdout.splitlines()) == 13


@pytest.mark.parametrize("harm", HARMS)
def test_a_rebuild_that_fails_at_any_write_leaves_the_whole_catalog_or_an_error(
    archive, monkeypatch, harm
):
    three_crawls(archive)
    listed = call("ls").stdout
    HARMS[harm]()
    shutil.copytree("archive", "harmed")
    writes_left = 0

    def failing(real):
        def write(*arguments):
            nonlocal writes_left
            writes_left -= 1
            if writes_left == -1:
                raise OSError(errno.ENOSPC, "No space left on device", "archive")
            return real(*arguments)

        return write

    for name in ("put_bytes", "swap", "delete"):
        monkeypatch.setattr(FolderStore, name, failing(getattr(FolderStore, name)))
    for allowed in range(99):
        shutil.rmtree("archive")
        shutil.copytree("harmed", "archive")
        writes_left = allowed
        if call("reindex", code=None).returncode == 0:
            break
        after = call("ls", code=None)
        assert after.stdout == listed or (after.returncode == 1 and "reindex" in after.stderr)
        call("reindex")
        assert call("ls").stdout == listed
    # At the least it writes three days and a commit, and deletes the old log.
    assert 5 <= allowed < 98 and call("ls").stdout == listed


@pytest.mark.parametrize("harm", ["deleted", "file cut"])
def test_what_is_committed_during_a_rebuild_is_carried_over(archive, harm):
    three_crawls(archive)
    HARMS[harm]()

    def commit_meanwhile(done, total):
        add_segment(archive, [Page(f"http://c.test/{done}", time=DAYS[0])])

    reindex(archive, load({}), commit_meanwhile)
    assert len({row.record_id for row in all_rows(archive)}) == len(all_rows(archive)) == 15
    call("verify")
    call("rearrange", "-s", "grace=0")
    call("verify")


@pytest.mark.parametrize("command", ["verify", "reindex"])
def test_a_lack_of_open_files_is_no_damage(archive, command):
    def limit():  # too few for deltalake's threads, so it panics
        resource.setrlimit(resource.RLIMIT_NOFILE, (10, 10))

    three_crawls(archive)
    done = run(command, code=1, preexec_fn=limit)
    assert "cannot be used: Too many open files" in done.stderr and "DAMAGED" not in done.stdout
    assert "panicked" not in done.stderr
    assert not Path("archive/broken").exists()


def test_a_file_that_cannot_be_opened_is_no_damage(archive):
    three_crawls(archive)
    file = min(CATALOG.rglob("*.parquet"))
    file.unlink()
    file.symlink_to(file.name)  # a loop fails for root too, as a lack of permission would not
    for command in ("verify", "reindex"):
        done = call(command, code=1)
        assert "symbolic links" in done.stderr and "DAMAGED" not in done.stdout
    assert not Path("archive/broken").exists()


def test_a_checkpoint_that_names_a_file_with_a_control_character_is_rebuilt(archive):
    three_crawls(archive)
    listed = call("ls").stdout
    archive.catalog.delta().create_checkpoint()
    (file,) = CATALOG.rglob("*.checkpoint.parquet")
    file.write_bytes(file.read_bytes().replace(b"/part-", b"/pa\x1bt-", 1))
    assert "`archiver reindex` rebuilds it" in call("ls", code=1).stderr
    call("reindex")
    assert call("ls").stdout == listed
    call("verify")


def test_a_checkpoint_that_makes_deltalake_panic_is_rebuilt_and_no_panic_shows(archive):
    three_crawls(archive)
    listed = call("ls").stdout
    archive.catalog.delta().create_checkpoint()
    (file,) = CATALOG.rglob("*.checkpoint.parquet")
    # The header of each empty dictionary page comes to say that it has five bytes.
    empty, wrong = b"\x15\x04\x15\x00\x15\x00L", b"\x15\x04\x15\x00\x15\x0aL"
    file.write_bytes(file.read_bytes().replace(empty, wrong))
    assert "panicked" in run("ls", code=1, env={"RUST_LOG": "off"}).stderr
    said = run("ls", code=1).stderr
    assert said.count("\n") == 1 and "`archiver reindex` rebuilds it" in said
    assert "panic" not in said + run("reindex").stderr
    assert call("ls").stdout == listed
