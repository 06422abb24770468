"""Verify, reindex, report and import on S3, where objects can be cold."""

import shlex

import pytest

from archiver.archive.core import Archive
from archiver.catalog.captures import Query
from archiver.catalog.sidecar import sidecar_key
from archiver.config.load import load
from archiver.config.settings import Settings
from archiver.errors import StoreError
from archiver.store.prices import load_prices
from archiver.transfer.importing.job import import_files
from archiver.upkeep.reindex.job import reindex
from archiver.upkeep.report import build_report
from archiver.upkeep.verify.job import verify
from archiver.upkeep.verify.verdict import Loss
from tests.support.audits import all_rows, three_crawls
from tests.support.cli import run
from tests.support.foreign import members, response, text, write


@pytest.fixture
def cold(s3):
    """An archive whose first crawl is in Deep Archive."""
    archive = Archive.open(s3.location, create=True)
    key = three_crawls(archive).first[0].object
    s3.freeze(f"web/{key}")
    return archive, Settings(archive=s3.location), key


def test_verify_leaves_cold_objects_unread_and_says_how_to_restore_them(s3, cold):
    archive, settings, key = cold
    said = run("verify").stdout
    assert "1 cold object with 5 captures left unread" in said and key in said
    assert s3.restores() == []
    command = next(line for line in said.splitlines() if "archiver export" in line)
    run(*shlex.split(command)[1:], code=4)
    assert verify(archive, settings).cold_objects == 1
    s3.finish_restores()
    verdict = verify(archive, settings)
    assert (verdict.whole, verdict.cold_objects, verdict.objects_read) == (True, 0, 3)
    archive.store.delete([key])
    assert verify(archive, settings).loss == Loss(5, 4, 2)


def test_reindex_needs_no_restore_and_keeps_what_it_cannot_read(s3, cold):
    archive, _, key = cold
    before, store = all_rows(archive), archive.store
    store.delete([info.key for info in store.list("catalog/")])
    assert reindex(archive, load({})).unread == [] and all_rows(archive) == before
    store.delete([sidecar_key(key), "catalog/_delta_log/00000000000000000000.json"])
    result = reindex(archive, load({}))
    (unread,) = result.unread
    assert result.set_aside and (unread.object, unread.rows_kept) == (key, 5)
    assert unread.command.startswith("archiver export http://a.test/")
    assert all_rows(archive) == before and s3.restores() == []


def test_a_catalog_that_deltalake_cannot_reach_is_not_set_aside(cold, monkeypatch):
    archive = cold[0]
    uri, options = archive.store.table("catalog")
    monkeypatch.setattr(archive.store, "table", lambda _: (uri.replace("//", "//no-"), options))
    with pytest.raises(StoreError):
        reindex(archive, load({}))
    assert not [*archive.store.list("broken/")]


def test_report_prices_each_storage_class(cold):
    archive, settings, key = cold
    size = archive.store.stat(key).size
    classes = build_report(archive, settings, Query()).storage_classes
    frozen = classes["DEEP_ARCHIVE"]
    assert (frozen.objects, frozen.bytes) == (1, size) and classes["STANDARD"].bytes
    assert frozen.usd_per_month == load_prices(settings).monthly("DEEP_ARCHIVE", size, 1)
    assert [*build_report(archive, settings, Query(domain="b.test")).storage_classes] == [
        "STANDARD"
    ]


def test_importing_again_reads_no_cold_object(s3):
    archive, settings = Archive.open(s3.location, create=True), Settings(archive=s3.location)
    source = [write("a.warc.gz", members([response("http://a.test/", text(1))]))]
    assert import_files(archive, settings, source, None, print).captures == 1
    s3.freeze("web/raw/")
    assert import_files(archive, settings, source, None, print).already_held == 1


@pytest.mark.parametrize("storage_class", ["DEEP_ARCHIVE", "GLACIER_IR"])
def test_the_sample_of_a_report_reads_only_what_is_hot(s3, storage_class):
    archive = Archive.open(s3.location, create=True)
    key = three_crawls(archive).first[0].object
    s3.freeze(f"web/{key}", storage_class)
    saving = build_report(archive, Settings(), Query(), sample=True).dense_saving
    assert saving.bytes_gzip == sum(r.span_length for r in all_rows(archive) if r.object != key)
    assert s3.requests("^GET web/raw/") and not s3.requests(f"^GET web/{key}")
    assert s3.restores() == []
