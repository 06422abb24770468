"""What the store holds and what the catalog says, side by side in a scratch database.

The table `objects` is the store's listing, and the table `rows` is the catalog.
"""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from archiver.capture import CAPTURE_TYPES, COLUMNS, WHOLE_TYPES, Capture
from archiver.catalog import sidecar
from archiver.catalog.captures import Catalog
from archiver.catalog.failures import BrokenTableError, QueryError
from archiver.catalog.references import named_second
from archiver.catalog.scratch.database import scratch_database
from archiver.store.base import Store
from archiver.times import from_micros, micros

NAMES = ", ".join(f'"{column}"' for column in COLUMNS)
IS_CAPTURE = f"type IN {CAPTURE_TYPES}"
IS_WHOLE = f"type IN {WHOLE_TYPES}"
_SUFFIXES = (".warc.gz", ".warc.zst")
_TIMES = [COLUMNS.index("time"), COLUMNS.index("refers_to_time")]
_values = attrgetter(*COLUMNS)


@dataclass(frozen=True, slots=True)
class ListedObject:
    key: str
    size: int | None  # None if only a sidecar or the catalog tells of it
    readable: bool  # if false, only `Store.stat` tells


_INDEX_BY_SURT = 'CREATE INDEX IF NOT EXISTS rows_surt ON rows (surt, "time")'


class Inventory:
    """`db`, `create`, `insert`, `select` and `value` are for the modules of this package."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def list_store(self, store: Store, prefixes: tuple[str, ...]) -> None:
        """Lists afresh the objects below these prefixes, and those that have a sidecar."""
        self.db.executescript(
            "DROP TABLE IF EXISTS objects; CREATE TABLE objects "
            "(key PRIMARY KEY, size, readable DEFAULT 0) WITHOUT ROWID"
        )
        # Sidecars first: each is written after its object.
        keys = (sidecar.object_key(info.key) for info in store.list(sidecar.PREFIX))
        self.db.executemany(
            "INSERT OR IGNORE INTO objects (key) VALUES (?)",
            ((key,) for key in keys if key.endswith(_SUFFIXES) and key.startswith(prefixes)),
        )
        found = (info for prefix in prefixes for info in store.list(prefix))
        objects = (info for info in found if info.key.endswith(_SUFFIXES))
        self.db.executemany(
            "INSERT INTO objects (key, size, readable) VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET size = excluded.size, readable = excluded.readable",
            ((i.key, i.size, i.readable and i.listing_is_enough) for i in objects),
        )

    def load_catalog(self, store: Store) -> None:
        """Copies the catalog. Objects that only the catalog knows are added as not listed.

        Raises BrokenTableError. Any other StoreError is not damage.
        """
        for attempts_left in (2, 1, 0):  # a file is missing too when it was just vacuumed
            self.create("rows")
            try:
                self.insert("rows", Catalog(store).rows())
                break
            except BrokenTableError:
                if not attempts_left:
                    raise
            except QueryError as error:
                if "No field named" in error.cause:  # the query is right, so the schema is not
                    raise BrokenTableError(str(error)) from None
                raise
        self.db.executescript(
            'CREATE INDEX rows_object ON rows ("object"); CREATE INDEX rows_id ON rows (record_id);'
            'INSERT OR IGNORE INTO objects (key) SELECT DISTINCT "object" FROM rows'
        )

    def objects(self) -> Iterator[ListedObject]:
        """Every object that the listing, a sidecar or the catalog tells of, by key."""
        for key, size, readable in self.db.execute("SELECT * FROM objects"):
            yield ListedObject(key, size, bool(readable))

    def count_objects(self) -> int:
        """How many `objects` gives."""
        return int(self.value("SELECT count(*) FROM objects"))

    def is_listed(self, key: str) -> bool:
        """Whether the object was found in the store."""
        return bool(self.value("SELECT size IS NOT NULL FROM objects WHERE key = ?", key))

    def set_size(self, key: str, size: int) -> None:
        """Counts an object as listed."""
        self.db.execute("UPDATE objects SET size = ? WHERE key = ?", (size, key))

    def rows_in(self, key: str) -> list[Capture]:
        """The catalog's rows in one object."""
        return [*self.select('rows WHERE "object" = ?', key)]

    def has_record(self, record_id: str) -> bool:
        """Whether the catalog has a row with this id, in any object."""
        return bool(self.value("SELECT 1 FROM rows WHERE record_id = ?", record_id))

    def possibly_named(self, revisits: Sequence[Capture]) -> Iterator[Capture]:
        """As `Catalog.possibly_named`."""
        for record_id in {revisit.refers_to for revisit in revisits if revisit.refers_to}:
            yield from self.select(f"rows WHERE record_id = ? AND {IS_WHOLE}", record_id)
        for name in {named_second(revisit) for revisit in revisits if not revisit.refers_to}:
            if name is not None:
                self.db.execute(_INDEX_BY_SURT)
                surt, start = name[0], micros(name[1])
                where = f'surt = ? AND "time" BETWEEN ? AND ? AND {IS_WHOLE}'
                yield from self.select(f"rows WHERE {where}", surt, start, start + 999_999)

    def with_surts(self, surts: Collection[str]) -> Iterator[Capture]:
        """As `Catalog.with_surts`."""
        self.db.execute(_INDEX_BY_SURT)
        for surt in surts:
            yield from self.select(f"rows WHERE surt = ? AND {IS_CAPTURE}", surt)

    def with_digests(self, digests: Collection[str]) -> Iterator[Capture]:
        """As `Catalog.with_digests`."""
        complete = f"{IS_WHOLE} AND truncated IS NULL"
        self.db.execute(f"CREATE INDEX IF NOT EXISTS rows_digest ON rows (digest) WHERE {complete}")
        for digest in digests:
            yield from self.select(f"rows WHERE digest = ? AND {complete}", digest)

    def create(self, table: str, *more: str) -> None:
        """Makes an empty table of catalog rows, with more columns after theirs."""
        columns = ", ".join((NAMES, *more))
        self.db.executescript(f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({columns})")

    def insert(self, table: str, rows: Iterable[Capture], *more: object) -> None:
        """Adds rows to such a table, each with the same further values."""
        marks = ", ".join("?" * (len(COLUMNS) + len(more)))
        self.db.executemany(
            f"INSERT INTO {table} VALUES ({marks})", ((*_packed(row), *more) for row in rows)
        )

    def select(self, source: str, *parameters: object) -> Iterator[Capture]:
        """The rows of `source`, which is what follows FROM."""
        return map(_unpacked, self.db.execute(f"SELECT {NAMES} FROM {source}", parameters))

    def value(self, sql: str, *parameters: object) -> Any:
        """The first value of the first row, or None."""
        return next(self.db.execute(sql, parameters), (None,))[0]


def _packed(row: Capture) -> list[Any]:
    values = [*_values(row)]
    for at in _TIMES:
        values[at] = None if values[at] is None else micros(values[at])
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
    """An empty inventory, which is deleted at the end."""
    with scratch_database() as db:
        db.execute("PRAGMA cache_size = -32768")
        yield Inventory(db)
