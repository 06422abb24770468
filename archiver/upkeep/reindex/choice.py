"""Chooses one row for each record, among the copies that rearranging leaves.

In order, a copy wins if its object exists, is neither cut nor altered, is not waiting to be
deleted, is the one that the catalog has, comes from a rearrange that was finished, and is the
latest.
"""

from enum import IntEnum

from archiver.errors import DamageError
from archiver.store.base import Store
from archiver.upkeep.inventory import NAMES, Inventory
from archiver.upkeep.rearrange.journal import Journal

_TIERS = ("raw", "staging", "packs")


class Source(IntEnum):
    """Where a row in the table `found` is from, the most trusted first."""

    OBJECT = 0
    SIDECAR = 1
    CATALOG = 2
    SALVAGE = 3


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


def _place(key: str) -> str:
    """Sorts objects in the order in which records move through them."""
    folder = key.partition("/")[0]
    return f"{_TIERS.index(folder) if folder in _TIERS else 0} {key.rpartition('/')[2]}"


def leftovers(inventory: Inventory, store: Store) -> tuple[set[str], set[str]]:
    """The objects that rearrange has replaced, and those of its rounds that were not finished."""
    try:
        journal = Journal.load(store)
    except DamageError:
        return set(), set()
    stored = "SELECT size IS NOT NULL FROM objects WHERE key = ?"
    finished = all(inventory.value(stored, key) for key in journal.outputs)
    strays = {*journal.strays, *(() if finished else journal.outputs)}
    return {*journal.retired, *journal.deleting}, strays


def choose(inventory: Inventory, retired: set[str], strays: set[str]) -> None:
    """Makes the tables `chosen`, and `changed` for where that differs from the catalog."""
    inventory.db.create_function("place_of", 1, _place)
    inventory.db.create_function("is_retired", 1, retired.__contains__)
    inventory.db.create_function("is_stray", 1, strays.__contains__)
    inventory.db.executescript(_CHOOSE)
