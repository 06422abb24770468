"""A day of more segments than one round of `rearrange` takes."""

import shutil
from collections import Counter

import pyarrow.parquet as pq
import pytest

from archiver.archive.core import Archive
from archiver.config.load import load
from archiver.upkeep.rearrange.job import rearrange
from archiver.upkeep.reindex.job import reindex
from tests.support.killing_at import killed_at
from tests.support.mixed import FLAGS, add_day, assert_tidy, contents, keys, small_sizes

SEGMENTS = 6
# A medium domain is small in each segment, and large in all of them together.
MEDIUM = {f"{letter}-medium.test": 2 for letter in "abcdefgh"}
SMALL = {f"{letter}-small.test": 1 for letter in "abcdefgh"}
BATCH = 50_000  # a segment, or two medium domains


@pytest.fixture
def before(archive):
    for _ in range(SEGMENTS):
        add_day(archive, 0, MEDIUM | SMALL)
    return contents(archive)


@pytest.mark.parametrize("flush", [False, True])
def test_each_domain_that_leaves_staging_gets_one_pack(archive, before, flush):
    rounds, settings = [], small_sizes(grace=0, rearrange_batch=BATCH)
    assert not rearrange(archive, settings, flush=flush, progress=rounds.append).problems
    assert len(rounds) >= SEGMENTS + 2
    assert contents(archive) == before
    assert_tidy(archive)
    places = {(row.domain, row.object) for row in archive.catalog.rows()}
    packs = Counter(domain for domain, key in places if key.startswith("packs/"))
    assert packs == dict.fromkeys(MEDIUM | SMALL if flush else MEDIUM, 1)


def test_what_stays_in_staging_is_written_once_and_lies_apart(archive, before, monkeypatch):
    monkeypatch.setattr("archiver.catalog.compact.RUN_ROWS", 0)  # no runs are joined at the end
    rearrange(archive, small_sizes(rearrange_batch=BATCH))
    runs = (archive.store.root / "catalog").rglob("run-*")  # the replaced ones are still there
    written = Counter(name for run in runs for name in pq.read_table(run)["domain"].to_pylist())
    assert [written[domain] for domain in SMALL] == [SEGMENTS] * len(SMALL)
    staged = [row for row in archive.catalog.rows() if row.object.startswith("staging/")]
    stored = sum(archive.store.stat(key).size for key in {row.object for row in staged})
    assert stored < 1.2 * sum(row.span_length for row in staged)


def test_killed_while_domains_leave_staging(archive, before):
    command = "rearrange", *FLAGS, "-s", "grace=0", "-s", f"rearrange_batch={BATCH}"
    killed_at(f"archiver.upkeep.rearrange.round:Round.shuffle:{SEGMENTS + 2}", *command)
    assert contents(archive) == before
    committed = {row.object for row in archive.catalog.rows() if row.object.startswith("packs/")}
    shutil.rmtree("archive/catalog")
    reindex(archive := Archive.open("archive"), load({}))
    assert not rearrange(archive, small_sizes(grace=0)).problems
    assert committed < set(keys(archive, "packs/"))
    assert contents(archive) == before
    assert_tidy(archive)
    assert len(keys(archive, "packs/")) == len(MEDIUM)
