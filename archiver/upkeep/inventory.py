"""What the store holds and what the catalog says, side by side in a scratch database.

The order of reading matters. Objects are listed first, then the marks of unfinished commits, and
the catalog last. So a listed segment with no mark had been committed before the catalog was read.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any

from archiver.archive.pending import pending_objects
from archiver.capture import COLUMNS, Capture
from archiver.catalog import sidecar
from archiver.catalog.captures import Catalog
from archiver.errors import ArchiverError, StoreError
from archiver.store.base import Store
from archiver.times import from_micros, micros

DATA_PREFIXES = ("packs/", "raw/", "staging/")
SUFFIXES = (".warc.gz", ".warc.zst")
NAMES = ", ".join(f'"{column}"' for column in COLUMNS)
_TIMES = [COLUMNS.index("time"), COLUMNS.index("refers_to_time")]
_values = attrgetter(*COLUMNS)


@dataclass(frozen=True, slots=True)
class Held:
    key: str
    size: int | None  # None if the object was not listed
    readable: bool


class Inventory:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.db = database
        self.pending: dict[str, datetime] = {}

    def list_store(self, store: Store) -> None:
        self.db.executescript(
            "DROP TABLE IF EXISTS objects; CREATE TABLE objects "
            "(key PRIMARY KEY, size, readable DEFAULT 0) WITHOUT ROWID"
        )
        # Sidecars first: each is written after its object.
        keys = (sidecar.object_key(info.key) for info in store.list(sidecar.PREFIX))
        self.db.executemany(
            "INSERT OR IGNORE INTO objects (key) VALUES (?)",
            ((key,) for key in keys if key.endswith(SUFFIXES) and key.startswith(DATA_PREFIXES)),
        )
        found = (info for prefix in DATA_PREFIXES for info in store.list(prefix))
        self.db.executemany(
            "INSERT INTO objects (key, size, readable) VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET size = excluded.size, readable = excluded.readable",
            ((i.key, i.size, i.readable) for i in found if i.key.endswith(SUFFIXES)),
        )
        self.pending = pending_objects(store)

    def load_catalog(self, store: Store) -> None:
        """Fills the table `rows`. Objects that only the catalog knows are added as not listed.

        Raises StoreError. It tries thrice, so that a passing fault is not taken for corruption.
        """
        for attempts_left in (2, 1, 0):
            self.create("rows")
            try:
                self.insert("rows", Catalog(store).rows())
                break
            except StoreError:
                if not attempts_left:
                    raise
        self.db.executescript(
            'CREATE INDEX rows_object ON rows ("object"); CREATE INDEX rows_id ON rows (record_id);'
            'INSERT OR IGNORE INTO objects (key) SELECT DISTINCT "object" FROM rows'
        )

    def objects(self) -> Iterator[Held]:
        for key, size, readable in self.db.execute("SELECT * FROM objects"):
            yield Held(key, size, bool(readable))

    def create(self, table: str, *more: str) -> None:
        """A table of catalog rows, with more columns after theirs."""
        columns = ", ".join((NAMES, *more))
        self.db.executescript(f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({columns})")

    def insert(self, table: str, rows: Iterable[Capture], *more: object) -> None:
        marks = ", ".join("?" * (len(COLUMNS) + len(more)))
        self.db.executemany(
            f"INSERT INTO {table} VALUES ({marks})", ((*_packed(row), *more) for row in rows)
        )

    def select(self, source: str, *parameters: object) -> Iterator[Capture]:
        """`source` is what follows FROM."""
        return map(_unpacked, self.db.execute(f"SELECT {NAMES} FROM {source}", parameters))

    def value(self, sql: str, *parameters: object) -> Any:
        """The first value of the first row, or None."""
        return next(self.db.execute(sql, parameters), (None,))[0]


def _packed(row: Capture) -> list[Any]:
    values = [*_values(row)]
    for at in _TIMES:
        values[at] = values[at] and micros(values[at])
    return values


def _unpacked(stored: Sequence[Any]) -> Capture:
    values = [*stored]
    for at in _TIMES:
        values[at] = None if values[at] is None else from_micros(values[at])
    row = Capture(*values)
    row.reconstructed = bool(row.reconstructed)
    return row


@contextmanager
def open_inventory() -> Iterator[Inventory]:
    """The database has no name, so it goes with its process however that ends."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -32768")
            yield Inventory(database)
    except sqlite3.OperationalError as error:
        raise ArchiverError(
            f"The scratch database failed ({error}): set TMPDIR to a folder with more room"
        ) from error
