"""The text of HTML captures, a row for each capture, as JSON lines or Parquet.

The text comes from the text table, which is hot. A page that is not there yet is read now.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.payloads import ColdCaptureError, open_payload, originals
from archiver.capture import Capture
from archiver.catalog.table import one_of
from archiver.catalog.text import TextTable, text_key
from archiver.errors import ArchiverError, MissingError
from archiver.search.extract import read_text
from archiver.times import iso
from archiver.transfer.export.text_selection import is_page

_OF_CAPTURE = ("url", "domain", "time", "status", "collection", "crawl", "digest")
_OF_TEXT = ("title", "description", "language", "text", "problem")
_PUT = f"INSERT OR REPLACE INTO texts VALUES (?{', ?' * len(_OF_TEXT)})"
_GROUP_CHARACTERS = 32 << 20


def _gather(archive: Archive, rows: Iterable[Capture], db: sqlite3.Connection) -> None:
    """Copies the wanted texts, and reads the large column only on the days that hold one."""
    db.execute("CREATE TABLE wanted (digest TEXT PRIMARY KEY) WITHOUT ROWID")
    db.execute(f"CREATE TABLE texts (digest TEXT PRIMARY KEY, {', '.join(_OF_TEXT)})")
    keys = (text_key(row) for row in rows if is_page(row))
    db.executemany("INSERT OR IGNORE INTO wanted VALUES (?)", zip(keys))

    def wanted(key: str) -> bool:
        return bool(db.execute("SELECT 1 FROM wanted WHERE digest = ?", (key,)).fetchone())

    table = TextTable(archive.store)
    days = {day for key, day in table.select(("digest", "day"), "true") if wanted(key)}
    for values in table.select(("digest", *_OF_TEXT), one_of("day", days)):
        if wanted(values[0]):
            db.execute(_PUT, values)


def _read_now(archive: Archive, row: Capture) -> tuple[Any, ...]:
    try:
        text = read_text(open_payload(archive, row))
    except ColdCaptureError:
        raise ArchiverError(
            f"{row.url} went to cold storage before its text was extracted: export the same "
            "captures to a .warc.gz file, which restores them, and then run this again"
        ) from None
    except MissingError:
        if row.type != "revisit" or next(originals(archive, row), None):
            raise
        return None, None, None, None, "no-original"
    return tuple(getattr(text, name) for name in _OF_TEXT)


def _pages(archive: Archive, rows: Iterable[Capture]) -> Iterator[dict[str, Any]]:
    find = f"SELECT {', '.join(_OF_TEXT)} FROM texts WHERE digest = ?"
    with closing(sqlite3.connect("")) as db:
        _gather(archive, rows, db)
        for row in filter(is_page, rows):
            text = db.execute(find, (text_key(row),)).fetchone()
            if text is None:
                text = _read_now(archive, row)
                db.execute(_PUT, (text_key(row), *text))
            page = {name: getattr(row, name) for name in _OF_CAPTURE}
            yield page | dict(zip(_OF_TEXT, text, strict=True))


def write_jsonl(archive: Archive, rows: Iterable[Capture], path: Path) -> None:
    # Some readers end a line at these too.
    breaks = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    with path.open("w", encoding="utf-8") as file:
        for page in _pages(archive, rows):
            file.write(json.dumps(page, ensure_ascii=False, default=iso).translate(breaks) + "\n")


def write_parquet(archive: Archive, rows: Iterable[Capture], path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    types = dict.fromkeys((*_OF_CAPTURE, *_OF_TEXT), pyarrow.string())
    types |= {"time": pyarrow.timestamp("us", "UTC"), "status": pyarrow.int64()}
    schema = pyarrow.schema(types)
    with pyarrow.parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        group, characters = [], 0
        for page in _pages(archive, rows):
            group.append(page)
            characters += len(page["text"] or "") + 1000
            if characters >= _GROUP_CHARACTERS:
                writer.write_table(pyarrow.Table.from_pylist(group, schema))
                group, characters = [], 0
        writer.write_table(pyarrow.Table.from_pylist(group, schema))
