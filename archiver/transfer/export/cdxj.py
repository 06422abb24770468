"""A CDXJ index of captures, which points into the archive's own objects."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from archiver.archive.core import Archive
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.catalog.cdx import cdx_fields, cdxj_line


def sorted_lines(rows: Iterable[Capture]) -> Iterator[bytes]:
    """In byte order, as readers search them. A nameless database sorts them on disk."""
    lines = (cdxj_line(cdx_fields(row)).encode() for row in rows if row.type in CAPTURE_TYPES)
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE lines (line BLOB)")
        db.executemany("INSERT INTO lines VALUES (?)", zip(lines))
        yield from (line for (line,) in db.execute("SELECT line FROM lines ORDER BY line"))


def write(archive: Archive, rows: Iterable[Capture], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(sorted_lines(rows))
