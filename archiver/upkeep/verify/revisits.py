"""Finds every revisit's original in one pass, by the rules that readers use one at a time."""

from collections.abc import Iterator
from dataclasses import replace

from archiver.archive.payloads import contradicts
from archiver.capture import Capture
from archiver.upkeep.inventory import Inventory
from archiver.upkeep.verify.verdict import Loss
from archiver.warc.describe import IMPORTED
from archiver.warc.foreign import ID_ENDING
from archiver.web.urls import surt_of

# `whole` has the records that can give a payload. For each revisit that is not itself lost,
# `links` has the original that it names, and whether any other can stand in.
_LINK = f"""
CREATE TABLE whole AS
    SELECT record_id, "object", url, surt, "time", digest, truncated,
        EXISTS (SELECT 1 FROM lost WHERE key = "object" AND id = record_id) AS gone
    FROM rows WHERE type IN ('response', 'resource');
CREATE INDEX whole_id ON whole (record_id);
CREATE INDEX whole_digest ON whole (digest, gone) WHERE truncated IS NULL;
CREATE INDEX whole_surt ON whole (surt, "time");

CREATE TABLE sought AS
    SELECT rowid AS revisit, "object" AS holder, digest AS wanted,
        refers_to, refers_to_url, refers_to_time,
        crawl = '{IMPORTED}' OR coalesce(segment LIKE '%{ID_ENDING}', 1) AS imported,
        iif(refers_to IS NULL AND refers_to_time IS NOT NULL,
            surt_of(coalesce(refers_to_url, url)), NULL) AS sought_surt,
        refers_to_time - (refers_to_time % 1000000 + 1000000) % 1000000 AS second
    FROM rows
    WHERE type = 'revisit'
        AND NOT EXISTS (SELECT 1 FROM lost WHERE key = "object" AND id = record_id);

CREATE TABLE found AS
    SELECT *,
        coalesce(
            (SELECT rowid FROM whole WHERE record_id = refers_to AND (refers_to_time IS NULL
                OR day_of("time") = day_of(refers_to_time))
                AND NOT (imported AND contradicts(wanted, digest)) ORDER BY gone LIMIT 1),
            (SELECT rowid FROM whole WHERE surt = sought_surt AND NOT contradicts(wanted, digest)
                AND "time" BETWEEN second AND second + 999999 ORDER BY gone LIMIT 1)
        ) AS named,
        (SELECT rowid FROM whole WHERE digest = wanted AND truncated IS NULL
            ORDER BY gone LIMIT 1) AS alike
    FROM sought;

CREATE TABLE links AS
    SELECT revisit, holder, coalesce(n."object", a."object") AS original_object,
        CASE
            WHEN NOT imported AND named IS NULL THEN 'absent'
            WHEN NOT imported AND (n.digest IS NOT wanted OR n.url IS NOT refers_to_url
                OR n."time" IS NOT refers_to_time OR n.truncated IS NOT NULL) THEN 'mismatched'
            WHEN named IS NULL AND alike IS NULL THEN 'unresolved'
            WHEN coalesce(n.gone, a.gone) THEN 'lost'
            ELSE 'sound'
        END AS state,
        coalesce(NOT a.gone, 0) AS stand_in
    FROM found LEFT JOIN whole n ON n.rowid = named LEFT JOIN whole a ON a.rowid = alike;
DELETE FROM links WHERE state = 'sound';
"""
_MICROS_A_DAY = 86400 * 10**6
_PROBLEMS = {
    "absent": "revisits in it name originals that the catalog does not have",
    "mismatched": "revisits in it disagree with their originals",
}


def link_revisits(inventory: Inventory) -> None:
    """Needs the tables `rows` and `lost`."""
    inventory.db.create_function("surt_of", 1, surt_of, deterministic=True)
    inventory.db.create_function("day_of", 1, lambda t: t and t // _MICROS_A_DAY)
    inventory.db.create_function("contradicts", 2, contradicts, deterministic=True)
    inventory.db.executescript(_LINK)


def count_unresolved(inventory: Inventory) -> int:
    return int(inventory.value("SELECT count(*) FROM links WHERE state = 'unresolved'"))


def dependent_losses(inventory: Inventory) -> Iterator[tuple[str, str | None, Loss]]:
    """The object to blame, a problem if it is not known yet, and the revisits that suffer."""
    for key, state, count, stand_ins in inventory.db.execute(
        "SELECT iif(state = 'lost', original_object, holder), state, count(*), "
        "sum(stand_in AND state <> 'mismatched') FROM links WHERE state <> 'unresolved' "
        "GROUP BY 1, 2"
    ):
        yield key, _PROBLEMS.get(state), Loss(0, count, stand_ins)


def harmed_revisits(
    inventory: Inventory, states: str = "state <> 'unresolved'"
) -> Iterator[Capture]:
    return inventory.select(f"rows WHERE rowid IN (SELECT revisit FROM links WHERE {states})")


def absent_originals(inventory: Inventory) -> Iterator[Capture]:
    """Rows for originals that only their revisits still tell of."""
    for row in harmed_revisits(inventory, "state IN ('absent', 'mismatched')"):
        if row.refers_to:
            url = row.refers_to_url or row.url
            yield replace(row, type="response", record_id=row.refers_to, url=url)
