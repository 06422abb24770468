"""Reads text exports back, with other projects' readers."""

import gzip
import json
from pathlib import Path

import pyarrow.parquet
from warcio import ArchiveIterator

from archiver.times import iso
from archiver.web.decompress import zstd
from tests.support.in_process import call, call_json

TEXT_ENDINGS = [".jsonl", ".jsonl.gz", ".jsonl.zst", ".parquet", ".warc.wet.gz"]


def text_rows(path):
    """In any format. A WET file gives only `url`, `time`, `language` and `text`."""
    path = Path(path)
    if path.suffix == ".parquet":
        rows = pyarrow.parquet.read_table(path).to_pylist()
        return [row | {"time": iso(row["time"])} for row in rows]
    if path.name.endswith(".wet.gz"):
        with path.open("rb") as file:
            records = ArchiveIterator(file, check_digests="raise")
            assert next(records).rec_type == "warcinfo"
            return [*map(_wet_row, records)]
    decode = {".gz": gzip.decompress, ".zst": zstd.decompress}.get(path.suffix, bytes)
    return [*map(json.loads, decode(path.read_bytes()).decode().splitlines())]


def _wet_row(record):
    assert (record.rec_type, record.content_type) == ("conversion", "text/plain")
    field = record.rec_headers.get
    return {
        "url": field("WARC-Target-URI"),
        "time": field("WARC-Date"),
        "language": field("WARC-Identified-Content-Language"),
        "text": record.content_stream().read().decode(),
    }


def exported(*filters, name="out.jsonl"):
    """The rows of an export by URL and time, and what the command said of it."""
    result = call_json("export", *filters, "-o", name)
    rows = sorted(text_rows(name), key=lambda row: (row["url"], row["time"]))
    assert len(rows) == result["captures"]
    return rows, result


def listed(*filters):
    return [*map(json.loads, call("ls", *filters, "--json").stdout.splitlines())]
