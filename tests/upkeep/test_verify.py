"""`archiver verify` counts every loss, and takes no state of a running or killed job for one."""

import gzip
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from archiver.archive.damage import damaged_records
from archiver.catalog.sidecar import sidecar_key
from archiver.config.settings import Settings
from archiver.state.history import History
from archiver.state.locate import open_state
from archiver.upkeep.rearrange.job import rearrange
from archiver.upkeep.verify.job import verify
from archiver.upkeep.verify.verdict import Loss
from tests.support.archives import Page, add_segment
from tests.support.audits import DAYS, all_rows, drop_last_commit, flip, three_crawls, unreadable
from tests.support.cli import get, run, run_json
from tests.support.foreign import text


def check(archive, **options):
    return verify(archive, Settings(), **options)


def problems(verdict):
    return {damage.object: " ".join(damage.problems) for damage in verdict.damage}


def test_a_whole_archive_passes_and_is_left_as_it_was(archive):
    assert "whole" in run("verify").stdout
    assert not Path("archive/catalog").exists()
    three_crawls(archive)
    before = {path: path.stat().st_mtime_ns for path in Path("archive").rglob("*")}
    found = run_json("verify")
    assert (found["ok"], found["captures"], found["objects_read"]) == (True, 12, 3)
    assert found["bytes_read"] == sum(info.size for info in archive.store.list("raw/"))
    assert before == {path: path.stat().st_mtime_ns for path in Path("archive").rglob("*")}


def test_the_loss_of_the_first_segment_is_counted_exactly(archive):
    crawls = three_crawls(archive)
    key = crawls.first[0].object
    archive.store.delete([key])
    loss = {"captures": 5, "dependent_revisits": 4, "readable_elsewhere": 2, "unreadable": 7}
    found = run_json("verify", code=1)
    assert found["damage"] == [{"object": key, "problems": ["it is missing"], "loss": loss}]
    assert found["loss"] == loss and len(unreadable(archive)) == 7
    assert not any(row in crawls.clean for row in unreadable(archive))
    assert get("http://a.test/1", "--at", "2026-01-02T12") == text("http://a.test/1")
    said = run("verify", "--quick", code=1).stdout
    assert key in said and "7 captures cannot be read" in said


@pytest.mark.parametrize(
    ("place", "loss"),
    [
        (lambda rows: rows[0].offset + 200, Loss(1, 1, 1)),
        (lambda rows: rows[2].offset + 200, Loss(1, 1, 0)),
        (lambda rows: rows[2].span_offset + 100, Loss()),  # a request
        (lambda rows: 100, Loss()),  # the warcinfo
        (lambda rows: rows[2].offset + 5, Loss()),  # a gzip time, which only the SHA-256 covers
    ],
)
def test_a_flipped_bit_costs_only_its_own_record(archive, place, loss):
    first = three_crawls(archive).first
    flip(first[0].object, place(first))
    verdict = check(archive)
    assert [*problems(verdict)] == [first[0].object] and verdict.loss == loss
    assert len(unreadable(archive)) == loss.unreadable


@pytest.mark.parametrize("into", [0, 100])
@pytest.mark.parametrize("quick", [False, True])
def test_a_cut_object(archive, into, quick):
    first = three_crawls(archive).first
    with Path("archive", first[0].object).open("r+b") as file:
        file.truncate(first[3].span_offset + into)
    assert check(archive, quick=quick).loss == Loss(2, 1, 0)


@pytest.mark.parametrize("kept", ["WARC-Block-Digest", "WARC-Payload-Digest"])
def test_a_record_that_was_altered_and_compressed_again_fails_its_digest(archive, kept):
    (row,) = add_segment(archive, [Page("http://a.test/", b"a" * 5000)])
    path = Path("archive", row.object)
    data = path.read_bytes()
    plain = gzip.decompress(data[row.offset :]).replace(b"a" * 5000, b"b" * 5000)
    plain = re.sub(rb"Archiver-Collection.*\n|Content-Type: application.*\n", b"", plain)
    if kept == "WARC-Payload-Digest":
        plain = re.sub(rb"WARC-Block-Digest.*\n", b"", plain)
    # A file name in the gzip header pads the member to its old length.
    packed = gzip.compress(plain, 9)
    name = b"x" * (row.length - len(packed) - 1) + b"\0"
    path.write_bytes(data[: row.offset] + packed[:3] + b"\x08" + packed[4:10] + name + packed[10:])
    verdict = check(archive)
    assert "fails its digest" in problems(verdict)[row.object] and verdict.loss == Loss(1)


def test_damage_to_a_dense_frame_costs_the_records_in_it(archive):
    three_crawls(archive)
    rearrange(archive, Settings(dense=True, dense_frame=8000), flush=True)
    assert check(archive).whole
    row = next(row for row in all_rows(archive) if row.url.endswith("/2"))
    flip(row.object, row.offset + row.length // 2)
    assert 0 < check(archive).loss.unreadable == len(unreadable(archive)) < 12


def test_rows_that_the_catalog_lost_or_repeats_are_noticed(archive):
    crawls = three_crawls(archive)
    drop_last_commit()
    verdict = check(archive)
    assert [*problems(verdict)] == [crawls.clean[0].object] and verdict.missing_rows == 3
    archive.store.delete([sidecar_key(crawls.clean[0].object)])
    assert check(archive).missing_rows == 3
    archive.catalog.append([crawls.first[0], replace(crawls.clean[0], offset=7)])
    found = problems(check(archive))
    assert "more than once" in found[crawls.first[0].object]
    assert "not in place" in found[crawls.clean[0].object]
    shutil.rmtree("archive/catalog")
    assert "archiver reindex" in run("verify", code=1).stdout


def test_missing_and_damaged_sidecars(archive):
    crawls = three_crawls(archive)
    archive.store.delete([sidecar_key(crawls.first[0].object)])
    flip(sidecar_key(crawls.second[0].object), 300)
    verdict = check(archive)
    assert [*problems(verdict).values()] == ["its sidecar is missing", "its sidecar is damaged"]
    assert verdict.loss == Loss()


def test_our_own_revisit_must_have_the_original_that_it_names(archive):
    (first,) = add_segment(archive, [Page("http://a.test/", text(1))])
    absent = replace(first, record_id="<urn:uuid:gone>")
    (orphan,) = add_segment(archive, [Page("http://a.test/", time=DAYS[1], original=absent)])
    other = replace(first, digest="sha256:" + "0" * 64)
    (wrong,) = add_segment(archive, [Page("http://a.test/", time=DAYS[2], original=other)])
    verdict = check(archive, repair=True)
    found = problems(verdict)
    assert "does not have" in found[orphan.object] and "disagree" in found[wrong.object]
    assert verdict.loss == Loss(0, 2, 1)
    assert "<urn:uuid:gone>" in damaged_records(archive.store)


def test_repair_retires_lost_originals_and_makes_their_urls_due(archive):
    crawls = three_crawls(archive)
    rows = [replace(row, kind="page") for row in crawls.first + crawls.second]
    archive.catalog.delta().update(new_values={"kind": "page"})
    with open_state(Settings(), archive.id) as state:
        history = History(state)
        history.remember(rows)
        flip(rows[2].object, rows[2].offset + 200)
        assert run_json("verify", code=1)["repaired"] is None and not damaged_records(archive.store)
        assert run_json("verify", "--repair", code=1)["repaired"] == 1
        originals = history.originals([(row.domain, row.digest) for row in rows[:5]])
        pasts = history.pasts("default", [row.url for row in rows[:5]])
    assert damaged_records(archive.store) == {rows[2].record_id}
    assert [o is None for o in originals] == [p.version == 0 for p in pasts] == [0, 0, 1, 0, 0]


@pytest.mark.parametrize("step", ["write_sidecar", "Catalog.append"])
def test_a_commit_under_way_is_no_damage(archive, monkeypatch, step):
    three_crawls(archive)
    seen = []
    monkeypatch.setattr(f"archiver.archive.core.{step}", lambda *_: seen.append(check(archive)))
    add_segment(archive, [Page("http://a.test/new")])
    assert [(verdict.whole, verdict.uncommitted_objects) for verdict in seen] == [(True, 1)]


@pytest.mark.parametrize("moment", ["list_store", "load_catalog"])
def test_a_commit_in_the_middle_of_verify_is_no_damage(archive, monkeypatch, moment):
    from archiver.catalog.scratch.inventory import Inventory

    first, real = three_crawls(archive).first[0], getattr(Inventory, moment)

    def then_commit(*arguments):
        real(*arguments)
        add_segment(archive, [Page(first.url, original=first)])

    monkeypatch.setattr(Inventory, moment, then_commit)
    assert check(archive).whole


def test_a_rearrange_in_the_middle_of_verify_is_no_damage(archive):
    three_crawls(archive)

    def meddle(done, total):
        if done == 1 and [*archive.store.list("raw/")]:
            assert rearrange(archive, Settings(grace=0), flush=True).deleted == 3

    verdict = check(archive, progress=meddle)
    assert verdict.whole and verdict.captures == 12
    assert verdict.bytes_read == sum(info.size for info in archive.store.list("packs/"))


def test_sources_in_their_grace_period_are_spare(archive):
    three_crawls(archive)
    rearrange(archive, Settings())
    verdict = check(archive)
    assert verdict.whole and verdict.spare_objects == 3


def test_the_catalog_is_queried_once_however_many_revisits_there_are(archive, monkeypatch):
    (first,) = add_segment(archive, [Page("http://a.test/", text(1))])
    add_segment(archive, [Page(f"http://a.test/{n}", original=first) for n in range(300)])
    queries, real = [], type(archive.catalog).batches
    monkeypatch.setattr(
        type(archive.catalog), "batches", lambda *given: queries.append(1) or real(*given)
    )
    assert check(archive).revisits == 300 and len(queries) == 1
