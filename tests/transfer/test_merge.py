"""A merge gives the target all that the source has, once, however often it runs or is killed."""

import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

import archiver
from archiver.archive.blocks import Blocks, add_block, lift_block
from archiver.archive.core import Archive
from archiver.archive.crawls import last_whole_crawl, note_one_off, read_crawl, save_patch
from archiver.archive.setups import About, Setup, read_about, save_about, save_setup
from archiver.rendering import Rendering
from tests.support import mixed
from tests.support.archives import Page, add_segment
from tests.support.foreign import record, response, write
from tests.support.in_process import call, call_json
from tests.support.killing_at import killed_at
from tests.support.merges import add_crawl, add_log, assert_same, documents, log, merge, records

DAY = timedelta(days=1)


@pytest.fixture
def source(archive):
    mixed.fill(archive, days=2)
    shown = Rendering("Title", "Words", (("http://big.test/", "home"),), b"jpeg")
    add_segment(archive, [Page("http://big.test/app", b"<script>", rendering=shown)], "apps")
    foreign = response("http://old.test/", b"<title>Old") + record("metadata", "urn:log", b"a log")
    call("import", write("old.warc", foreign), "--collection", "legacy")
    add_log(archive, "s1")
    add_log(archive, "s2", outcome="noted", referrer="http://big.test/0")
    add_crawl(archive)
    save_setup(archive.store, "default", "c1", Setup(["http://big.test/"]))
    save_about(archive.store, "default", About("The news"))
    add_block(archive.store, "mid.test", hide=True, note="An order")
    return archive


def files(location):
    return {path: path.read_bytes() for path in Path(location).rglob("*") if path.is_file()}


@pytest.mark.parametrize("form", [None, "--all", "--dense"])
def test_everything_arrives_and_the_source_is_untouched(source, form):
    if form:
        call("rearrange", *{"--all", form}, *mixed.FLAGS)
    before = files("archive")
    done = merge("-s", "segment_size=60000")
    assert files("archive") == before
    assert_same()
    assert (done["captures"], done["added"]["metadata"], done["log_entries"]) == (52, 1, 2)
    assert len(done["segments"]) > 2
    assert read_about(Archive.open("backup").store, "default").title == "The news"
    backup = archiver.open_archive("backup")
    assert backup.rendering(backup.capture("http://big.test/app")).text == "Words"
    assert Blocks.load(Archive.open("backup").store).entries == Blocks.load(source.store).entries
    assert "hidden" in call("get", "http://mid.test/0", "--archive", "backup", code=1).stderr


def test_the_backup_can_be_rebuilt_from_its_warc_files_alone(source):
    merge()
    for folder in ("catalog", "index"):
        shutil.rmtree(f"backup/{folder}")
    call("reindex", "--archive", "backup")
    collections = [
        {name: row.collection for name, (row, _) in records(place).items()}
        for place in ("archive", "backup")
    ]
    assert collections[0] == collections[1] and "legacy" in collections[1].values()


def test_a_later_merge_looks_only_at_what_is_new(source):
    merge()
    before = files("backup")
    assert "Nothing is new" in call("merge", "archive", "--archive", "backup").stdout
    assert files("backup") == before
    mixed.add_day(source, 5)
    add_log(source, "s3")
    call("rearrange", "--all", *mixed.FLAGS)
    done = merge()
    assert (done["captures"], done["already_held"], done["log_entries"]) == (24, 0, 1)
    assert_same()
    assert merge("--full")["already_held"] == 76


def test_merging_both_ways_and_through_a_third_adds_nothing_twice(source):
    merge()
    mixed.add_day(Archive.open("backup"), 7)
    add_log(Archive.open("backup"), "theirs")
    assert merge(source="backup", into="archive")["captures"] == 24
    assert merge()["captures"] == 0
    merge(source="backup", into="third")
    done = merge(into="third")
    assert (done["captures"], done["log_entries"], done["crawls"]) == (0, 0, 0)
    assert_same()
    assert_same("archive", "third")


def test_a_source_that_was_put_back_from_a_copy_is_compared_anew(source):
    shutil.copytree("archive", "copy")
    mixed.add_day(source, 5)
    merge()
    shutil.rmtree("archive")
    shutil.move("copy", "archive")
    mixed.add_day(Archive.open("archive"), 6)
    assert merge()["captures"] == 24
    assert len(records("backup")) == len(records("archive")) + 24


def test_two_records_with_one_id_are_both_kept_once(archive):
    for place, body in (("archive", b"one"), ("backup", b"two")):
        data = response("http://a.test/", body, Record_ID="<urn:x:1>")
        call("import", write(f"{place}.warc", data), "--archive", place)
    assert merge()["captures"] == 1
    assert merge(source="backup", into="archive")["captures"] == 1
    assert merge("--full")["captures"] == 0
    for place in ("archive", "backup"):
        reader = archiver.open_archive(place)
        assert sorted(map(reader.read, reader.captures())) == [b"one", b"two"]
        assert call_json("verify", "--archive", place)["ok"]


def test_a_merge_adds_blocks_once_and_lifts_none(archive):
    backup = Archive.open("backup", create=True)

    def hiding():
        return {block.pattern: block.hide for block in Blocks.load(backup.store).entries}

    for store, hide in ((archive.store, True), (backup.store, False)):
        add_block(store, "a.test", hide=hide)
        add_block(store, "b.test", hide=not hide)
    add_block(archive.store, "c.test", hide=False)
    assert merge()["blocks"] == 2
    assert hiding() == {"a.test": True, "b.test": True, "c.test": False}
    lift_block(archive.store, "a.test")
    lift_block(backup.store, "c.test")
    merge()
    assert hiding() == {"a.test": True, "b.test": True}
    add_block(archive.store, "c.test", hide=True)
    merge()
    assert hiding()["c.test"]


def test_a_crawls_record_follows_it_to_its_end_and_its_patch(archive):
    add_crawl(archive)
    merge()
    shutil.copytree("backup", "stale")
    ended = add_crawl(archive, ended="2026-01-11T00:00:00Z", counts={"responses": 3})
    assert merge()["crawls"] == 1
    save_patch(archive.store, ended, {"responses": 4})
    one_off = replace(ended, id="c2")
    note_one_off(archive.store, one_off)
    add_crawl(archive, "c2", mixed.START + 22 * DAY)
    assert merge()["crawls"] == 2
    assert merge(source="stale")["crawls"] == 0
    assert documents("backup") == documents("archive")
    assert last_whole_crawl(Archive.open("backup").store, "default").counts == {"responses": 4}


def test_two_crawls_with_one_id_are_both_kept(archive):
    backup = Archive.open("backup", create=True)
    ours = add_crawl(backup)
    add_crawl(archive, started=mixed.START + DAY)
    for one, name in ((backup, "ours"), (archive, "theirs")):
        save_setup(one.store, "default", "c1", Setup([f"http://{name}.test/"]))
        save_about(one.store, "default", About(name))
    before = documents("backup")
    assert merge()["clashes"] == [f"crawls/default/c1.json.{archive.id}"]
    theirs = {f"{k}.{archive.id}": data for k, data in documents("archive").items() if "c1" in k}
    assert documents("backup") == before | theirs
    assert read_crawl(backup.store, "default") == ours
    assert read_about(backup.store, "default").title == "ours"
    assert merge()["clashes"] == []


def spoil(location, row):
    path = Path(location, row.object)
    data = bytearray(path.read_bytes())
    data[row.offset + row.length // 2] ^= 0xFF
    path.chmod(0o644)
    path.write_bytes(data)


def test_what_the_source_has_lost_is_named_and_sought_again(archive):
    first, second = (mixed.add_day(archive, day) for day in range(2))
    shutil.copytree("archive/raw", "sound")
    spoil("archive", first[3])
    Path("archive", second[0].object).unlink()
    done = merge(code=1)
    assert (done["captures"], done["lost"], len(done["losses"])) == (23, 25, 2)
    assert call_json("verify", "--archive", "backup")["ok"]
    assert merge(code=1)["lost"] == 25
    assert merge("--partial", into="other")["lost"] == 25
    assert merge(into="other")["lost"] == 0
    shutil.rmtree("archive/raw")
    shutil.move("sound", "archive/raw")
    assert merge()["captures"] == 25
    assert_same()


def test_the_backup_mends_the_archive(archive):
    first, second = (mixed.add_day(archive, day) for day in range(2))
    merge()
    spoil("archive", first[3])
    Path("archive", second[0].object).unlink()
    call("verify", "--repair", code=1)
    assert merge("--full", source="backup", into="archive")["replaced"] == 25
    assert records("archive") == records("backup")
    assert merge("--full", source="backup", into="archive")["replaced"] == 0


@pytest.mark.parametrize(
    "step",
    [
        "archiver.archive.core:write_sidecar:2",
        "archiver.catalog.table:Table.append:2",
        "archiver.archive.core:clear_pending",
        "archiver.transfer.merging.documents:_Crawls._copy_collection",
        "archiver.transfer.merging.job:save_bookmark:2",
    ],
)
def test_a_killed_merge_is_finished_by_the_next(source, step):
    killed_at(step, "merge", "archive", "--archive", "backup", "-s", "segment_size=60000")
    assert Blocks.load(Archive.open("backup").store).hiding
    merge()
    assert_same()
    mixed.assert_tidy(Archive.open("backup"))
    assert len(log("backup")) == 2


def test_an_object_that_is_rearranged_away_meanwhile_is_followed(source):
    def rearrange_once(store, approved):
        monkeypatch.undo()
        call("rearrange", "--all", "-s", "grace=0", "--archive", source.store.location)
        call("rearrange", "--all", "-s", "grace=0", "--archive", source.store.location)
        assert not mixed.keys(source, "raw/")

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("archiver.transfer.merging.job.request_restores", rearrange_once)
        assert merge()["lost"] == 0
    assert_same()


def test_a_dry_run_and_a_wrong_source_write_nothing(source):
    assert merge("--dry-run")["captures"] == 52
    refused = call("merge", "old.d", "--archive", "backup", code=2)
    assert "no archive at old.d" in refused.stderr and not Path("backup").exists()
    Path("link").symlink_to("archive")
    for name in ("archive/", Path("archive").absolute(), "link"):
        assert "into itself" in call("merge", name, code=2).stderr


@pytest.mark.parametrize("more", [(), ("--dry-run",)])
def test_a_backup_cannot_lie_inside_its_source(source, more):
    Path("link").symlink_to("archive")
    for name in ("archive/backup", "link/raw/backup"):
        refused = call("merge", "archive", "--archive", name, *more, code=2)
        assert "lies inside archive" in refused.stderr and not Path(name).exists()
    call("merge", "archive", "--archive", "archive-backup", *more)


def test_a_backup_leaves_the_crawl_state_of_the_settings_alone(source):
    done = call("merge", "archive", "--archive", "backup", "--work", "state-of-the-source")
    assert "archiver reindex" in done.stderr
    call("reindex", "--work", "state-of-the-source")  # it would refuse another archive's state


def test_a_cold_source_is_read_only_through_the_priced_restore(s3):
    source = Archive.open(s3.location, create=True)
    mixed.add_day(source, 0)
    s3.freeze("web/raw/")
    mixed.add_day(source, 1)
    plan = merge("--dry-run", source=s3.location)
    assert (plan["captures"], plan["objects_to_restore"]) == (48, 1) and plan["cost_usd"] > 0
    refused = call("merge", s3.location, "--archive", "backup", "--max-restore", 1000, code=3)
    assert "--max-restore" in refused.stderr and not s3.restores()

    first = merge(source=s3.location, code=4)
    assert (first["captures"], first["waiting"]) == (24, 1)
    assert first["cost_usd"] == pytest.approx(plan["cost_usd"])
    assert merge(source=s3.location, code=4)["cost_usd"] == 0
    s3.finish_restores()
    last = merge(source=s3.location)
    assert (last["captures"], last["cost_usd"], len(s3.restores())) == (24, 0, 1)
    assert_same(s3.location, "backup")


def test_a_folder_moves_to_s3(source, s3):
    merge(into=s3.location)
    assert_same("archive", s3.location)
    assert merge(into=s3.location)["captures"] == 0
