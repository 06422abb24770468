"""The layout of the catalog, and how much of it a swap and a lookup touch."""

import random
from dataclasses import replace
from itertools import pairwise

import pyarrow as pa
import pytest

from archiver.catalog import regrouping, runs
from archiver.catalog.compact import compact
from archiver.catalog.days import joined
from archiver.catalog.failures import BrokenTableError
from archiver.catalog.query import Query
from archiver.catalog.runs import data_files, read_file
from archiver.upkeep.rearrange.job import rearrange
from archiver.web.urls import surt_of
from tests.support.mixed import add_day, contents, fill, small_sizes


def many(like, count, chance):
    for number in range(count):
        url = f"http://site{chance.randrange(50)}.test/{chance.getrandbits(64):x}"
        names = {"url": url, "surt": surt_of(url), "domain": url.split("/")[2]}
        yield replace(like, **names, record_id=f"<urn:{number}:{chance.getrandbits(128):x}>")


def paths(archive):
    return {file.path for file in data_files(archive.catalog.pinned())}


def test_a_lookup_reads_one_group_of_one_file_of_a_run(s3, cloud):
    like, chance = add_day(cloud, 0, {"a.test": 1})[0], random.Random(1)
    for _ in range(3):
        cloud.catalog.append(rows := [*many(like, 9000, chance)])
    assert compact(cloud.catalog, lambda: None) == 1
    files = sorted(data_files(cloud.catalog.pinned()), key=lambda file: file.path)
    surts = [surt for f in files for surt in read_file(cloud.catalog, f)["surt"].to_pylist()]
    assert len(files) == 5 and len(surts) == 27_001 and all(a <= b for a, b in pairwise(surts))
    assert compact(cloud.catalog, lambda: None) == 0

    before = len(s3.requests("^GET web/catalog/day"))
    assert [*cloud.catalog.find(Query(url=rows[7].url))] == [rows[7]]
    reads = s3.requests("^GET web/catalog/day")[before:]
    spans = [read["headers"]["Range"].removeprefix("bytes=").split("-") for read in reads]
    size = sum(info.size for info in cloud.store.list("catalog/"))
    assert len({read["line"] for read in reads}) == 1
    assert sum(int(last) - int(first) for first, last in spans) < size / 20


def test_a_swap_leaves_the_files_of_other_rows_alone(archive, monkeypatch):
    monkeypatch.setattr(runs, "RUN_ROWS", 20)
    monkeypatch.setattr("archiver.catalog.compact.RUN_ROWS", 20)
    add_day(archive, 0, {"big.test": 14})
    rearrange(archive, small_sizes())
    earlier = paths(archive)
    add_day(archive, 0, {"other.test": 14, "small.test": 4, "tiny.test": 4})
    before = contents(archive)
    rearrange(archive, small_sizes())
    assert earlier < paths(archive) and len(paths(archive)) == 3
    packed = {file.path for file in data_files(archive.catalog.pinned()) if file.is_final}
    rearrange(archive, small_sizes(), flush=True)
    assert len(packed) == 2 and packed < paths(archive)
    assert contents(archive) == before


def test_a_file_is_asked_the_same_as_the_table(archive):
    fill(archive)
    rearrange(archive, small_sizes())
    add_day(archive, 1)
    catalog, chance = archive.catalog, random.Random(1)
    everything = pa.Table.from_batches(joined(catalog, catalog.batches("SELECT * FROM t")))
    sources = regrouping.sources_of(catalog, regrouping.under("staging/"), 1)
    sets = [regrouping.under(folder) for folder in ("raw/", "staging/", "packs/")]
    sets += [regrouping.in_sources(sources), regrouping.in_objects([]), regrouping.share(1, 3)]
    sets += [
        regrouping.of_domains(["mid.test", "big.test"]),
        regrouping.of_domains_between("c", "n"),
    ]
    sizes = set()
    for _ in range(30):
        one, other, third = chance.sample(sets, 3)
        chosen = chance.choice([one, one & ~other, (one | other) & third, ~(one & other)])
        found = regrouping.arrow_batches(catalog, chosen)
        ids = sorted(name for batch in found for name in batch["record_id"].to_pylist())
        assert sorted(chosen.among(everything)["record_id"].to_pylist()) == ids
        sizes.add(len(ids))
    assert len(sizes) > 5


@pytest.mark.parametrize("harm", ["missing", "cut"])
def test_a_damaged_file_is_named_and_not_joined(archive, harm):
    for _ in range(2):
        add_day(archive, 0)
    before = paths(archive)
    path = archive.store.root / "catalog" / min(before)
    path.unlink() if harm == "missing" else path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(BrokenTableError, match=f"{path.name} .*archiver reindex"):
        compact(archive.catalog, lambda: None)
    assert paths(archive) == before
