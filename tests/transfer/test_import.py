"""`archiver import`, from a file of another tool's to a capture that reads."""

import gzip
import hashlib
import random
from datetime import UTC, datetime
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from archiver.archive.payloads import open_payload
from archiver.config.settings import Settings
from archiver.transfer.importing.job import import_files
from archiver.upkeep.verify.job import verify
from tests.support.archives import Page, add_segment
from tests.support.cli import finish, get, ls, run, run_json, start
from tests.support.foreign import (
    http,
    members,
    record,
    response,
    sha1,
    stored_records,
    text,
    warcio_arc_responses,
    with_length,
    write,
)
from tests.support.killing_at import killed_at

PAGES = [response(f"http://a.test/{n}", text(n)) for n in range(12)]


def take(archive, *records, collection=None):
    paths = [write("in.warc.gz", members(records))]
    return import_files(archive, Settings(), paths, collection, print)


def payloads(archive):
    rows = archive.catalog.rows("type IN ('response', 'resource', 'revisit') ORDER BY \"offset\"")
    return [b"".join(open_payload(archive, row).decoded()) for row in rows]


def test_records_are_copied_unchanged_and_once(archive):
    records = [
        record("warcinfo", None, b"software: other\r\n"),
        record("response", "dns:a.test", b"20150601120000\na.test. 60 IN A 192.0.2.1\n"),
        record("request", "<http://a.test/>", b"GET / HTTP/1.1\r\n\r\n", Record_ID="<q>"),
        response("<http://a.test/>", b"<title>Caf\xc3\xa9</title>", Concurrent_To="<q>"),
        record("metadata", "http://a.test/other", b"outlink: x\r\n"),
        record("conversion", "http://a.test/", b"text"),
        record("response", "http://a.test/0.9", b"<p>no head"),
        record("response", "http://a.test/it's \\ odd", b"HTTP/1.0 200 \xe9\nX:\xff\n\nbody"),
        record("resource", None, b"nameless").replace(b"\r\nWARC-", b"\nwarc-"),
    ]
    source = write("old.warc", b"".join(records))
    before = source.stat().st_mtime_ns
    assert run_json("import", source, "--collection", "old")["captures"] == 5
    assert stored_records(archive) == records
    assert (source.read_bytes(), source.stat().st_mtime_ns) == (b"".join(records), before)
    (row,) = ls("http://a.test/")
    assert (row["title"], row["collection"], row["method"]) == ("Café", "old", "GET")
    assert get("http://a.test/0.9") == b"<p>no head"
    again = run_json("import", write("same.gz", gzip.compress(source.read_bytes())))
    assert (again["added"], again["already_held"], again["segments"]) == ({}, 5, [])
    assert verify(archive, Settings()).whole


def test_missing_and_repeated_ids_lose_nothing(archive):
    first = [
        response("http://a.test/1", b"one", Record_ID=None),
        response("http://a.test/1", b"two", Record_ID=None),
        response("http://a.test/2", b"three", Record_ID="1"),
        response("http://a.test/2", b"four", Record_ID="1"),
        response("http://a.test/3", b"five", Record_ID="it's\\ \x01"),
    ]
    later = response("http://a.test/2", b"six", Record_ID="1", Date="2020-01-01T00:00:00Z")
    assert take(archive, *first, *first).captures == 5
    assert take(archive, later).captures == 1
    assert take(archive, later, *reversed(first)).captures == 0
    assert set(payloads(archive)) == {b"one", b"two", b"three", b"four", b"five", b"six"}
    assert len({row.record_id for row in archive.catalog.rows()}) == 6
    assert verify(archive, Settings()).whole


def test_a_row_has_the_declared_digest_only_if_it_is_true(archive):
    chunked, body = b"3\r\nabc\r\n2\r\nde\r\n0\r\n\r\n", b"abcde"
    block = http(chunked, "Transfer-Encoding: chunked")
    true = [sha1(chunked), sha1(body), "SHA-1:" + hashlib.sha1(body).hexdigest()]
    false = [sha1(b"other"), "sha256:" + "0" * 64, "crc99:x", None]
    result = take(
        archive,
        *(record("response", "http://a.test/", block, Payload_Digest=d) for d in true + false),
        response("http://a.test/", body, Block_Digest=sha1(b"wrong")),
    )
    ours = "sha256:" + hashlib.sha256(body).hexdigest()
    digests = [row.digest for row in archive.catalog.rows('true ORDER BY "offset"')]
    assert digests == [*true, *[ours] * 4, sha1(body)]
    assert payloads(archive) == [body] * 8
    verdict = verify(archive, Settings())
    assert verdict.whole and verdict.foreign_digests == result.wrong_digests == 1


def test_odd_dates(archive):
    noon, epoch = datetime(2015, 6, 1, 12, tzinfo=UTC), datetime(1970, 1, 1, tzinfo=UTC)
    dates = {
        "2015-06-01T14:00:00+02:00": noon,
        "2015-06-01T12:00:00.000000001Z": noon,
        "20150601120000": noon,
        "2015-06-01 12:00": noon,
        "Mon, 01 Jun 2015 12:00:00 GMT": noon,
        "2015": datetime(2015, 1, 1, tzinfo=UTC),
        "0001-01-01T00:00:00Z": datetime(1, 1, 1, tzinfo=UTC),
        "9999-12-31T23:00:00Z": datetime(9999, 12, 31, 23, tzinfo=UTC),
        "0001-01-01T00:00:00+05:00": epoch,
        "yesterday": epoch,
        None: epoch,
    }
    records = [response("http://a.test/", b"x", Date=date) for date in dates]
    take(archive, *records)
    assert [row.time for row in archive.catalog.rows('true ORDER BY "offset"')] == [*dates.values()]
    assert take(archive, *records).captures == 0
    assert verify(archive, Settings()).whole


@pytest.mark.parametrize(
    "link",
    [
        {"Refers_To": "<first>"},
        {"Payload_Digest": sha1(text(1))},
        {"Refers_To_Target_URI": "http://a.test/", "Refers_To_Date": "2015-06-01T12:00:00Z"},
    ],
)
def test_a_revisit_waits_for_its_original(archive, link):
    take(archive, record("revisit", "http://b.test/", http(b""), Date="2016", **link))
    verdict = verify(archive, Settings())
    assert verdict.whole and verdict.unresolved_revisits == 1
    take(archive, response("http://a.test/", text(1), Record_ID="<first>"))
    assert payloads(archive) == [text(1)] * 2
    assert verify(archive, Settings()).unresolved_revisits == 0


def test_a_revisit_is_not_served_by_another_record_with_its_originals_id(archive):
    take(
        archive,
        response("http://a.test/", b"other", Record_ID="1"),
        response("http://b.test/", b"meant", Record_ID="1"),
        record(
            "revisit", "http://b.test/", http(b""), Refers_To="1", Payload_Digest=sha1(b"meant")
        ),
    )
    assert payloads(archive) == [b"other", b"meant", b"meant"]


ARC = [
    b"filedesc://a.arc 0.0.0.0 19990102030405 text/plain 68\n1 0 Alexa\n"
    b"URL IP-address Archive-date Content-type Archive-length\n\n\n\n",
    b"dns:a.test 192.0.2.53 19990102030405 text/dns 6\nanswer\n",
    b"http://a.test/ 192.0.2.1 19990102030405 text/html %d\n%s\n" % (len(http(b"1")), http(b"1")),
]


@pytest.mark.parametrize("wrap", [b"".join, members, lambda r: gzip.compress(b"".join(r))])
def test_arc_is_converted_the_same_way_each_time(archive, wrap):
    odd = [
        b"http://a.test/a b\xe9 192.0.2.1 199901020304 text/html; charset=x 7\nno head\n",
        b"http://a.test/v2 192.0.2.1 19990102030405 text/html 200 abc - 9 a.arc 2\nv2\n",
    ]
    source, other = write("a.arc", wrap(ARC + odd)), Archive.open("other", create=True)
    for target in (archive, other, other):
        assert not import_files(target, Settings(), [source], None, print).damage
    assert payloads(archive) == [*warcio_arc_responses(members(ARC)), b"no head", b"v2"]
    assert stored_records(archive) == stored_records(other)
    row = next(archive.catalog.rows("url = 'http://a.test/a%20b%E9'"))
    assert (row.time, row.mime) == (datetime(1999, 1, 2, 3, 4, tzinfo=UTC), "text/html")


NO_DIGESTS = {"Block_Digest": None, "Payload_Digest": None}


@pytest.mark.parametrize(
    ("source", "payload"),
    [
        (with_length(response("http://a.test/", b"whole"), -2), b"whole"),
        (with_length(response("http://a.test/", b"line\r\n"), -2), b"line\r\n"),
        (with_length(response("http://a.test/", b"whole", **NO_DIGESTS), -2), b"whole"),
        (b"http://a.test/ 192.0.2.1 19990102030405 text/plain 3\nwhole\n", b"whole"),
        (response("http://a.test/", b"whole").replace(b"\r\n", b"\r\r\n", 9), b"whole"),
        (
            with_length(response("http://a.test/", b"whole", **NO_DIGESTS), 3).replace(
                b"\r\n", b"\r\r\n"
            ),
            b"whole",
        ),
    ],
    ids=["short", "short by a line end", "no digest", "arc", "doubled CR", "doubled CR throughout"],
)
def test_a_faulty_header_is_repaired_with_a_warning(archive, source, payload):
    path, notes = write("a.gz", members([source])), []
    result = import_files(archive, Settings(), [path], None, notes.append)
    assert (result.captures, result.damage, payloads(archive)) == (1, [], [payload])
    assert len(notes) == 1 and "repaired (1, the first at offset 0)" in notes[0]
    assert verify(archive, Settings()).whole
    assert not import_files(archive, Settings(), [path], None, print).added


def test_our_own_segments_import_elsewhere_and_add_nothing_at_home(archive):
    (first,) = add_segment(archive, [Page("http://a.test/", text(1))], collection="news")
    (again,) = add_segment(archive, [Page("http://a.test/", status=304, original=first)], "news")
    files = [Path("archive", row.object) for row in (again, first)]
    assert not import_files(archive, Settings(), files, None, print).added
    other = Archive.open("other", create=True)
    import_files(other, Settings(), files[:1], None, print)
    assert verify(other, Settings()).whole
    import_files(other, Settings(), files, None, print)
    assert sorted(stored_records(other)) == sorted(stored_records(archive))
    assert {(r.collection, r.status) for r in other.catalog.rows()} == {
        ("news", 200),
        ("news", 304),
    }
    assert payloads(other) == [text(1)] * 2


@pytest.mark.parametrize("lost", [0, 1, 2])
def test_a_whole_copy_adds_what_a_damaged_one_lacked(archive, lost):
    exchange = [
        record("request", "http://a.test/", b"GET / HTTP/1.1\r\n\r\n", Concurrent_To="<r>"),
        response("http://a.test/", text(1), Record_ID="<r>"),
        record("metadata", "http://a.test/", b"via: x\r\n", Concurrent_To="<r>"),
    ]
    pieces = [members([piece]) for piece in [PAGES[0], *exchange, PAGES[1]]]
    pieces[lost + 1] = pieces[lost + 1][:40]
    done = run("import", write("bad.warc.gz", b"".join(pieces)), code=1)
    assert f"bad.warc.gz is damaged at offset {len(b''.join(pieces[: lost + 1]))}:" in done.stderr
    assert len(stored_records(archive)) == 4
    for _ in range(2):
        take(archive, PAGES[0], *exchange, PAGES[1])
        assert sorted(stored_records(archive)) == sorted(PAGES[:2] + exchange)
    assert verify(archive, Settings()).whole


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"just some notes\n", "not a WARC"),
        (gzip.compress(b"just some notes\n", mtime=0), "not a WARC"),
        (b"PK\x05\x06" + bytes(18), "not a WARC"),
    ],
)
def test_a_wrong_file_stops_the_import_before_it_starts(content, said):
    if content is not None:
        write("x.warc", content)
    assert said in run("import", write("good.warc", PAGES[0]), "x.warc", code=2).stderr
    assert not Path("archive").exists()


@pytest.mark.parametrize(
    "step",
    [
        "archiver.store.folder:FolderStore.put_file:2",
        "archiver.archive.core:write_sidecar:2",
        "archiver.catalog.table:Table.append:2",
        "archiver.archive.core:clear_pending:2",
    ],
)
def test_a_killed_import_is_finished_by_the_next(archive, step):
    source = write("in.warc.gz", members(PAGES))
    killed_at(step, "import", source, "-s", "segment_size=8kB")
    assert verify(archive, Settings()).whole
    import_files(archive, Settings(), [source], None, print)
    assert sorted(stored_records(archive)) == sorted(PAGES)
    verdict = verify(archive, Settings())
    assert verdict.whole and verdict.objects == len([*archive.store.list("raw/")])
    assert not [*archive.store.list("pending/"), *Path("archive/.work").rglob("*.gz")]


def test_two_imports_at_once_add_each_record_once(archive):
    source = write("in.warc.gz", members(PAGES))
    with archive.store.lock("import"):
        both = [start("import", source, "-s", "segment_size=8kB") for _ in range(2)]
        for process in both:
            assert "Waiting" in process.stderr.readline()
    for process in both:
        finish(process)
    assert sorted(stored_records(archive)) == sorted(PAGES)


def test_a_record_too_large_to_hold_is_streamed(archive):
    piece, count = random.Random(1).randbytes(1024) * 1024, 40
    with gzip.open("big.warc.gz", "wb", 1) as file:
        header = record("resource", "http://a.test/big", b"", Block_Digest=None)[:-4]
        file.write(header.replace(b"Length: 0", b"Length: %d" % (count << 20)))
        file.writelines([*[piece] * count, b"\r\n\r\n", *PAGES])
    run("import", "big.warc.gz")
    run("verify")
    assert max(row.size for row in archive.catalog.rows()) == count << 20
