"""`archiver reindex` gives back the rows that there were, from whatever is left."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from archiver.archive.damage import mark_damaged
from archiver.archive.pending import mark_pending
from archiver.catalog.sidecar import read_sidecar, sidecar_key
from archiver.config.load import load
from archiver.config.settings import Settings
from archiver.state.history import History
from archiver.state.locate import open_state
from archiver.transfer.importing.job import import_files
from archiver.upkeep.rearrange.job import rearrange
from archiver.upkeep.reindex.job import reindex
from archiver.upkeep.verify.job import verify
from tests.support.archives import Page, add_segment
from tests.support.audits import DAYS, all_rows, drop_last_commit, flip, three_crawls, unreadable
from tests.support.cli import run, run_json
from tests.support.foreign import record, response, text, write
from tests.support.killing_at import killed_at

CATALOG = Path("archive/catalog")


def rebuilt(archive, **options):
    result = reindex(archive, load({}), **options)
    assert verify(archive, Settings()).damage == []
    return result


def parquet():
    return min(CATALOG.rglob("*.parquet"))


def test_a_sound_catalog_is_not_rewritten(archive):
    assert run_json("reindex")["captures"] == 0
    three_crawls(archive)
    version = archive.catalog.delta().version()
    assert "nothing had to change" in run("reindex").stdout
    assert archive.catalog.delta().version() == version


HARMS = {
    "deleted": lambda: shutil.rmtree(CATALOG),
    "last commit lost": drop_last_commit,
    "log deleted": lambda: shutil.rmtree(CATALOG / "_delta_log"),
    "log corrupt": lambda: max(CATALOG.rglob("*.json")).write_text("{x"),
    "log emptied": lambda: sorted(CATALOG.rglob("*.json"))[1].write_text(""),
    "log has a gap": lambda: sorted(CATALOG.rglob("*.json"))[1].unlink(),
    "log has no start": lambda: min(CATALOG.rglob("*.json")).unlink(),
    "column renamed": lambda: min(CATALOG.rglob("*.json")).write_text(
        min(CATALOG.rglob("*.json")).read_text().replace("truncated", "uruncated")
    ),
    "file deleted": lambda: parquet().unlink(),
    "file cut": lambda: parquet().write_bytes(parquet().read_bytes()[:-50]),
    "file zeroed": lambda: parquet().write_bytes(bytes(3000) + parquet().read_bytes()[3000:]),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_harmed_catalog_is_noticed_and_rebuilt(archive, harm):
    three_crawls(archive)
    before = all_rows(archive)
    HARMS[harm]()
    left = {path.relative_to("archive"): path.read_bytes() for path in CATALOG.rglob("*.*")}
    assert not verify(archive, Settings()).whole
    aside = rebuilt(archive).set_aside
    assert all_rows(archive) == before
    assert all(Path("archive", aside or "", path).read_bytes() == left[path] for path in left)
    # A process that had the old catalog open goes on with the new one.
    add_segment(archive, [Page("http://c.test/")])
    assert len(all_rows(archive)) == 13


def test_repeated_and_wrong_rows_are_put_right(archive):
    crawls = three_crawls(archive)
    before = all_rows(archive)
    drop_last_commit()
    wrong = [replace(crawls.clean[0], offset=9), replace(crawls.clean[1], record_id="<flipped>")]
    archive.catalog.append([*crawls.first, *wrong, replace(crawls.clean[2], time=DAYS[0])])
    result = rebuilt(archive)
    assert (result.rows_added, result.rows_corrected, result.duplicates_removed) == (1, 2, 6)
    assert all_rows(archive) == before


@pytest.mark.parametrize("layout", ["segments", "packs", "dense"])
@pytest.mark.parametrize("catalog_too", [False, True])
def test_sidecars_are_rebuilt_from_their_objects(archive, layout, catalog_too):
    three_crawls(archive)
    if layout != "segments":
        rearrange(archive, Settings(grace=0, dense=layout == "dense", own_pack_size=1))
    before = all_rows(archive)
    keys = sorted({row.object for row in before})
    sidecars = [read_sidecar(archive.store, key) for key in keys]
    flip(sidecar_key(keys[0]), 200)
    archive.store.delete(map(sidecar_key, keys[1:]))
    if catalog_too:
        shutil.rmtree(CATALOG)
    assert rebuilt(archive).sidecars_rebuilt == len(keys)
    if catalog_too and layout != "segments":  # a pack does not say where its records first were
        before = [replace(row, segment=None) for row in before]
    assert all_rows(archive) == before
    assert [read_sidecar(archive.store, key).sha256 for key in keys] == [s.sha256 for s in sidecars]


def test_imported_rows_come_back_from_the_segment_alone(archive):
    records = [
        record("warcinfo", None, b"software: other\r\n"),
        response("http://a.test/", b"1", Record_ID="1"),
        response("http://a.test/", b"2", Record_ID="1", Payload_Digest="sha1:WRONG"),
        response("http://a.test/", b"3", Record_ID=None),
    ]
    import_files(archive, Settings(), [write("a.warc", b"".join(records))], "old", print)
    before = all_rows(archive)
    for folder in (CATALOG, "archive/index"):
        shutil.rmtree(folder)
    rebuilt(archive)
    assert all_rows(archive) == before and {row.collection for row in before} == {"old"}


def test_rows_that_cannot_be_confirmed_are_kept(archive):
    crawls = three_crawls(archive)
    before = all_rows(archive)
    gone, torn, plain = (rows[0].object for rows in (crawls.first, crawls.clean, crawls.second))
    archive.store.delete([gone, sidecar_key(gone), sidecar_key(torn), plain])
    flip(torn, crawls.clean[1].offset + 200)
    for harm in (lambda: None, HARMS["log corrupt"]):
        harm()
        found = run_json("reindex", code=1)
        assert {u["object"]: u["rows_kept"] for u in found["unread"]} == {gone: 5, torn: 3}
        assert all_rows(archive) == before and found["missing_objects"] == 2
    assert archive.store.stat(sidecar_key(torn)) is None


def test_a_damaged_object_with_nothing_else_gives_its_whole_records(archive):
    rows = add_segment(archive, [Page(f"http://a.test/{n}", text(n)) for n in range(3)])
    flip(rows[1].object, rows[1].offset + 200)
    for folder in (CATALOG, "archive/index"):
        shutil.rmtree(folder)
    assert "damaged at offset" in reindex(archive, load({})).unread[0].reason
    found = archive.catalog.rows("type = 'response' ORDER BY url")
    assert [*found] == [rows[0], rows[2]]


def test_the_latest_copy_wins_after_rearranges(archive):
    three_crawls(archive)
    rearrange(archive, Settings())
    add_segment(archive, [Page("http://a.test/more", text(0, 90_000))])
    rearrange(archive, Settings(own_pack_size=40_000))  # a.test leaves the staging file
    before = all_rows(archive)
    assert {row.object.split("/")[0] for row in before} == {"packs", "staging"}
    for lost in ([], ["rearrange.json"]):
        shutil.rmtree(CATALOG)
        archive.store.delete(lost)
        rebuilt(archive)
        assert all_rows(archive) == before


@pytest.mark.parametrize(
    ("step", "catalog_too"),
    [
        ("archiver.upkeep.rearrange.packing:write_sidecar:1", True),
        ("archiver.upkeep.rearrange.round:swap_rows", False),
        ("archiver.upkeep.rearrange.round:swap_rows", True),
        ("archiver.upkeep.rearrange.job:settle", True),
    ],
)
def test_a_killed_rearrange_is_no_damage_and_can_be_reindexed(archive, step, catalog_too):
    three_crawls(archive)
    killed_at(step, "rearrange", "-s", "own_pack_size=1")
    verdict, before = verify(archive, Settings()), all_rows(archive)
    assert verdict.whole and verdict.spare_objects
    if catalog_too:
        shutil.rmtree(CATALOG)
    rebuilt(archive)
    assert catalog_too or all_rows(archive) == before
    assert not rearrange(archive, Settings(grace=0, own_pack_size=1)).problems
    verdict = verify(archive, Settings())
    assert (verdict.whole, verdict.captures, verdict.spare_objects) == (True, 12, 0)


@pytest.mark.parametrize("left", [None, 500])
def test_a_lost_pack_falls_back_on_its_sources(archive, left):
    three_crawls(archive)
    before = all_rows(archive)
    rearrange(archive, Settings(), flush=True)
    pack = Path("archive", all_rows(archive)[0].object)
    pack.unlink() if left is None else os.truncate(pack, left)
    rebuilt(archive)
    assert all_rows(archive) == before and not unreadable(archive)


def test_rows_of_a_live_crawl_are_neither_lost_nor_doubled(archive, monkeypatch):
    three_crawls(archive)
    real, results = type(archive.catalog).append, []

    def commit_meanwhile(done, total):
        if done == 0:
            add_segment(archive, [Page("http://a.test/meanwhile", time=DAYS[0])])

    def reindex_first(catalog, rows):
        monkeypatch.setattr(type(catalog), "append", real)
        shutil.rmtree(CATALOG)
        results.append(reindex(archive, load({}), commit_meanwhile))
        real(catalog, rows)

    monkeypatch.setattr(type(archive.catalog), "append", reindex_first)
    add_segment(archive, [Page("http://a.test/committing", time=DAYS[0])])
    assert results[0].uncommitted_objects == 1
    assert len({row.record_id for row in all_rows(archive)}) == len(all_rows(archive)) == 14


def test_an_abandoned_commit_is_adopted(archive):
    key = three_crawls(archive).clean[0].object
    drop_last_commit()
    mark_pending(archive.store, key)
    assert rebuilt(archive).rows_added == 0
    os.utime(next(Path("archive/pending").iterdir()), (0, 0))
    assert rebuilt(archive).rows_added == 3
    assert not [*archive.store.list("pending/")]


@pytest.mark.parametrize(
    "step",
    [
        "archiver.upkeep.reindex.job:copy_aside",
        "archiver.store.folder:FolderStore.swap",
        "archiver.store.folder:FolderStore.delete",
    ],
)
def test_a_killed_reindex_still_drops_nothing(archive, step):
    gone = three_crawls(archive).first[0].object
    before = all_rows(archive)
    archive.store.delete([gone, sidecar_key(gone)])
    HARMS["log corrupt"]()
    killed_at(step, "reindex")
    reindex(archive, load({}))
    assert all_rows(archive) == before


def test_it_does_not_run_beside_a_rearrange(archive):
    with archive.store.lock("catalog"):
        assert "lock" in run("reindex", code=1).stderr


def test_history_is_rebuilt_without_lost_originals(archive, monkeypatch):
    import archiver.warc.segment as segment

    real = segment.describe
    monkeypatch.setattr(segment, "describe", lambda *given: replace(real(*given), kind="page"))
    crawls = three_crawls(archive)
    mark_damaged(archive.store, [crawls.first[2].record_id])
    archive.store.delete([crawls.clean[0].object])
    reindex(archive, load({}))
    with open_state(Settings(), archive.id) as state:
        found = History(state).originals([(row.domain, row.digest) for row in crawls.first])
    expected = [None if n == 2 else row.record_id for n, row in enumerate(crawls.first)]
    assert [original and original.record_id for original in found] == expected
