"""The texts that a data set has kept so far, on disk."""

import sqlite3


class SeenTexts:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.execute("CREATE TABLE hashes (hash BLOB PRIMARY KEY) WITHOUT ROWID")

    def add_hash(self, value: bytes) -> bool:
        """Whether it is new."""
        return self._db.execute("INSERT OR IGNORE INTO hashes VALUES (?)", [value]).rowcount > 0
