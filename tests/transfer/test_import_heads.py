"""Old and odd HTTP heads in other tools' files."""

import hashlib
import shutil
from dataclasses import replace

import pytest

from archiver import open_archive
from archiver.config.settings import Settings
from archiver.transfer.importing.job import import_files
from tests.support.cli import get, ls, run, run_json
from tests.support.foreign import members, record, write

GIF = b"GIF89a\n\n\r\n\r\n\0"
TYPE = b"Content-Type: image/gif"
HEADS = [
    b"HTTP 200 Document follows\r\n" + TYPE + b"\r\n\r\n",
    b"HTTP/1.0\n" + TYPE + b"\n\n",
    b"HTTP/1.1 OK\r\n" + TYPE + b"\r\n\r\n",
    b"\r\n\r\nHTTP/1.0 200 OK\r\n" + TYPE + b"\r\n\r\n",
    b"\xef\xbb\xbfHTTP/1.0 200 OK\r\n" + TYPE + b"\r\n\r\n",
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n" + TYPE + b"\r\n\r\n",
    b"HTTP/1.0 200 OK\r\r\n" + TYPE + b"\r\r\n\r\r\n",
    b"HTTP/1.0 200 OK\r" + TYPE + b"\r\n\r\n",
]


def arc(blocks):
    about = b"1 0 test\nURL IP-address Archive-date Content-type Archive-length\n"
    entries = [(b"filedesc://a.arc", about)]
    entries += [(b"http://a.test/%d" % n, block) for n, block in enumerate(blocks)]
    line = b"%s 192.0.2.1 19970101000000 no-type %d\n%s\n"
    return b"".join(line % (url, len(block), block) for url, block in entries)


def warc(blocks):
    return members(record("response", f"http://a.test/{n}", b) for n, b in enumerate(blocks))


@pytest.mark.parametrize("pack", [arc, warc])
def test_the_head_is_no_part_of_the_payload(pack):
    run("import", write("old", pack(head + GIF for head in HEADS)))
    reader, digest = open_archive(), f"sha256:{hashlib.sha256(GIF).hexdigest()}"
    found = [(c.status, c.mime, c.size, c.digest, reader.read(c)) for c in reader.captures()]
    assert found == [(200, "image/gif", len(GIF), digest, GIF)] * len(HEADS)
    run("verify")


def test_what_only_mentions_http_is_all_payload():
    blocks = [b"http://a.test/\n\nmore", b"HTTP is a protocol", b"<p>No head\n\nat all"]
    records = [record("response", f"http://a.test/{n}", b) for n, b in enumerate(blocks)]
    blocks.append(b"HTTP notes\n\nin a file")
    records.append(record("response", "ftp://b.test/notes", blocks[-1]))
    with_type = b"Content-Type: application/http; msgtype=response\r\nContent-Length"
    run("import", write("old", members(r.replace(b"Content-Length", with_type) for r in records)))
    reader = open_archive()
    assert [reader.read(capture) for capture in reader.captures()] == blocks
    assert reader.capture("http://a.test/2").mime == "text/html"


@pytest.mark.parametrize("pack", [arc, warc])
def test_what_the_first_release_imported_is_no_damage(archive, monkeypatch, pack):
    """That release read heads as `strict` records do, so its digests cover an odd head too."""
    from archiver.warc.record import Record

    source = write("old", pack(head + GIF for head in HEADS))
    with monkeypatch.context() as patch:
        split = Record.split
        patch.setattr(Record, "split", lambda self: split(replace(self, strict=True)))
        import_files(archive, Settings(), [source], None, print)
    before = ls()
    assert before[0]["size"] == len(HEADS[0] + GIF)
    run("verify")
    assert get("http://a.test/0") == GIF
    assert run_json("import", source)["captures"] == 0
    shutil.rmtree("archive/index")
    run("reindex")
    assert ls() == before
