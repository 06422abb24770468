"""The text of HTML captures, a row for each capture, as JSON lines or Parquet.

The text comes from the text table, which is hot. A page that is not there yet is read now.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from archiver.archive.payloads import ColdCaptureError, NoOriginalError, Payload
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.text import PageText, text_key
from archiver.errors import ArchiverError, ColdError, DamageError, MissingError
from archiver.search.documents import read_capture, read_text
from archiver.times import iso
from archiver.transfer.export.text_selection import TextSelection

_OF_CAPTURE = ("url", "domain", "time", "status", "collection", "crawl", "digest")
_OF_TEXT = ("title", "description", "language", "text", "problem")
_GROUP_CHARACTERS = 32 << 20


def _open(reader: ArchiveReader, page: Capture, holder: Capture) -> Payload:
    if holder.record_id != page.record_id and not reader.hides(page.url):
        # If this original fails, the reader may know another.
        with suppress(ColdError, DamageError, MissingError):
            return reader.open(holder)
    return reader.open(page)


def _read_now(reader: ArchiveReader, row: Capture, holder: Capture) -> PageText:
    try:
        found = read_capture(reader, row) if row.rendered else read_text(_open(reader, row, holder))
    except ColdCaptureError:
        raise ArchiverError(
            f"{row.url} went to cold storage before its text was extracted: export the same "
            "captures to a .warc.gz file, which restores them, and then run this again"
        ) from None
    except NoOriginalError:
        return PageText(None, None, None, None, "no-original")
    return found.page_text()


def _pages(reader: ArchiveReader, rows: TextSelection) -> Iterator[dict[str, Any]]:
    with reader.texts(rows) as texts:
        for page, holder in rows.unread():
            if texts.get(text_key(page)) is None:
                texts.put(text_key(page), _read_now(reader, page, holder))
        for row in rows:
            text = texts.get(text_key(row)) or _read_now(reader, row, row)
            of_text = {name: getattr(text, name) for name in _OF_TEXT}
            yield {name: getattr(row, name) for name in _OF_CAPTURE} | of_text


def write_jsonl(reader: ArchiveReader, rows: TextSelection, path: Path) -> None:
    """Writes one JSON object a line."""
    # Some readers end a line at these too.
    breaks = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    with path.open("w", encoding="utf-8") as file:
        for page in _pages(reader, rows):
            file.write(json.dumps(page, ensure_ascii=False, default=iso).translate(breaks) + "\n")


def write_parquet(reader: ArchiveReader, rows: TextSelection, path: Path) -> None:
    """Writes one Parquet file, in row groups of bounded size."""
    import pyarrow
    import pyarrow.parquet

    types = dict.fromkeys((*_OF_CAPTURE, *_OF_TEXT), pyarrow.string())
    types |= {"time": pyarrow.timestamp("us", "UTC"), "status": pyarrow.int64()}
    schema = pyarrow.schema(types)
    with pyarrow.parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        group, characters = [], 0
        for page in _pages(reader, rows):
            group.append(page)
            characters += len(page["text"] or "") + 1000
            if characters >= _GROUP_CHARACTERS:
                writer.write_table(pyarrow.Table.from_pylist(group, schema))
                group, characters = [], 0
        writer.write_table(pyarrow.Table.from_pylist(group, schema))
