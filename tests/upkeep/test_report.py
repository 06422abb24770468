"""`archiver report` against sums worked out from the rows and the files."""

import random
from datetime import timedelta
from pathlib import Path

import pytest

from archiver.archive.blocks import add_block
from archiver.catalog.captures import Query
from archiver.config.settings import Settings
from archiver.transfer.importing.job import import_files
from archiver.upkeep.rearrange.job import rearrange
from archiver.upkeep.report import build_report
from tests.support.archives import Page, add_segment
from tests.support.audits import DAYS
from tests.support.cli import run, run_json
from tests.support.foreign import http, record, response, sha1, text, write
from tests.support.in_process import call, call_json


@pytest.fixture
def rows(archive):
    logo = Page("http://a.test/logo", text(1, 4000), DAYS[0], "image/png")
    film = Page("http://a.test/film", text(2, 90_000), DAYS[0], "video/mp4")
    first = add_segment(archive, [logo, film, Page("http://b.test/", text(3), DAYS[0])], "one")
    repeats = [Page(f"{logo.url}?{n}", logo.body, mime=logo.mime, original=first[0]) for n in "abc"]
    repeats.append(Page(film.url, status=304, original=first[1]))
    return first + add_segment(archive, repeats, "two")


def test_totals_savings_and_lists(rows):
    found = run_json("report")
    stored = [row.span_length for row in rows]
    assert (found["captures"], found["revisits"]) == (7, 4)
    assert (found["bytes_fetched"], found["bytes_stored"]) == (199_000, sum(stored))
    assert found["saved_by_dedup"] == 102_000 - sum(stored[3:])
    assert found["saved_by_compression"] == 97_000 - sum(stored[:3])
    assert found["media_types"]["image/png"]["bytes_fetched"] == 16_000
    assert [(r["url"], r["captures"]) for r in found["most_repeated"]] == [
        ("http://a.test/logo", 4),
        ("http://a.test/film", 2),
    ]
    assert [r["mime"] for r in found["saved_most"]] == ["video/mp4", "image/png"]
    assert [(d["record_id"], d["dependants"]) for d in found["most_dependants"]] == [
        (rows[0].record_id, 3),
        (rows[1].record_id, 1),
    ]
    folders = (Path("archive", name) for name in ("raw", "index", "catalog"))
    size = sum(p.stat().st_size for folder in folders for p in folder.rglob("*") if p.is_file())
    assert found["storage_classes"]["STANDARD"]["bytes"] == size
    assert found["usd_per_month"] == pytest.approx(size / 2**30 * 0.023)
    assert "199 kB" in run("report").stdout


@pytest.mark.parametrize("table", ["log", "text", "links", "opt_outs"])
def test_every_table_is_in_the_price(archive, rows, table):
    def priced():
        return build_report(archive, Settings(), Query(), 0).storage_classes["STANDARD"].bytes

    before = priced()
    getattr(archive, table).create()
    assert priced() - before == sum(info.size for info in archive.store.list(f"{table}/")) > 0


def test_a_domain_or_collection_has_only_its_own_share(archive, rows):
    site = run_json("report", "--domain", "b.test")
    assert site["storage_classes"]["STANDARD"]["bytes"] == rows[2].span_length
    assert (site["captures"], site["most_repeated"]) == (1, [])
    later = build_report(archive, Settings(), Query(collection="two"))
    assert later.total.captures == 4 and later.most_dependants[0].url == rows[0].url


def test_dense_frames_are_shared_out_and_not_counted_again(archive, rows):
    rearrange(archive, Settings(dense=True), flush=True)
    (pack,) = archive.store.list("packs/")
    whole, a, b = (
        build_report(archive, Settings(), Query(domain=domain)).total.bytes_stored
        for domain in (None, "a.test", "b.test")
    )
    assert pack.size - 500 < whole < pack.size and b < a / 10
    assert a + b == pytest.approx(whole, abs=5)


def test_a_revisit_imported_before_its_original_counts_at_its_size(archive):
    revisit = record("revisit", "http://a.test/", http(b""), Payload_Digest=sha1(text(1)))
    for data in (revisit, response("http://a.test/", text(1))):
        import_files(archive, Settings(), [write("a.warc", data)], None, print)
    report = build_report(archive, Settings(), Query())
    assert report.total.bytes_fetched == 6000 and report.most_dependants[0].dependants == 1


def test_hidden_urls_are_counted_and_not_named(archive, rows):
    add_block(archive.store, "a.test/logo", hide=True)
    found = build_report(archive, Settings(), Query()).to_json()
    assert found["captures"] == 7 and "logo" not in str(found) and "film" in str(found)


def test_an_empty_archive_and_a_bad_option(archive):
    assert "No capture" in run("report").stdout
    assert not Path("archive/catalog").exists()
    assert "--top" in run("report", "--top", "-1", code=2).stderr


@pytest.mark.parametrize(("days", "apart"), [(1, 1), (8, 1), (4, 31)])
def test_the_sample_tells_what_dense_packs_save(archive, days, apart):
    for day in range(days):
        time = DAYS[0] + timedelta(days=day * apart)
        pages = [Page(f"http://a.test/{n}", text(n) + b"%d" % day, time) for n in range(30)]
        noise = random.Random(day).randbytes(20_000)
        add_segment(archive, [*pages, Page(f"http://b.test/{day}", noise, time, "image/png")])
    report = build_report(archive, Settings(), Query(), sample=True)
    saving = report.dense_saving
    assert saving.bytes_gzip == report.total.bytes_stored and saving.captures_sampled > 20
    assert "Dense packs would save about" in call("report").stdout
    assert call_json("report", "--no-sample")["dense_saving"] is None

    rearrange(archive, Settings(dense=True), flush=True)
    after = build_report(archive, Settings(), Query(), sample=True)
    assert after.dense_saving is None
    if apart > 1:  # versions that lie in different periods do not meet
        # The sample varies by chance. It gives about 2, and would give about 1 if they met.
        assert saving.bytes_dense > 1.7 * after.total.bytes_stored
    else:
        assert abs(saving.bytes_dense - after.total.bytes_stored) < 0.1 * saving.bytes_gzip
