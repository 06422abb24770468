"""A copy of the catalog in SQLite, ordered by SURT. It is a cache, and can be deleted.

The catalog is laid out by day, so the history of one URL lies in every file. Those files never
change, which makes the copy simple to keep: add the files that are new, and drop those that are
gone. Rows count only while their file is live, and one transaction changes which files are, so a
reader sees exactly one version of the catalog, and a killed update carries on where it was.
"""

import hashlib
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from archiver.capture import CAPTURE_TYPES, COLUMNS, Capture
from archiver.catalog.addresses import AddressSearch
from archiver.store.base import Store
from archiver.times import from_micros, micros

_LISTED = ", ".join(f'"{column}"' for column in COLUMNS)
# `by_url` has all that a search of addresses looks at, so that it reads no row.
_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, key TEXT UNIQUE, live INTEGER);
    CREATE TABLE IF NOT EXISTS captures (id INTEGER PRIMARY KEY, {_LISTED});
    CREATE INDEX IF NOT EXISTS by_url
        ON captures (surt, time, domain, collection, crawl, mime, status, url, title);
    CREATE TABLE IF NOT EXISTS edition (name TEXT);
"""
# A row's id is its file's id and then its number in that file.
_SHIFT = 32
_SELECT = f"SELECT {_LISTED} FROM captures c CROSS JOIN files f ON f.id = c.id >> {_SHIFT}"
_INSERT = f"INSERT INTO captures VALUES (?{', ?' * len(COLUMNS)})"
_TYPE = COLUMNS.index("type") + 1
# Part of the file's name, so that a release with other columns starts afresh.
LAYOUT = hashlib.sha256(_SCHEMA.encode()).hexdigest()[:8]


def edition_of(keys: Sequence[str]) -> str:
    """Names a set of files. Version numbers start again when a catalog is rebuilt."""
    return hashlib.sha256("\n".join(sorted(keys)).encode()).hexdigest()


class Index:
    """Any thread may read. The caller sees to it that only one process updates at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        with closing(self._connect("rwc")) as db:
            db.execute("PRAGMA journal_mode = WAL")
            db.executescript(_SCHEMA)
            self._inode = path.stat().st_ino

    @property
    def is_deleted(self) -> bool:
        """Whether its file has gone since it was opened, as after an erasure."""
        try:
            return self.path.stat().st_ino != self._inode
        except FileNotFoundError:
            return True

    def _connect(self, mode: str = "rw") -> sqlite3.Connection:
        uri = f"{self.path.absolute().as_uri()}?mode={mode}"
        # If a request fails while it reads rows, their cursor is closed by another thread.
        return sqlite3.connect(uri, timeout=30, check_same_thread=False, uri=True)

    def _reader(self) -> sqlite3.Connection:
        if not hasattr(self._local, "db"):
            self._local.db = self._connect()
        db: sqlite3.Connection = self._local.db
        return db

    def edition(self) -> str | None:
        """The `edition_of` the files that it holds, or None before its first update."""
        found = self._reader().execute("SELECT name FROM edition").fetchall()
        return str(found[0][0]) if found else None

    def between(self, low: str, high: str, *, reverse: bool = False) -> Iterator[Capture]:
        """Captures with `low <= surt < high`, by SURT and time. Read them in this thread."""
        order = "surt DESC, time DESC" if reverse else "surt, time"
        return self._select(f"surt >= ? AND surt < ? AND live ORDER BY {order}", low, high)

    def of_url(self, url: str, surt: str, low: str, high: str) -> Iterator[Capture]:
        """A URL's captures with this SURT, or with `low <= surt < high`."""
        where = "(surt = ? OR (surt >= ? AND surt < ?)) AND url = ? AND live"
        return self._select(where, surt, low, high, url)

    def matching_urls(self, search: AddressSearch) -> Iterator[str]:
        """The URL of each capture that matches, by SURT and URL. Read them in this thread."""
        where, parameters = search.in_sqlite()
        live = f"id >> {_SHIFT} IN (SELECT id FROM files WHERE live)"
        sql = f"SELECT surt, url FROM captures INDEXED BY by_url WHERE {where} AND {live}"
        with closing(self._reader().execute(f"{sql} ORDER BY surt", parameters)) as cursor:
            for _, rows in groupby(cursor, itemgetter(0)):
                yield from filter(search.is_on_host, sorted({url for _, url in rows}))

    def originals_at(self, surt: str, second: datetime | None) -> Iterator[Capture]:
        """A SURT's captures that are no revisits: those in one second, or else all."""
        where = "surt = ? AND type <> 'revisit' AND live"
        if second is None:
            return self._select(where, surt)
        start = micros(second)
        return self._select(f"{where} AND time BETWEEN ? AND ?", surt, start, start + 999_999)

    def _select(self, where: str, *parameters: object) -> Iterator[Capture]:
        with closing(self._reader().execute(f"{_SELECT} WHERE {where}", parameters)) as cursor:
            for values in cursor:
                row = Capture(*values)
                row.time = from_micros(row.time)  # type: ignore[arg-type]
                if row.refers_to_time is not None:
                    row.refers_to_time = from_micros(row.refers_to_time)  # type: ignore[arg-type]
                row.reconstructed = bool(row.reconstructed)
                yield row

    def update(self, store: Store, keys: Sequence[str]) -> None:
        """Makes the index hold these files of the catalog, and no others."""
        with closing(self._connect()) as db:
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA cache_size = -65536")
            db.execute("PRAGMA wal_autocheckpoint = 16384")
            db.execute("PRAGMA journal_size_limit = 0")
            held = {key for (key,) in db.execute("SELECT key FROM files")}
            for key in sorted(set(keys) - held):
                data = store.read(key)
                with db:
                    file = db.execute("INSERT INTO files VALUES (NULL, ?, 0)", (key,)).lastrowid
                    db.executemany(_INSERT, _rows(data, (file or 0) << _SHIFT))
            with db:
                db.execute("UPDATE files SET live = 0")
                db.executemany("UPDATE files SET live = 1 WHERE key = ?", zip(keys))
                db.execute("DELETE FROM edition")
                db.execute("INSERT INTO edition VALUES (?)", (edition_of(keys),))
            for (file,) in db.execute("SELECT id FROM files WHERE NOT live").fetchall():
                with db:
                    span = (file << _SHIFT, (file + 1) << _SHIFT)
                    db.execute("DELETE FROM captures WHERE id >= ? AND id < ?", span)
                    db.execute("DELETE FROM files WHERE id = ?", (file,))


def _rows(data: bytes, first: int) -> Iterator[tuple[Any, ...]]:
    file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
    for batch in file.iter_batches(8192, use_threads=False):
        nulls = [None] * len(batch)  # for the columns that an earlier release's files lack
        columns = [_plain(batch[n]) if n in batch.column_names else nulls for n in COLUMNS]
        numbered = zip(range(first, first + len(batch)), *columns, strict=True)
        yield from (row for row in numbered if row[_TYPE] in CAPTURE_TYPES)
        first += len(batch)


def _plain(column: Any) -> Any:
    if pyarrow.types.is_timestamp(column.type):
        column = column.cast(pyarrow.timestamp("us", "UTC")).cast(pyarrow.int64())
    return column.to_pylist()
