"""Files as other tools write them, and the records that an archive holds."""

import base64
import gzip
import hashlib
import io
import random
import shutil
import subprocess
import uuid
from pathlib import Path

from archiver.warc.reader import read_records


def sha1(data):
    return "sha1:" + base64.b32encode(hashlib.sha1(data).digest()).decode()


def http(body, *lines):
    head = ["HTTP/1.1 200 OK", "Content-Type: text/html", *lines, "", ""]
    return "\r\n".join(head).encode() + body


def http_request(method, body=b"", mime="application/x-www-form-urlencoded"):
    fields = f"Content-Type: {mime}\r\nContent-Length: {len(body)}\r\n"
    return f"{method} /form HTTP/1.1\r\n{fields}\r\n".encode() + body


def record(kind, url, block, **fields):
    """A WARC 1.0 record. `Payload_Digest=x` sets WARC-Payload-Digest, and None leaves one out."""
    own_id = uuid.uuid5(uuid.NAMESPACE_URL, f"{kind} {url} {sha1(block)} {fields}")
    fields = {
        "Type": kind,
        "Record_ID": f"<{own_id.urn}>",
        "Date": "2015-06-01T12:00:00Z",
        "Target_URI": url,
        "Block_Digest": sha1(block),
    } | fields
    lines = [f"WARC-{name.replace('_', '-')}: {v}" for name, v in fields.items() if v is not None]
    header = "\r\n".join(["WARC/1.0", *lines, f"Content-Length: {len(block)}", "", ""])
    return header.encode() + block + b"\r\n\r\n"


def response(url, body, **fields):
    return record("response", url, http(body), **{"Payload_Digest": sha1(body)} | fields)


def with_length(record, change):
    """The record, with a Content-Length that is wrong by `change`."""
    size = int(record.split(b"Content-Length: ")[1].split()[0])
    return record.replace(b"Length: %d" % size, b"Length: %d" % (size + change), 1)


def text(seed, size=3000):
    return random.Random(seed).randbytes(size // 2).hex().encode()


def members(pieces, level=6):
    return b"".join(gzip.compress(piece, level, mtime=0) for piece in pieces)


def write(name, data):
    Path(name).write_bytes(data)
    return Path(name)


def warcio_arc_responses(data):
    from warcio.archiveiterator import ArchiveIterator

    records = ArchiveIterator(io.BytesIO(data))
    return [r.content_stream().read() for r in records if r.rec_type == "response"]


def wget(url, name, *options):
    assert shutil.which("wget"), "this test needs wget: apt-get install wget"
    command = ["wget", "--no-config", "-q", "-r", "-p", "-erobots=off", "-P", f"{name}-files"]
    subprocess.run([*command, f"--warc-file={name}", *options, url], check=True)
    return Path(f"{name}.warc.gz")


def stored_records(archive):
    """The bytes of every record that a row covers, in the order in which they are stored."""
    found = []
    for row in archive.catalog.rows('true ORDER BY "object", span_offset'):
        span = archive.store.stream(row.object, row.span_offset, row.span_length)
        found += [b"".join(r.serialized()) for r in read_records(span, row.object)]
    return found
