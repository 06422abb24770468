"""A copy of some rows of the opt-outs table, in which each can be found at once."""

import sqlite3
from collections.abc import Collection, Iterable

from archiver.capture import Capture
from archiver.catalog.opt_outs import OptOutRow, OptOutTable
from archiver.catalog.table import one_of


class OptOutCopy:
    """The column `opt_outs`, by record id."""

    def __init__(self, db: sqlite3.Connection, table: OptOutTable) -> None:
        self._db, self._table = db, table
        self._is_first = True
        self._days: set[str] = set()
        db.execute("CREATE TABLE known (id TEXT PRIMARY KEY, names TEXT) WITHOUT ROWID")

    def fetch(self, captures: Collection[Capture]) -> None:
        """Copies what the table has for these captures.

        A query for each batch would read a day again and again, so later batches copy whole days.
        """
        if self._is_first:
            self.put(self._table.of(captures).values())
            self._is_first = False
        elif days := {capture.day for capture in captures} - self._days:
            self.put(self._table.rows(one_of("day", days)))
            self._days |= days

    def put(self, rows: Iterable[OptOutRow]) -> None:
        """Adds rows to the copy alone."""
        known = ((row.record_id, names) for row in rows if (names := row.opt_outs) is not None)
        self._db.executemany("INSERT OR IGNORE INTO known VALUES (?, ?)", known)

    def get(self, capture: Capture) -> str | None:
        """The names with commas between, or None if they are not known."""
        sql = "SELECT names FROM known WHERE id = ?"
        found = self._db.execute(sql, [capture.record_id]).fetchone()
        return found[0] if found else None
