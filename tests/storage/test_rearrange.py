"""Where `rearrange` puts records, and that it changes nothing else about them."""

import json
import os
import random
from datetime import UTC, timedelta
from functools import cache
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.capture import Capture
from archiver.catalog.captures import Catalog
from archiver.catalog.crawl_log import LogEntry
from archiver.catalog.days import rows_of_day
from archiver.catalog.sidecar import read_sidecar, sidecar_key
from archiver.catalog.sidecar_columns import json_lines
from archiver.catalog.swap import replace_days
from archiver.errors import ArchiverError
from archiver.upkeep.rearrange import upkeep
from archiver.upkeep.rearrange.job import rearrange
from archiver.upkeep.rearrange.layout import MIXED, DomainSize, lay_out
from archiver.warc.reader import zstd
from tests.support import foreign
from tests.support.archives import Page, add_segment
from tests.support.cli import get, run
from tests.support.in_process import call, call_json
from tests.support.mixed import (
    FLAGS,
    START,
    add_day,
    assert_tidy,
    contents,
    fill,
    keys,
    small_sizes,
)


def places(archive):
    """For each domain, the folders that hold it."""
    found = {}
    for row in archive.catalog.rows():
        top, *_, folder, _ = row.object.split("/")
        found.setdefault(row.domain, set()).add(folder if top == "packs" else top)
    return found


def stored_spans(archive):
    rows, read = archive.catalog.rows(), cache(archive.store.read)
    return {r.record_id: read(r.object)[r.span_offset :][: r.span_length] for r in rows}


def test_large_domains_get_packs_and_the_rest_wait(anywhere):
    fill(anywhere)
    before, spans = contents(anywhere), stored_spans(anywhere)
    version = anywhere.catalog.delta().version()
    assert call_json("rearrange", *FLAGS)["records"] == len(before)
    assert anywhere.catalog.delta().version() == version + 1
    small = {f"small{n}.test": {"staging"} for n in range(6)}
    assert places(anywhere) == {"big.test": {"big.test"}, "mid.test": {"mid.test"}} | small
    assert contents(anywhere) == before
    assert stored_spans(anywhere) == spans
    assert len(keys(anywhere, "raw/")) == 4, "sources stay for the grace period"

    rearrange(anywhere, small_sizes(grace=0), flush=True)
    assert places(anywhere)["small3.test"] == {MIXED}
    assert contents(anywhere) == before
    assert_tidy(anywhere)
    call("verify")


def test_packs_are_sorted_cut_near_their_size_and_described(archive):
    fill(archive, 6)
    segments = keys(archive, "raw/")
    rearrange(archive, small_sizes(), flush=True)
    sidecars = [read_sidecar(archive.store, key) for key in keys(archive, "packs/")]
    for folder, goal in (("big.test", 60_000), (MIXED, 25_000)):
        packs = [sidecar for sidecar in sidecars if f"/{folder}/" in sidecar.object]
        order = [(row.domain, row.surt, row.time) for pack in packs for row in pack.rows]
        assert order == sorted(order)
        assert len(packs) > 2
        assert all(0.6 * goal < pack.size < 1.5 * goal for pack in packs)
    for pack in sidecars:
        assert [*archive.catalog.rows(f"object = '{pack.object}' ORDER BY \"offset\"")] == pack.rows
        assert {key for key in segments for r in pack.rows if r.segment in key} == {*pack.replaces}
    assert len({row.object for row in archive.catalog.rows("domain = 'small2.test'")}) == 1
    run("check", *Path("archive/packs").rglob("*.gz"), program="warcio")


def test_a_domain_leaves_staging_when_it_has_grown(archive):
    others = {f"small{n:02}.test": 2 for n in range(20)}
    add_day(archive, 0, {"grows.test": 3} | others)
    rearrange(archive, small_sizes(pack_size=1 << 20, grace=0))
    (staging,) = keys(archive, "staging/")
    add_day(archive, 1, {"grows.test": 9})
    before = contents(archive)
    assert rearrange(archive, small_sizes(grace=0)).records == 12
    assert places(archive)["grows.test"] == {"grows.test"}
    assert keys(archive, "staging/") == [staging]
    call("verify")
    call("reindex")
    assert places(archive)["grows.test"] == {"grows.test"}

    rearrange(archive, small_sizes(grace=0, staging_age=0))
    assert contents(archive) == before
    assert not keys(archive, "staging/")
    assert_tidy(archive)


def test_small_rounds_still_keep_a_small_domain_in_one_pack(archive):
    fill(archive, 4)
    before, rounds = contents(archive), []
    rearrange(
        archive, small_sizes(rearrange_batch=20_000, grace=0), flush=True, progress=rounds.append
    )
    assert len(rounds) > 5
    assert contents(archive) == before
    assert not keys(archive, "raw/", "staging/")
    assert len({row.object for row in archive.catalog.rows("domain = 'small5.test'")}) == 1
    assert_tidy(archive)


def test_a_segment_of_very_many_rows_moves_in_passes(archive, monkeypatch):
    monkeypatch.setattr("archiver.upkeep.rearrange.round._ROWS", 7)
    fill(archive, 2)
    before = contents(archive)
    rearrange(archive, small_sizes(grace=0), flush=True)
    assert contents(archive) == before
    assert not keys(archive, "raw/")


@pytest.mark.parametrize("seed", range(20))
def test_any_layout_routes_each_domain_to_a_place_that_fits(seed):
    chance, flush = random.Random(seed), seed % 2
    sizes = [[chance.choice([0, 1, 900, 20_000, 90_000]) for _ in "ns"] for _ in range(40)]
    domains = [DomainSize(f"{n:02}", a, a, b, b) for n, (a, b) in enumerate(sizes) if a + b]
    layout = lay_out(domains, small_sizes(rearrange_batch=chance.choice([1e5, 1e9])), flush=flush)
    for waiting in domains:
        leaves = waiting.domain in layout.promoted or waiting.domain <= (layout.flushed_to or "")
        large = waiting.new + waiting.staged >= 30_000
        if waiting.staged and not leaves:
            spans = sum(first <= waiting.domain <= last for first, last in layout.later)
            assert spans == 1 or not (large or flush)
        if leaves or (large and not waiting.staged):
            right = waiting.domain if large else MIXED
        elif waiting.new:
            right = None
        else:
            continue
        assert layout.outputs[layout.route(waiting.domain, "", 0)].folder == right


def test_committing_a_rearranged_segment_again_adds_nothing(archive):
    rows = add_day(archive, 0)
    sidecar, copy = read_sidecar(archive.store, rows[0].object), Path("segment")
    copy.write_bytes(archive.store.read(sidecar.object))
    rearrange(archive, small_sizes(grace=0))
    archive.commit_segment(rows[0].segment, sidecar.object, copy, sidecar.sha256, rows)
    assert len(contents(archive)) == len(rows)
    assert_tidy(archive)


def test_a_segment_whose_rows_are_still_to_come_is_left_alone(archive, monkeypatch):
    add_day(archive, 0)
    with monkeypatch.context() as patch:
        patch.setattr(archive.catalog, "append", lambda *_: None)
        key = add_day(archive, 1)[0].object
    rearrange(archive, small_sizes(grace=0), flush=True)
    assert keys(archive, "raw/", "index/raw/") == [key, sidecar_key(key)]


@pytest.mark.parametrize("dense", [False, True])
def test_imported_records_of_every_type_come_along(archive, dense):
    records = [
        foreign.record("warcinfo", None, b"software: other\r\n"),
        foreign.response("http://a.test/", b"one"),
        foreign.response("http://a.test/no-id", b"two", Record_ID=None),
        foreign.record("metadata", "metadata://tool/log", b"a log"),
        foreign.record("resource", "dns:a.test", b"10.0.0.1"),
    ]
    Path("other.warc").write_bytes(b"".join(records))
    call("import", "other.warc")
    before = contents(archive)
    rearrange(archive, small_sizes(own_pack_size=1, grace=0, dense=dense))
    assert contents(archive) == before
    assert sorted(r for _, span in before.values() for r in span) == sorted(records)
    assert_tidy(archive)
    call("verify")


@pytest.mark.parametrize("harm", ["flip", "cut", "delete", "delete sidecar"])
def test_a_damaged_source_stays_and_the_rest_moves(archive, harm):
    add_day(archive, 0)
    key = add_day(archive, 1)[0].object
    path, data = Path("archive", key), archive.store.read(key)
    if harm.startswith("delete"):
        archive.store.delete([key if harm == "delete" else sidecar_key(key)])
    else:
        path.write_bytes(data[:-9] if harm == "cut" else data[:900] + b"!!" + data[902:])
    (problem,) = rearrange(archive, small_sizes(grace=0), flush=True).problems
    assert problem.startswith(f"Left {key}")
    objects = [row.object for row in archive.catalog.rows('true ORDER BY "time"')]
    assert all(name.startswith("packs/") for name in objects[:24])
    assert objects[24:] == [key] * 24


@pytest.mark.parametrize("harm", ["lose the pack", "cut the pack", "lose a row"])
def test_a_source_is_kept_unless_each_record_is_elsewhere(archive, harm):
    rows = add_day(archive, 0)
    before = contents(archive)
    rearrange(archive, small_sizes(), flush=True)
    pack = Path("archive", keys(archive, "packs/")[0])
    if harm == "lose a row":
        others = f"record_id <> '{rows[3].record_id}'"
        replace_days(archive.catalog, [rows[3].day], lambda t, day: rows_of_day(t, day, others))
    elif harm == "cut the pack":
        pack.write_bytes(pack.read_bytes()[:-1])
    else:
        pack.unlink()
    (problem,) = rearrange(archive, small_sizes(grace=0)).problems
    assert problem.startswith(f"Kept {rows[0].object}")
    assert archive.store.stat(rows[0].object)
    if harm != "cut the pack":
        call("reindex", code=None)
        assert contents(archive) == before


def test_both_tables_are_compacted_and_vacuumed(archive):
    def files(table):
        return [*Path("archive", table).glob("day=*/*.parquet")]

    for n in range(3):
        add_segment(archive, [Page(f"http://a.test/{n}")])
        entry = LogEntry(
            f"http://b.test/{n}", "b.test", START, "skipped", "x", None, None, "c", "c", "s"
        )
        archive.log.append([entry])
    old = archive.catalog.pinned()
    for path in files("catalog"):  # the grace starts with the replacement, however old the file
        os.utime(path, (0, 0))
    rearrange(archive, small_sizes())
    assert len([*old.rows()]) == 3
    rearrange(archive, small_sizes(grace=0))
    assert len(files("catalog")) == len(files("log")) == 1
    assert len([*archive.log.rows()]) == len(contents(archive)) == 3


def test_upkeep_does_what_is_due(archive):
    assert upkeep(archive, small_sizes()) is None
    add_day(archive, 0)
    assert upkeep(archive, small_sizes(rearrange_every=0)) is None
    assert upkeep(archive, small_sizes()).startswith("Rearranged 24 records")
    add_day(archive, 1)
    assert upkeep(archive, small_sizes()) is None
    assert upkeep(archive, small_sizes(grace=0)) == "Deleted 1 replaced object."
    assert upkeep(archive, small_sizes(rearrange_every=1e-6)).startswith("Rearranged")
    assert upkeep(archive, small_sizes(rearrange_every=1e-6)) is None
    upkeep(archive, small_sizes(rearrange_every=1e-6, staging_age=0, grace=0))
    assert not keys(archive, "raw/", "staging/")


def test_upkeep_fails_on_damage_once_a_period(archive):
    key = add_day(archive, 0)[0].object
    Path("archive", key).write_bytes(b"harm")
    with pytest.raises(ArchiverError, match=f"Left {key}"):
        upkeep(archive, small_sizes())
    assert upkeep(archive, small_sizes()) is None
    assert f"Left {key}" in call("rearrange", code=1).stderr


def test_dense_packs_are_smaller_and_read_like_any_other(archive):
    pages = [foreign.text(n, 6000) for n in range(8)]
    for day in range(6):
        time, stamp = START + timedelta(days=day), b"day %d" % day
        add_segment(
            archive, [Page(f"http://a.test/{n}", stamp + p, time) for n, p in enumerate(pages)]
        )
    large = random.Random(1).randbytes(3 << 20)
    add_segment(archive, [Page("http://b.test/large", large, mime="video/mp4")])
    before = contents(archive)
    gzipped = sum(row.span_length for row in archive.catalog.rows("domain = 'a.test'"))
    sizes = ("-s", "own_pack_size=1", "-s", "dense_frame=20kB")
    run("rearrange", "--all", "--dense", *sizes, "-s", "grace=0")
    assert contents(archive) == before
    pack, _ = keys(archive, "packs/")
    assert pack.endswith(".warc.zst") and archive.store.stat(pack).size < gzipped / 3
    assert 1 < len({row.offset for row in archive.catalog.rows("domain = 'a.test'")}) < 20
    Path("plain.warc").write_bytes(zstd.decompress(archive.store.read(pack)))
    assert run("check", "-v", "plain.warc", program="warcio").stdout.count("digest pass") == 97

    assert get("http://a.test/3", "--at", "2026-01-12") == b"day 2" + pages[3]
    assert get("http://b.test/large") == large
    call("verify")
    rows = [*archive.catalog.rows("true ORDER BY record_id")]
    replace_days(archive.catalog, {row.day for row in rows}, lambda *_: [])
    call("reindex")
    assert [*archive.catalog.rows("true ORDER BY record_id")] == rows


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    st.lists(
        st.tuples(st.text(), st.none() | st.text(), st.datetimes(timezones=st.just(UTC))),
        min_size=1,
    )
)
def test_sidecar_lines_from_columns_hold_the_same_rows(values):
    catalog = Catalog(None)
    rows = [
        Capture(a, a, a, time, a, a, a, a, title=b, status=len(a) or None) for a, b, time in values
    ]
    lines = json_lines(pa.table(catalog.batch(rows))).splitlines()
    assert [Capture.from_json(json.loads(line)) for line in lines] == rows
