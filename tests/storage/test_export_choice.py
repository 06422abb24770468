"""Which record stands for a revisit, and what is withheld or priced, in exports and in readers."""

import json
from pathlib import Path

import pytest

from archiver.archive.blocks import Blocks, add_block
from archiver.archive.payloads import open_payload
from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Query
from archiver.config.settings import Settings
from archiver.errors import BudgetError, ColdError, MissingError
from archiver.search.extract import extract
from archiver.store import survey
from archiver.transfer.export.job import export
from archiver.transfer.export.plan import make_plan
from archiver.transfer.importing.job import import_files
from archiver.upkeep.rederive import rederive
from archiver.upkeep.verify.job import verify
from archiver.warc.reader import read_records
from tests.support.archives import Page, add_segment
from tests.support.audits import flip
from tests.support.foreign import http, record, response, sha1, write
from tests.support.in_process import call

OUT, TEXT = Path("out.warc.gz"), Path("out.jsonl")
BODY = b"<p>" + b"words " * 99


def take(archive, *records):
    import_files(archive, Settings(), [write("in.warc", b"".join(records))], None, print)
    return [*archive.catalog.rows('true ORDER BY "object", "offset"')]


def urls():
    return {record.url for record in read_records([OUT.read_bytes()], OUT.name) if record.url}


def test_a_304_with_the_digest_of_nothing_is_not_an_empty_page(archive):
    fields = {"Payload_Digest": sha1(b""), "Refers_To_Date": "2015-06-01T12:00:00Z", "Date": "2016"}
    rows = take(
        archive,
        response("http://b.test/empty", b""),
        response("http://a.test/", BODY),
        record("revisit", "http://a.test/", b"HTTP/1.1 304 Not Modified\r\n\r\n", **fields),
    )
    assert b"".join(open_payload(archive, rows[2]).raw()) == BODY
    assert rederive(archive.store, rows[2].object).rows[2].digest is rows[2].digest is None
    assert verify(archive, Settings()).whole


def test_a_reused_id_misleads_nobody(archive):
    link = {"Refers_To": "1", "Payload_Digest": sha1(BODY)}
    other, revisit = take(
        archive,
        response("http://a.test/", b"other", Record_ID="1"),
        record("revisit", "http://c.test/", http(b""), **link),
    )
    assert verify(archive, Settings()).unresolved_revisits == 1
    take(archive, response("http://b.test/", BODY, Record_ID="1"))
    assert b"".join(open_payload(archive, revisit).raw()) == BODY
    (found,) = ArchiveReader(archive).originals([revisit], known=[other])
    assert found.original.url == "http://b.test/"
    export(archive, Settings(), Query(revisit.url), OUT)
    assert urls() == {"http://b.test/", revisit.url}


def test_damaged_records_are_lost_and_never_originals(archive):
    (first,) = add_segment(archive, [Page("http://a.test/", BODY)])
    add_segment(archive, [Page("http://b.test/", BODY, original=first)])
    add_segment(archive, [Page("http://c.test/", BODY)])
    flip(first.object, first.offset + first.length // 2)
    verify(archive, Settings(), repair=True)
    with pytest.raises(MissingError, match="found damaged"):
        export(archive, Settings(), Query(), OUT)
    assert export(archive, Settings(), Query(), OUT, partial=True).lost == 1
    export(archive, Settings(), Query("http://b.test/"), OUT)
    assert urls() == {"http://b.test/", "http://c.test/"}


def test_text_exports_withhold_revisits_of_hidden_originals(archive):
    (secret,) = add_segment(archive, [Page("http://a.test/secret", BODY)])
    pages = [Page("http://a.test/copy", BODY, original=secret), Page("http://a.test/open", b"hi")]
    add_segment(archive, pages)
    add_block(archive.store, "a.test/secret", hide=True)
    assert export(archive, Settings(), Query(), TEXT).hidden == 2
    assert json.loads(TEXT.read_text())["url"] == "http://a.test/open"
    assert Blocks.load(archive.store).hides("http://a.test/x/../secret")


def test_text_exports_price_the_pages_that_they_must_read(cloud):
    (first,) = add_segment(cloud, [Page("http://a.test/", BODY)])
    (copy,) = add_segment(cloud, [Page("http://b.test/", BODY, original=first)])
    with pytest.raises(BudgetError):
        export(cloud, Settings(max_cost=1e-9), Query(copy.url), TEXT)
    plan = export(cloud, Settings(), Query(copy.url), TEXT)
    assert (plan.captures, plan.bytes_wanted) == (1, first.length)
    extract(cloud, Settings())
    assert export(cloud, Settings(max_cost=1e-9), Query(copy.url), TEXT).cost_usd == 0


def test_restores_that_listings_omit_are_seen(s3, cloud, monkeypatch):
    monkeypatch.setattr(survey, "_MANY", 0)
    monkeypatch.setattr(survey, "_WORTH_LISTING", 0)
    add_segment(cloud, [Page("http://a.test/", BODY)])
    s3.freeze("web/raw/")
    with pytest.raises(ColdError, match="packs, which freeze after 1 day"):
        export(cloud, Settings(cold_days=1), Query(), OUT)
    s3.finish_restores()
    assert not next(cloud.store.list("raw/")).readable
    assert not make_plan(cloud, Settings(), Query()).restores


@pytest.mark.parametrize("pattern", ["a{99999999999}", "(" * 5000], ids=["huge", "deep"])
def test_a_pattern_too_large_to_compile_is_bad_usage(archive, pattern):
    for words in (["block"], ["crawl", "http://127.0.0.1:9/", "--include"]):
        assert "regular expression" in call(*words, pattern, code=2).stderr
