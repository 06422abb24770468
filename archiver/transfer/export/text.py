"""The text of pages, a row for each capture, as JSON lines, Parquet or WET.

The text comes from the text table, which is hot. A page that is not there yet is read now.
"""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.text import text_key
from archiver.times import iso
from archiver.transfer.dataset.versions import content_status
from archiver.transfer.export.output import Codec, Gzip, Output, Plain, RowWriter, Zstd
from archiver.transfer.export.text_selection import COLD, TextSelection
from archiver.warc.compose import Draft, new_record_id, warcinfo

_OF_CAPTURE = ("url", "domain", "time", "status", "collection", "crawl", "digest", "mime")
_OF_TEXT = ("title", "description", "language", "text", "problem", "language_confidence")
_CODECS: dict[str, type[Codec]] = {".jsonl": Plain, ".jsonl.gz": Gzip, ".jsonl.zst": Zstd}
_LEVEL = 6


def _pages(reader: ArchiveReader, rows: TextSelection) -> Iterator[tuple[Capture, dict[str, Any]]]:
    copied = rows.dataset.texts
    with nullcontext(copied) if copied else reader.texts(rows) as texts:
        rows.complete(texts)
        for row in rows:
            text = texts.get(text_key(row)) or rows.read(row, row)
            if text.problem == COLD:
                rows.cold += 1
            page = {name: getattr(row, name) for name in _OF_CAPTURE}
            page |= {name: getattr(text, name) for name in _OF_TEXT}
            page["content_status"] = content_status(row)
            page["canonical"] = text.canonical(row.url)
            page["opt_outs"] = rows.dataset.opt_outs.get(row)
            yield row, page


def write_jsonl(reader: ArchiveReader, rows: TextSelection, output: Output) -> None:
    """Writes one JSON object a line."""
    with RowWriter(output, _CODECS[output.suffix]) as writer:
        for _, page in _pages(reader, rows):
            line = json.dumps(page, ensure_ascii=False, default=iso) + "\n"
            for mark in "\x85\u2028\u2029":  # some readers end a line at these too
                line = line.replace(mark, f"\\u{ord(mark):04x}")
            data = line.encode()
            writer.write([data], len(data))


def write_parquet(reader: ArchiveReader, rows: TextSelection, output: Output) -> None:
    """Writes Parquet, in row groups of bounded size."""
    import pyarrow

    from archiver.transfer.export.parquet import ParquetWriter

    types = dict.fromkeys((*_OF_CAPTURE, *_OF_TEXT, "canonical", "opt_outs"), pyarrow.string())
    types |= dict.fromkeys(("status", "content_status"), pyarrow.int64())
    types["language_confidence"] = pyarrow.float64()
    types["time"] = pyarrow.timestamp("us", "UTC")
    with ParquetWriter(output, pyarrow.schema(types)) as writer:
        for _, page in _pages(reader, rows):
            writer.write(page)


def _conversion(row: Capture, page: dict[str, Any]) -> Draft:
    fields = {
        "WARC-Type": "conversion",
        "WARC-Record-ID": new_record_id(),
        "WARC-Date": iso(row.time),
        "WARC-Target-URI": row.url,
        "WARC-Refers-To": row.record_id,
        "WARC-Identified-Content-Language": page["language"],
        "Archiver-Status": page["content_status"],
        "Archiver-Problem": page["problem"],
        "Archiver-Opt-Outs": page["opt_outs"],
        "Content-Type": "text/plain",
    }
    given = {name: str(value) for name, value in fields.items() if value}
    return Draft(given, (page["text"] or "").encode())


def write_wet(reader: ArchiveReader, rows: TextSelection, output: Output) -> None:
    """Writes a `conversion` record for each page, one gzip member a record."""

    def opening(path: Path) -> bytes:
        about = {"description": "The text of pages", "isPartOf": reader.archive.id}
        return b"".join(warcinfo(path.name, about).members(_LEVEL))

    with RowWriter(output, opening=opening) as writer:
        for row, page in _pages(reader, rows):
            member = b"".join(_conversion(row, page).members(_LEVEL))
            writer.write([member], len(member))
