"""With `dense`, versions gather in staging as they come, and go to packs once a period."""

import json
import random
import shutil
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from archiver.config.load import load
from archiver.upkeep.rearrange import upkeep
from archiver.upkeep.rearrange.job import rearrange
from archiver.upkeep.reindex.job import reindex
from archiver.warc.reader import zstd
from tests.support.archives import Page, add_segment
from tests.support.foreign import text
from tests.support.in_process import call
from tests.support.killing_at import killed_at
from tests.support.mixed import FLAGS, START, assert_tidy, contents, keys, small_sizes

SITES = {"a.test": 4, "b.test": 2}
ROOMY = {"pack_size": 1 << 20, "own_pack_size": 1 << 20}


def dense(**more):
    return small_sizes(**{"dense": True, "grace": 0} | more)


def crawl(archive, day, sites=SITES, folder=""):
    """Each page has 6 kB of its own, and the day."""
    urls = [f"http://{site}/{folder}{n}" for site, count in sites.items() for n in range(count)]
    time = START + timedelta(days=day)
    return add_segment(archive, [Page(u, text(u, 6000) + b"day %d" % day, time) for u in urls])


def size(archive, *prefixes):
    return sum(info.size for prefix in prefixes for info in archive.store.list(prefix))


def holders(archive, domain):
    return {row.object for row in archive.catalog.rows() if row.domain == domain}


@pytest.fixture
def calendar(monkeypatch):
    def move(days):
        class Moved(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime(2027, 3, 1, 15, tzinfo=tz) + timedelta(days=days)

        monkeypatch.setattr("archiver.times.datetime", Moved)

    return move


def test_daily_runs_store_as_little_as_one_run_at_the_end(anywhere):
    at_once = Archive.open("at-once", create=True)
    for day in range(4):
        crawl(at_once, day)
        crawl(anywhere, day)
        before = contents(anywhere)
        rearrange(anywhere, dense(**ROOMY, archive=anywhere.store.location))
        assert contents(anywhere) == before
    gzipped = size(at_once, "raw/")
    rearrange(at_once, dense(**ROOMY, archive="at-once"), flush=True)
    (key,) = keys(anywhere, "raw/", "staging/", "packs/")
    assert key.startswith("staging/") and key.endswith(".warc.zst")
    assert size(anywhere, "staging/") < 1.03 * size(at_once, "packs/") < gzipped / 3
    assert zstd.decompress(anywhere.store.read(key)).count(b"WARC-Type: response") == 24
    assert_tidy(anywhere)
    call("verify")


def test_tick_freezes_once_a_period_though_the_file_is_always_new(archive, calendar):
    settings, frozen = dense(staging_age=3 * 86400, own_pack_size=15_000, pack_size=1 << 20), []
    for day in range(8):
        calendar(day)
        crawl(archive, day, {"big.test": 8, "small.test": 1})
        upkeep(archive, settings)
        frozen.append(len(keys(archive, "packs/")))
    assert frozen == [0, 0, 0, 2, 2, 2, 2, 4] and not keys(archive, "staging/")
    for key in holders(archive, "big.test"):  # so a restore needs no other domain's object
        assert "/big.test/" in key and len([*archive.catalog.rows(f"object = '{key}'")]) == 32


def test_staging_is_flushed_when_its_time_is_up_with_nothing_new(archive, calendar):
    for day in (0, 20):
        calendar(day)
        crawl(archive, day)
        upkeep(archive, dense(**ROOMY))
    calendar(29)
    assert upkeep(archive, dense(**ROOMY)) is None
    calendar(30)
    upkeep(archive, dense(**ROOMY))
    assert len(keys(archive, "packs/")) == 1 and not keys(archive, "staging/")


def test_a_period_of_zero_freezes_at_each_run(archive):
    crawl(archive, 0)
    rearrange(archive, dense(staging_age=0))
    assert keys(archive, "packs/") and not keys(archive, "staging/")


def test_a_file_is_written_again_only_for_pages_that_came_again(archive):
    crawl(archive, 0, {"a.test": 30})
    rearrange(archive, dense(**ROOMY))
    (first,) = keys(archive, "staging/")
    assert rearrange(archive, dense(**ROOMY)).records == 0
    crawl(archive, 1, {"a.test": 30}, "other/")
    crawl(archive, 1, {"a.test": 1})
    assert rearrange(archive, dense(**ROOMY)).records == 31
    (second,) = set(keys(archive, "staging/")) - {first}
    crawl(archive, 2, {"a.test": 6}, "other/")
    assert rearrange(archive, dense(**ROOMY)).records == 37
    assert first in keys(archive, "staging/") and second not in keys(archive, "staging/")

    before = contents(archive)
    rearrange(archive, dense(**ROOMY), flush=True)
    assert len(keys(archive, "staging/", "packs/")) == 1 and contents(archive) == before


def test_what_is_dense_stays_dense_when_the_setting_is_off(archive):
    crawl(archive, 0)
    rearrange(archive, small_sizes(grace=0))
    crawl(archive, 1)
    rearrange(archive, dense())
    crawl(archive, 2)
    before = contents(archive)
    rearrange(archive, small_sizes(grace=0), flush=True)
    assert {Path(key).suffix for key in keys(archive, "packs/")} == {".zst"}
    assert contents(archive) == before
    assert_tidy(archive)


@pytest.mark.parametrize("flush", [False, True])
def test_a_domain_larger_than_a_round_moves_in_parts_and_each_row_once(archive, flush):
    sites, rounds = {"a.test": 1, "big.test": 30, "z.test": 1}, []
    crawl(archive, 0, sites)
    rearrange(archive, dense())
    for day in (1, 2):
        crawl(archive, day, sites)
    before = contents(archive)
    done = rearrange(archive, dense(rearrange_batch=100_000), flush=flush, progress=rounds.append)
    assert len(rounds) > 4 and done.records <= 64 + 96  # once to be sorted, and once to be merged
    assert contents(archive) == before
    objects = keys(archive, "raw/", "staging/", "packs/")
    assert {(key[0], Path(key).suffix) for key in objects} == {("p" if flush else "s", ".zst")}
    places = {(row.url, row.object) for row in archive.catalog.rows()}
    assert len(places) < 32 + len(objects), "only a cut between two objects parts versions"
    assert_tidy(archive)


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_runs_keeps_every_record(archive, seed):
    chance = random.Random(seed)
    for day in range(5):
        crawl(archive, day, {f"{n}.test": chance.choice([1, 2, 14]) for n in range(4)})
        before = contents(archive)
        settings = dense(dense=chance.random() < 0.7, rearrange_batch=chance.choice([70_000, 1e9]))
        assert not rearrange(archive, settings, flush=chance.random() < 0.2).problems
        assert contents(archive) == before
    rearrange(archive, dense(), flush=True)
    assert contents(archive) == before and not keys(archive, "raw/", "staging/")
    assert_tidy(archive)


def test_frames_grow_for_versions_and_end_between_urls(archive):
    for day in range(3):
        crawl(archive, day, {"few.test": 6})
    for day in range(20):
        crawl(archive, day, {"many.test": 1})
    rearrange(archive, dense(dense_frame=12_000, own_pack_size=1, pack_size=1 << 20))

    def frames(domain):
        rows = archive.catalog.rows(f"domain = '{domain}' ORDER BY surt, time")
        return [len([*same]) for _, same in groupby(rows, lambda row: row.offset)]

    assert frames("few.test") == [6, 6, 6]
    assert frames("many.test") == [14, 6]


@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
def test_a_damaged_file_harms_no_other_and_does_not_end_the_period(archive, calendar, harm):
    settings = dense(own_pack_size=1, pack_size=1 << 20, staging_age=2 * 86400)
    calendar(0)
    crawl(archive, 0)
    rearrange(archive, settings)
    (key,) = holders(archive, "a.test")
    path, data = Path("archive", key), archive.store.read(key)
    if harm == "delete":
        path.unlink()
    else:
        path.write_bytes(data[:-9] if harm == "cut" else data[:900] + b"!!" + data[902:])
    for day in range(1, 5):
        calendar(day)
        crawl(archive, day)
        (problem,) = rearrange(archive, settings).problems
        assert problem.startswith(f"Left {key}")
    assert len(keys(archive, "packs/")) == 2
    path.write_bytes(data)
    assert len(contents(archive)) == 30


def test_a_file_that_was_moved_to_a_colder_class_is_not_read(s3, cloud):
    crawl(cloud, 0)
    rearrange(cloud, dense(**ROOMY))
    (key,) = keys(cloud, "staging/")
    s3.freeze(f"web/{key}", "GLACIER_IR")
    crawl(cloud, 1)
    assert rearrange(cloud, dense(**ROOMY)).records == 6
    assert key in keys(cloud, "staging/") and not s3.requests(f"^GET web/{key}")


def test_the_format_rises_before_a_dense_file_is_staged(archive):
    crawl(archive, 0)
    marker = Path("archive/archive.json")
    marker.write_text(json.dumps(json.loads(marker.read_text()) | {"format": 1}))
    killed_at("archiver.store.folder:FolderStore.put_file", "rearrange", "--dense")
    assert json.loads(marker.read_text())["format"] == 2


@pytest.mark.parametrize(
    "step",
    [
        "archiver.store.folder:FolderStore.put_bytes",
        "archiver.upkeep.rearrange.round:Round.swap",
        "archiver.upkeep.rearrange.round:Round.swap:3",
        "archiver.upkeep.rearrange.retire:_Check.lacking",
    ],
)
def test_a_killed_merge_is_finished_by_the_next_run(archive, step):
    crawl(archive, 0, {"big.test": 20})
    rearrange(archive, dense())
    crawl(archive, 1, {"big.test": 20})
    before = contents(archive)
    killed_at(step, "rearrange", "--dense", *FLAGS, "-s", "grace=0", "-s", "rearrange_batch=120kB")
    assert contents(archive) == before

    shutil.copytree("archive", "rebuilt")
    shutil.rmtree("rebuilt/catalog")
    reindex(rebuilt := Archive.open("rebuilt"), load({"archive": "rebuilt"}))
    for each in (archive, rebuilt):
        assert not rearrange(each, dense(archive=each.store.location)).problems
        assert contents(each) == before
        assert {Path(row.object).suffix for row in each.catalog.rows()} == {".zst"}
        assert_tidy(each)
