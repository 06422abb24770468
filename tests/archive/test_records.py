"""What is written reads back, through our reader and through other tools'."""

import gzip
import random
from datetime import UTC, datetime
from pathlib import Path

import pytest
from fastwarc.warc import ArchiveIterator
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.archive.payloads import open_payload
from archiver.catalog.captures import Query
from archiver.catalog.sidecar import read_sidecar
from archiver.errors import DamageError, MissingError
from archiver.upkeep.rederive import rederive
from archiver.warc.reader import read_records
from archiver.warc.segment import repair
from tests.support.archives import Page, add_segment
from tests.support.cli import get, ls, run

BODY = b"<title>One</title>" + b"text " * 500
LATER = datetime(2026, 2, 1, tzinfo=UTC)


def mixed_segment(archive):
    (first,) = add_segment(archive, [Page("http://a.test/", BODY, title="One")])
    rows = add_segment(
        archive,
        [
            Page("http://a.test/copy", BODY, LATER, original=first, headers={"X-Own": "1"}),
            Page("http://a.test/", b"", LATER, status=304, original=first, headers={"ETag": "x"}),
            Page("http://a.test/empty", b"", LATER),
            Page("http://a.test/z", gzip.compress(BODY), LATER, "text/plain"),
        ],
    )
    return first, rows


def test_rows_are_the_same_in_catalog_sidecar_and_object(archive):
    _, rows = mixed_segment(archive)
    key = rows[0].object
    assert read_sidecar(archive.store, key).rows == rows
    assert [*archive.catalog.rows(f"object = '{key}' ORDER BY \"offset\"")] == rows
    assert rederive(archive.store, key).rows == rows


def test_revisits_give_the_original_bytes_under_their_own_head(archive):
    _, (copy, unchanged, *_) = mixed_segment(archive)
    assert open_payload(archive, copy).head.get("x-own") == "1"
    assert open_payload(archive, unchanged).head.status == 200
    assert get("http://a.test/copy") == get("http://a.test/", "--at", "2026-02") == BODY


def test_a_lost_original_is_replaced_by_any_record_with_its_digest(archive):
    first, (copy, *_) = mixed_segment(archive)
    archive.store.delete([first.object])
    with pytest.raises(MissingError):
        open_payload(archive, copy)
    add_segment(archive, [Page("http://b.test/", BODY)])
    assert b"".join(open_payload(archive, copy).decoded()) == BODY


def test_other_tools_accept_the_files(archive):
    mixed_segment(archive)
    big = random.Random(1).randbytes(9 << 20)
    add_segment(archive, [Page("http://a.test/big", big, mime="application/pdf")])
    files = [*Path("archive/raw").rglob("*.warc.gz")]
    assert "digest pass" in run("check", "-v", *files, program="warcio").stdout
    checked = []
    for path in files:
        with path.open("rb") as file:
            checked += [r.verify_block_digest() for r in ArchiveIterator(file, parse_http=False)]
    assert checked == [True] * 16
    assert get("http://a.test/big") == big


def test_committing_again_adds_nothing(archive):
    first, _ = mixed_segment(archive)
    sidecar = read_sidecar(archive.store, first.object)
    path = Path("archive", first.object)
    archive.commit_segment(first.segment, first.object, path, sidecar.sha256, [first])
    assert len(ls()) == 5


@pytest.mark.parametrize("text", ["it's", "a\\'b", "x' OR '1'='1", "\\", "é\\\\''"])
def test_text_stays_text_in_queries(archive, text):
    add_segment(archive, [Page("http://a.test/1")], collection=text)
    add_segment(archive, [Page("http://a.test/2")])
    assert [c.url for c in archive.catalog.find(Query(collection=text))] == ["http://a.test/1"]


def test_filters_of_ls(archive):
    mixed_segment(archive)
    add_segment(
        archive, [Page("http://www.b.test/x", title="\x1b[2Jwiped"), Page("http://b.test/")]
    )
    assert len(ls("--domain", "a.test")) == 5
    assert [row["url"] for row in ls("--domain", "www.b.test")] == ["http://www.b.test/x"]
    assert [row["status"] for row in ls("http://a.test/")] == [200, 304]
    assert len(ls("--to", "2026-01")) == 3
    assert len(ls("--from", "2026-02-01", "--match", "/(z|copy)$")) == 2
    assert len(ls("http://a.test/e*")) == len(ls("--mime", "text/p*")) == 1
    assert "\\x1b[2Jwiped" in run("ls").stdout


def test_any_flipped_byte_is_damage_or_harmless(archive):
    _, rows = mixed_segment(archive)
    data = archive.store.read(rows[0].object)

    def content(stored):
        return [b"".join(record.serialized()) for record in read_records([stored], "x.gz")]

    right, found = content(data), 0
    for at in range(0, len(data), 7):
        try:
            assert content(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]) == right
        except DamageError as error:
            assert error.offset <= at
            found += 1
    assert found > len(data) // 8


def test_repair_keeps_exactly_the_whole_exchanges(archive, tmp_path):
    _, rows = mixed_segment(archive)
    data, path = archive.store.read(rows[0].object), tmp_path / "open.warc.gz"

    @settings(derandomize=True, deadline=None, max_examples=200, database=None)
    @given(st.integers(0, len(data)), st.sampled_from([b"", b"\0" * 600, b"\x1f\x8b\x08junk"]))
    def check(cut, tail):
        torn = data[:cut] + tail
        path.write_bytes(torn)
        kept, size = repair(path, rows[0].object)
        whole = [r for r in rows if torn.startswith(data[: r.span_offset + r.span_length])]
        assert [row.record_id for row in kept] == [row.record_id for row in whole]
        assert path.read_bytes() == data[:size]
        gzip.decompress(data[:size])

    check()
