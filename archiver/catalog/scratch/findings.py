"""What `verify` has found so far, kept beside its inventory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from archiver.capture import Capture
from archiver.catalog.scratch.inventory import IS_CAPTURE, Inventory

_IS_LOST = 'EXISTS (SELECT 1 FROM lost WHERE key = "object" AND id = record_id)'
_ROUND = """
    DROP TABLE IF EXISTS lost;
    CREATE TABLE lost (key, id, PRIMARY KEY (key, id));
    DROP TABLE IF EXISTS absent;
    CREATE TABLE absent (id PRIMARY KEY);
"""


class Counts(NamedTuple):
    captures: int
    revisits: int
    missing_rows: int
    objects_read: int
    bytes_read: int
    foreign_digests: int


class Findings:
    """Which objects were read lasts from round to round. The rest is for one round."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._db = inventory.db
        self._objects_with_losses: set[str] = set()  # spares most rows a query
        self._db.execute("CREATE TABLE read (key PRIMARY KEY, size, foreign_digests)")
        inventory.create("harmed", "original_is_absent")

    def start_round(self) -> None:
        """Forgets which records were lost or had no row."""
        self._db.executescript(_ROUND)
        self._objects_with_losses.clear()

    def add_read(self, key: str, size: int, foreign_digests: int) -> None:
        """Notes that an object was read to its end."""
        self._db.execute("INSERT INTO read VALUES (?, ?, ?)", (key, size, foreign_digests))

    def was_read(self, key: str) -> bool:
        """Whether any round has read the object."""
        return bool(self._inventory.value("SELECT 1 FROM read WHERE key = ?", key))

    def add_lost(self, key: str, ids: Iterable[str]) -> None:
        """Notes records that cannot be read from this object."""
        self._objects_with_losses.add(key)
        sql = "INSERT OR IGNORE INTO lost VALUES (?, ?)"
        self._db.executemany(sql, ((key, record_id) for record_id in ids))

    def is_lost(self, row: Capture) -> bool:
        """Whether the row's own record cannot be read."""
        if row.object not in self._objects_with_losses:
            return False
        sql = "SELECT 1 FROM lost WHERE key = ? AND id = ?"
        return bool(self._inventory.value(sql, row.object, row.record_id))

    def add_uncatalogued(self, ids: Iterable[str]) -> None:
        """Notes stored records that have no row."""
        self._db.executemany("INSERT OR IGNORE INTO absent VALUES (?)", zip(ids))

    def add_harmed(self, revisit: Capture, *, original_is_absent: bool) -> None:
        """Notes a revisit whose original is lost, or is not in the catalog as it is named."""
        self._inventory.insert("harmed", [revisit], original_is_absent)

    def harmed_revisits(self) -> Iterator[Capture]:
        """All that `add_harmed` noted."""
        return self._inventory.select("harmed")

    def revisits_of_absent_originals(self) -> Iterator[Capture]:
        """Those of them whose original is not in the catalog as it is named."""
        return self._inventory.select("harmed WHERE original_is_absent")

    def readable_revisits(self) -> Iterator[Capture]:
        """The revisits whose own records are not lost."""
        return self._inventory.select(f"rows WHERE type = 'revisit' AND NOT {_IS_LOST}")

    def rendering_references(self) -> Iterator[Capture]:
        """The captures whose own records are not lost, and only refer to their rendering."""
        return self._inventory.select(f"rows WHERE rendering_refers_to > '' AND NOT {_IS_LOST}")

    def lost_captures(self) -> Iterator[Capture]:
        """The captures whose own records are lost."""
        return self._inventory.select(f"rows WHERE {IS_CAPTURE} AND {_IS_LOST}")

    def sound_ids(self) -> Iterator[str]:
        """The ids of the records that were read and found whole."""
        sql = """SELECT record_id FROM rows WHERE "object" IN (SELECT key FROM read)
            AND record_id NOT IN (SELECT id FROM lost)"""
        return (record_id for (record_id,) in self._db.execute(sql))

    def doubled_by_object(self) -> list[tuple[str, int]]:
        """Objects, each with the number of its records that the catalog has more than once."""
        doubled = "SELECT max(object) AS key FROM rows GROUP BY record_id HAVING count(*) > 1"
        return self._db.execute(f"SELECT key, count(*) FROM ({doubled}) GROUP BY 1").fetchall()

    def lost_by_object(self) -> list[tuple[str, int]]:
        """Objects, each with the number of captures that are lost in it."""
        # The plus sign makes SQLite join by the index of ids, not by that of objects.
        return self._db.execute(
            'SELECT key, count(*) FROM lost JOIN rows ON id = record_id AND key = +"object" '
            f"WHERE {IS_CAPTURE} GROUP BY 1"
        ).fetchall()

    def counts(self) -> Counts:
        """The totals. An object that was read counts only while the catalog points at it."""
        value = self._inventory.value
        read = self._db.execute(
            "SELECT count(*), coalesce(sum(size), 0), coalesce(sum(foreign_digests), 0) "
            'FROM read WHERE key IN (SELECT "object" FROM rows)'
        ).fetchone()
        return Counts(
            value(f"SELECT count(*) FROM rows WHERE {IS_CAPTURE}"),
            value("SELECT count(*) FROM rows WHERE type = 'revisit'"),
            value("SELECT count(*) FROM absent"),
            *read,
        )
