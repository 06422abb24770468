"""Chooses one row for each record, among the copies that rearranging leaves.

A row stays where the catalog has it, as long as that object exists. Otherwise an object counts as
replaced once later objects hold all its records, and a record goes to the earliest object that is
not replaced. So packs win after a finished rearrange, and their sources after a killed one.
"""

from enum import IntEnum

from archiver.jobs.inventory import NAMES, Inventory

_TIERS = ("raw", "staging", "packs")


class Source(IntEnum):
    """Where a row in the table `found` is from, the most trusted first."""

    OBJECT = 0
    SIDECAR = 1
    CATALOG = 2
    SALVAGE = 3


_CHOOSE = f"""
CREATE TABLE present (key PRIMARY KEY, place, replaced) WITHOUT ROWID;
INSERT INTO present SELECT key, place_of(key), 0 FROM objects WHERE size IS NOT NULL;
UPDATE present SET replaced = NOT EXISTS (
    SELECT 1 FROM found mine WHERE mine."object" = present.key AND NOT EXISTS (
        SELECT 1 FROM found other JOIN present later ON later.key = +other."object"
        WHERE other.record_id = mine.record_id AND later.place > present.place
    )
);

CREATE TABLE chosen AS SELECT {NAMES} FROM found WHERE rowid IN (
    SELECT id FROM (
        SELECT found.rowid AS id, row_number() OVER (
            PARTITION BY record_id ORDER BY
                key IS NULL,
                NOT EXISTS (SELECT 1 FROM rows
                    WHERE rows.record_id = found.record_id AND +rows."object" = found."object"),
                replaced, place, source, place_of("object") DESC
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


def choose(inventory: Inventory) -> None:
    """Makes the tables `chosen`, and `changed` for where that differs from the catalog."""
    inventory.db.create_function("place_of", 1, _place, deterministic=True)
    inventory.db.executescript(_CHOOSE)
