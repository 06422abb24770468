"""Opens a temporary database, and sorts lines in one."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from archiver.errors import ArchiverError


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """A database with no name, which therefore goes with its process however that ends.

    Raises ArchiverError when the temporary folder is full.
    """
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as db:
            db.execute("PRAGMA journal_mode = OFF")
            yield db
    except sqlite3.OperationalError as error:
        raise ArchiverError(
            f"The scratch database failed ({error}): set TMPDIR to a folder with more room"
        ) from error


class SortedLines:
    """Lines in an empty database, which can be read in byte order any number of times."""

    def __init__(self, db: sqlite3.Connection, lines: Iterable[bytes]) -> None:
        self._db = db
        db.execute("CREATE TABLE lines (line BLOB)")
        db.executemany("INSERT INTO lines VALUES (?)", zip(lines))

    def __iter__(self) -> Iterator[bytes]:
        return (line for (line,) in self._db.execute("SELECT line FROM lines ORDER BY line"))


def sort_on_disk(lines: Iterable[bytes]) -> Iterator[bytes]:
    """The lines in byte order, however many there are."""
    with scratch_database() as db:
        yield from SortedLines(db, lines)
