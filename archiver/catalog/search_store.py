"""The SQLite file of a local search index: names with their numbers, texts, and blocks of columns.

It is a cache, and can be deleted. One transaction changes all of it, so a reader sees one version.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS names (kind TEXT, number INTEGER, name TEXT,
        PRIMARY KEY (kind, number)) WITHOUT ROWID;
    CREATE UNIQUE INDEX IF NOT EXISTS by_name ON names (kind, name);
    CREATE TABLE IF NOT EXISTS texts (number INTEGER PRIMARY KEY, title TEXT, body BLOB);
    CREATE TABLE IF NOT EXISTS blocks (name TEXT, number INTEGER, data BLOB,
        PRIMARY KEY (name, number));
    CREATE TABLE IF NOT EXISTS documents (name TEXT PRIMARY KEY, value TEXT);
"""
_AT_ONCE = 500


class SearchStore:
    """A connection for one thread. Its methods raise `sqlite3.Error`."""

    def __init__(self, path: Path, *, write: bool = False) -> None:
        """A writer makes the file. A reader sees the version that it first reads until `close`."""
        mode = "rwc" if write else "rw"
        self._db = sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", 30, uri=True)
        try:
            if write:
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.execute("PRAGMA cache_size = -65536")
                self._db.execute("PRAGMA journal_size_limit = 0")
                self._db.executescript(_SCHEMA)
            else:
                self._db.execute("BEGIN")
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        """Drops what was not committed."""
        self._db.close()

    def commit(self) -> None:
        self._db.commit()

    def document(self, name: str) -> Any:
        """A JSON value, or None."""
        found = self._db.execute("SELECT value FROM documents WHERE name = ?", [name]).fetchone()
        return json.loads(found[0]) if found else None

    def put_document(self, name: str, value: Any) -> None:
        self._db.execute("REPLACE INTO documents VALUES (?, ?)", (name, json.dumps(value)))

    def count(self, kind: str) -> int:
        """How many names of a kind there are. They are numbered from 0."""
        sql = "SELECT coalesce(max(number) + 1, 0) FROM names WHERE kind = ?"
        return int(self._db.execute(sql, [kind]).fetchone()[0])

    def _pairs(self, kind: str, column: str, values: Iterable[Any]) -> Iterator[tuple[str, int]]:
        listed = [*values]
        for at in range(0, len(listed), _AT_ONCE):
            some = listed[at : at + _AT_ONCE]
            marks = ", ".join("?" * len(some))
            sql = f"SELECT name, number FROM names WHERE kind = ? AND {column} IN ({marks})"
            yield from self._db.execute(sql, [kind, *some])

    def numbers(self, kind: str, names: Iterable[str]) -> dict[str, int]:
        """The numbers of those of the names that have one."""
        return dict(self._pairs(kind, "name", names))

    def names(self, kind: str, numbers: Iterable[int]) -> dict[int, str]:
        return {number: name for name, number in self._pairs(kind, "number", numbers)}

    def numbers_from(self, kind: str, prefix: str) -> list[int]:
        """The numbers of the names that start with the prefix."""
        sql = "SELECT number FROM names INDEXED BY by_name WHERE kind = ? AND name BETWEEN ? AND ?"
        return [
            number for (number,) in self._db.execute(sql, (kind, prefix, prefix + "\U0010ffff"))
        ]

    def add_names(self, kind: str, names: Collection[str]) -> list[int]:
        """Each name's number, in order. A new name gets the next."""
        distinct = dict.fromkeys(names)
        known = self.numbers(kind, distinct)
        new = [*enumerate((name for name in distinct if name not in known), self.count(kind))]
        self._db.executemany("INSERT INTO names VALUES (?, ?, ?)", ((kind, *pair) for pair in new))
        known |= {name: number for number, name in new}
        return [known[name] for name in names]

    def text(self, number: int) -> tuple[str | None, bytes]:
        """The title and the body of a text that was put."""
        sql = "SELECT title, body FROM texts WHERE number = ?"
        title, body = self._db.execute(sql, [number]).fetchone()
        return title, body

    def put_text(self, number: int, title: str | None, body: bytes) -> None:
        self._db.execute("REPLACE INTO texts VALUES (?, ?, ?)", (number, title, body))

    def blocks(self, name: str) -> Iterator[bytes]:
        """The blocks of one column, in order."""
        sql = "SELECT data FROM blocks WHERE name = ? ORDER BY number"
        return (data for (data,) in self._db.execute(sql, [name]))

    def put_block(self, name: str, number: int, data: bytes) -> None:
        self._db.execute("REPLACE INTO blocks VALUES (?, ?, ?)", (name, number, data))
