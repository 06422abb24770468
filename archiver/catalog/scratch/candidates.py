"""Every row that `reindex` has found for each record, and the choice of one.

In order, a copy wins if its object exists, is neither cut nor altered, is not waiting to be
deleted, is the one that the catalog has, comes from a rearrange that was finished, and is the
latest.
"""

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from archiver.capture import Capture
from archiver.catalog.scratch.inventory import IS_CAPTURE, NAMES, Inventory
from archiver.times import from_micros, micros, parse_time


class FoundIn(IntEnum):
    """Where a row was found, the most trusted first."""

    OBJECT = 0
    SIDECAR = 1
    CATALOG = 2
    SALVAGE = 3


class Changes(NamedTuple):
    """How the chosen rows compare with the catalog."""

    captures: int
    objects: int
    rows_added: int
    rows_corrected: int
    duplicates_removed: int
    missing_objects: int


_START = f"""
INSERT INTO found SELECT {NAMES}, {FoundIn.CATALOG} FROM rows;
CREATE TABLE cut (key);
CREATE INDEX found_id ON found (record_id);
CREATE INDEX found_object ON found ("object");
"""
_CHOOSE = f"""
CREATE TABLE present (key PRIMARY KEY, cut, retired, stray) WITHOUT ROWID;
INSERT INTO present
    SELECT key, key IN (SELECT key FROM cut), is_retired(key), is_stray(key)
    FROM objects WHERE size IS NOT NULL;

CREATE TABLE chosen AS SELECT {NAMES} FROM found WHERE rowid IN (
    SELECT id FROM (
        SELECT found.rowid AS id, row_number() OVER (
            PARTITION BY record_id ORDER BY
                key IS NULL, cut, retired,
                NOT EXISTS (SELECT 1 FROM rows
                    WHERE rows.record_id = found.record_id AND +rows."object" = found."object"),
                stray, place_of("object") DESC, source
        ) AS rank
        FROM found LEFT JOIN present ON key = "object"
    ) WHERE rank = 1
);
CREATE INDEX chosen_id ON chosen (record_id);
CREATE INDEX chosen_time ON chosen ("time");
CREATE INDEX chosen_object ON chosen ("object");

CREATE TABLE changed AS
    SELECT record_id, "time" FROM (SELECT {NAMES} FROM chosen EXCEPT SELECT {NAMES} FROM rows)
    UNION SELECT record_id, "time" FROM (SELECT {NAMES} FROM rows EXCEPT SELECT {NAMES} FROM chosen)
    UNION SELECT record_id, "time" FROM rows GROUP BY 1 HAVING count(*) > 1;
"""
_IN_MISSING = 'chosen WHERE "object" NOT IN (SELECT key FROM present)'


class Candidates:
    """It starts with the catalog's rows. Add the others, `choose`, and then ask for the chosen."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._db = inventory.db
        inventory.create("found", "source")
        self._db.executescript(_START)

    def _column(self, sql: str, *parameters: object) -> Iterator[str]:
        return (value for (value,) in self._db.execute(sql, parameters))

    def add(self, rows: Iterable[Capture], found_in: FoundIn) -> None:
        """Adds rows, whether or not their records have some already."""
        self._inventory.insert("found", rows, int(found_in))

    def remove_object(self, key: str) -> None:
        """Forgets the rows in one object."""
        self._db.execute('DELETE FROM found WHERE "object" = ?', [key])

    def remove_contradicted(self, key: str, right: list[Capture]) -> None:
        """Forgets the rows that give another id to the record at one of these rows' places."""
        ids = {(row.offset, row.inner_offset): row.record_id for row in right}
        sql = 'SELECT rowid, record_id, "offset", inner_offset FROM found WHERE "object" = ?'
        for number, record_id, offset, inner_offset in self._db.execute(sql, [key]).fetchall():
            if ids.get((offset, inner_offset), record_id) != record_id:
                self._db.execute("DELETE FROM found WHERE rowid = ?", [number])

    def mark_cut(self, key: str) -> None:
        """Notes that an object is not as it was stored, so that any other copy wins."""
        self._db.execute("INSERT INTO cut VALUES (?)", [key])

    def in_object(self, key: str) -> list[Capture]:
        """All rows that were found for one object, from anywhere."""
        return [*self._inventory.select('found WHERE "object" = ?', key)]

    def read_from(self, key: str) -> list[Capture]:
        """The rows that were read from the object itself, in their order."""
        where = 'found WHERE "object" = ? AND source = ? ORDER BY rowid'
        return [*self._inventory.select(where, key, int(FoundIn.OBJECT))]

    def most_trusted(self, record_id: str) -> Capture | None:
        """A record's row from the most trusted place that has one."""
        where = "found WHERE record_id = ? ORDER BY source LIMIT 1"
        return next(self._inventory.select(where, record_id), None)

    def choose(self, retired: set[str], strays: set[str], lateness: Callable[[str], str]) -> None:
        """Chooses one row a record. `lateness` sorts keys in the order that records move in."""
        self._db.create_function("place_of", 1, lateness)
        self._db.create_function("is_retired", 1, retired.__contains__)
        self._db.create_function("is_stray", 1, strays.__contains__)
        self._db.executescript(_CHOOSE)

    def chosen_in(self, key: str) -> list[Capture]:
        """The chosen rows in one object."""
        return [*self._inventory.select('chosen WHERE "object" = ?', key)]

    def chosen_on(self, day: str) -> Iterator[Capture]:
        """The chosen rows of one day."""
        first, last = micros(parse_time(day)), micros(parse_time(day, end=True))
        return self._inventory.select('chosen WHERE "time" BETWEEN ? AND ?', first, last)

    def chosen(self) -> Iterator[Capture]:
        """All chosen rows, oldest first."""
        return self._inventory.select('chosen ORDER BY "time"')

    def chosen_captures(self) -> Iterator[Capture]:
        """The chosen rows that are captures, oldest first."""
        return self._inventory.select(f'chosen WHERE {IS_CAPTURE} ORDER BY "time"')

    def need_format_2(self) -> bool:
        """Whether `Capture.needs_format_2` holds for any row that was found."""
        return bool(self._inventory.value("SELECT 1 FROM found WHERE rendered OR caused_by > ''"))

    def was_considered(self, record_id: str) -> bool:
        """Whether the record has a chosen row, or had a row when the catalog was read."""
        chosen = self._inventory.value("SELECT 1 FROM chosen WHERE record_id = ?", record_id)
        return bool(chosen) or self._inventory.has_record(record_id)

    def changed_days(self) -> set[str]:
        """The days on which the chosen rows differ from the catalog."""
        times = self._db.execute('SELECT "time" FROM changed')
        return {from_micros(time).date().isoformat() for (time,) in times}

    def changed_ids_in(self, key: str) -> Iterator[str]:
        """The records whose rows change, and then lie in this object."""
        sql = 'SELECT record_id FROM chosen JOIN changed USING (record_id) WHERE "object" = ?'
        return self._column(sql, key)

    def objects_known_only_from_salvage(self) -> list[str]:
        """Objects with chosen rows, of which neither the store nor the catalog tells."""
        return [*self._column('SELECT "object" FROM chosen EXCEPT SELECT key FROM objects')]

    def unreadable_ids(self) -> set[str]:
        """The records in missing objects, and the originals that revisits name in vain."""
        absent = "refers_to NOT IN (SELECT record_id FROM chosen)"
        return {
            *self._column(f"SELECT record_id FROM {_IN_MISSING}"),
            *self._column(f"SELECT refers_to FROM chosen WHERE {absent}"),
        }

    def changes(self) -> Changes:
        """Counts the chosen rows, and how they differ from the catalog."""

        def count(source: str) -> int:
            return int(self._inventory.value(f"SELECT count(*) FROM {source}"))

        added = count("chosen WHERE record_id NOT IN (SELECT record_id FROM rows)")
        differing = count(f"(SELECT {NAMES} FROM chosen EXCEPT SELECT {NAMES} FROM rows)")
        return Changes(
            captures=count(f"chosen WHERE {IS_CAPTURE}"),
            objects=count('(SELECT DISTINCT "object" FROM chosen)'),
            rows_added=added,
            rows_corrected=differing - added,
            duplicates_removed=count("rows") - (count("chosen") - added),
            missing_objects=count(f'(SELECT DISTINCT "object" FROM {_IN_MISSING})'),
        )
