"""A copy of some rows of the text table, in which each can be found at once."""

import sqlite3
from collections.abc import Iterable, Iterator

from archiver.catalog.table import one_of
from archiver.catalog.text import PageText, TextTable

_PUT = f"INSERT OR REPLACE INTO texts VALUES (?{', ?' * len(PageText._fields)})"


class TextCopy:
    """Texts by their key, which is `text_key` of a capture."""

    def __init__(self, db: sqlite3.Connection, table: TextTable, keys: Iterable[str]) -> None:
        self._db = db
        db.execute("CREATE TABLE wanted (digest TEXT PRIMARY KEY) WITHOUT ROWID")
        db.execute(f"CREATE TABLE texts (digest TEXT PRIMARY KEY, {', '.join(PageText._fields)})")
        db.executemany("INSERT OR IGNORE INTO wanted VALUES (?)", zip(keys))
        # The text column is large, so it is read only on the days that hold a wanted text.
        days = {day for key, day in table.select(("digest", "day"), "true") if self._wanted(key)}
        for values in table.select_large(("digest", *PageText._fields), one_of("day", days)):
            if self._wanted(values[0]):
                db.execute(_PUT, values)

    def _wanted(self, key: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM wanted WHERE digest = ?", [key]).fetchone())

    def get(self, key: str) -> PageText | None:
        """None if the text was neither copied nor put."""
        found = self._db.execute("SELECT * FROM texts WHERE digest = ?", [key]).fetchone()
        return PageText(*found[1:]) if found else None

    def all_keys(self) -> Iterator[str]:
        """The key of every text in the copy."""
        return (key for (key,) in self._db.execute("SELECT digest FROM texts"))

    def put(self, key: str, text: PageText) -> None:
        """Adds a text to the copy alone."""
        self._db.execute(_PUT, (key, *text))
