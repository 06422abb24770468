"""A SQLite file whose statements take and give whole batches as JSON.

sqlite3 lets go of the GIL at each row, and beside a busy event loop it waits to get it back each
time. One JSON value a statement makes that one wait a batch.
"""

import json
import os
import re
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from archiver.state.base import StateError

_PATIENCE = 60
as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
EACH = "(SELECT value FROM json_each(?))"


@cache
def tuples(width: int) -> str:
    """A SELECT of the rows in a JSON parameter."""
    columns = ", ".join(f"json_extract(value, '$[{n}]')" for n in range(width))
    return f"SELECT {columns} FROM json_each(?)"


def _schema() -> str:
    return files("archiver.state").joinpath("schema.sql").read_text()


def _read_only_options(path: Path) -> str:
    # Even a reader needs the write-ahead log's files. If there are none, nobody is writing.
    has_log = path.with_name(path.name + "-wal").exists()
    return "?mode=ro" if has_log or os.access(path.parent, os.W_OK) else "?immutable=1"


class Database:
    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        """If `read_only`, it takes no write lock and needs no permission to write."""
        self.path = path
        self._lock = threading.RLock()
        address = path.absolute().as_uri() + (_read_only_options(path) if read_only else "")
        with self._errors():
            self._connection = sqlite3.connect(
                address, _PATIENCE, isolation_level=None, check_same_thread=False, uri=True
            )
            if read_only:
                self._stand_in_for_missing_tables()
            else:
                self._prepare()

    def _stand_in_for_missing_tables(self) -> None:
        """An earlier release's file lacks the later tables, so empty ones are made in memory."""
        present = {name for (name,) in self.all("name", "sqlite_master")}
        self.run("PRAGMA temp_store = MEMORY")
        for name, definition in re.findall(r"TABLE IF NOT EXISTS (\w+)([^;]*)", _schema()):
            if name not in present:
                self.run(f"CREATE TEMP TABLE {name}{definition}")

    def _prepare(self) -> None:
        # NORMAL may lose the last transactions in a power cut, which the frontier allows for.
        setup = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
        setup += "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -12000;"
        setup += "PRAGMA wal_autocheckpoint = 8000; PRAGMA temp_store = MEMORY; BEGIN IMMEDIATE;"
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                self._connection.executescript(f"{setup}\n{_schema()}\nCOMMIT;")
                return
            except sqlite3.OperationalError as error:
                # The switch to WAL does not wait for a lock as other statements do.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            hint = ""
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                hint = " (is the disk full?)"
            elif error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                hint = " (delete it and run `archiver reindex`; the archive itself is unharmed)"
            raise StateError(f"The crawl state in {self.path} failed: {error}{hint}") from error

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        with self._lock, self._errors():
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield
                self._connection.execute("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._connection.execute("ROLLBACK")

    def run(self, sql: str, *parameters: Any) -> int:
        """The number of rows changed."""
        return self._connection.execute(sql, parameters).rowcount

    def one(self, sql: str, *parameters: Any) -> Any:
        return self._connection.execute(sql, parameters).fetchone()

    def all(self, columns: str, rest: str, *parameters: Any) -> list[Any]:
        """The rows of `SELECT columns FROM rest`. Columns are plain names."""
        inner = f"SELECT {columns} FROM {rest}"
        sql = f"SELECT json_group_array(json_array({columns})) FROM ({inner})"
        rows: list[Any] = json.loads(self.one(sql, *parameters)[0])
        return rows

    def put(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            self.run(f"INSERT OR REPLACE INTO {table} {tuples(len(rows[0]))}", as_json(rows))

    def shrink(self) -> None:
        with self._lock, self._errors():
            self._connection.executescript("PRAGMA incremental_vacuum;")

    def scrub(self) -> None:
        """Writes the file anew and empties its log: both keep deleted rows until overwritten."""
        with self._lock, self._errors():
            self.run("PRAGMA temp_store = FILE")  # the copy is as large as the state
            self.run("VACUUM")
            self.run("PRAGMA temp_store = MEMORY")
            if self.one("PRAGMA wal_checkpoint(TRUNCATE)")[0]:
                raise StateError(f"Another process keeps reading {self.path}: try again")

    def close(self) -> None:
        with self._lock:
            self._connection.close()
