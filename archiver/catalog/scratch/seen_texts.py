"""The texts that a data set has kept so far, on disk."""

import sqlite3
from collections import Counter
from collections.abc import Sequence

_SCHEMA = """
    PRAGMA cache_size = -8000;
    CREATE TABLE hashes (hash BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE texts (key TEXT);
    CREATE TABLE filed (label INT, text INT, PRIMARY KEY (label, text)) WITHOUT ROWID;
"""
# A label that so many texts have tells nothing, and without a limit the time would be quadratic.
_MOST_UNDER_A_LABEL = 32


class SeenTexts:
    """A text is filed under some labels, which are numbers that similar texts tend to share."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(_SCHEMA)

    def add_hash(self, value: bytes) -> bool:
        """Whether it is new."""
        return self._db.execute("INSERT OR IGNORE INTO hashes VALUES (?)", [value]).rowcount > 0

    def alike(self, labels: Sequence[int], most: int) -> tuple[list[str], list[int]]:
        """The keys of the texts with most of these labels, and the labels that have room left."""
        sql = f"SELECT label, text FROM filed WHERE label IN ({', '.join('?' * len(labels))})"
        found = self._db.execute(sql, labels).fetchall()
        used, shared = Counter(label for label, _ in found), Counter(text for _, text in found)
        best = sorted(shared, key=lambda text: (-shared[text], text))[:most]
        keys = [self._key(text) for text in best]
        return keys, [label for label in labels if used[label] < _MOST_UNDER_A_LABEL]

    def _key(self, number: int) -> str:
        return str(
            self._db.execute("SELECT key FROM texts WHERE rowid = ?", [number]).fetchone()[0]
        )

    def file(self, key: str, labels: Sequence[int]) -> None:
        """Files the text that has this key in the text table."""
        number = self._db.execute("INSERT INTO texts VALUES (?)", [key]).lastrowid
        self._db.executemany("INSERT INTO filed VALUES (?, ?)", [(n, number) for n in labels])
