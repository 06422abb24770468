"""What an erasure would remove, rewrite and restore, and its price. Planning changes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from archiver.archive import ledger
from archiver.archive.core import Archive
from archiver.archive.erasures import Erasure
from archiver.archive.layout import DATA_PREFIXES, PACKS
from archiver.archive.pending import pending_objects
from archiver.archive.tombstones import Tombstones, mark, mark_of, read_tombstones
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.catalog.erasing import objects_with_others
from archiver.catalog.query import Query
from archiver.catalog.regrouping import objects_in_use
from archiver.catalog.sidecar import PREFIX as INDEX
from archiver.catalog.sidecar import object_key
from archiver.catalog.sidecar_columns import read_columns
from archiver.config.settings import Settings
from archiver.errors import DamageError, MissingError
from archiver.store.base import ObjectInfo
from archiver.store.prices import load_prices
from archiver.store.survey import THREADS, survey
from archiver.times import from_iso, now
from archiver.transfer.export import plan as pricing
from archiver.transfer.export.plan import Cost, ExportPlan
from archiver.upkeep.erase.dependants import Change, changes_for, vanishing_urls
from archiver.upkeep.erase.selection import (
    catalogued,
    names_url,
    other_spellings,
    same_content,
    selected,
    tombstones_for,
)
from archiver.upkeep.rearrange.journal import RearrangeJournal


@dataclass(frozen=True)
class ErasurePlan:
    erasure: Erasure
    rows: list[Capture]  # to be erased, by SURT and time. Imports also bring rows of other types
    tombstones: Tombstones
    urls: set[str]  # of which nothing stays
    copies: list[str]  # other URLs that keep the same content
    changes: dict[str, Change]
    rewritten: list[str]  # objects
    deleted: list[str]  # objects in which nothing stays
    price: ExportPlan
    problems: list[str]  # what must be mended first
    other_spellings: list[str]  # URLs that stay, and that replay takes for an erased one
    beyond_pattern: list[str]  # URLs that are erased only as copies

    @property
    def captures(self) -> list[Capture]:
        """The rows that `ls` would list."""
        return [row for row in self.rows if row.type in CAPTURE_TYPES]

    def to_json(self) -> dict[str, Any]:
        """The fields that `erase --json` prints."""
        priced = self.price.to_json()
        names = ("objects_to_restore", "objects_pending", "bytes_restored", "hours", "cost_usd")
        shown = ("url", "time", "type", "collection", "record_id")
        return {
            "captures": [{name: getattr(row, name) for name in shown} for row in self.captures],
            "copies": self.copies,
            "other_spellings": self.other_spellings,
            "beyond_pattern": self.beyond_pattern,
            "captures_rewritten": len(self.changes),
            "objects_to_rewrite": self.rewritten,
            "objects_to_delete": self.deleted,
            "problems": self.problems,
        } | {name: priced[name] for name in (*names, "cost")}


def _marks_in(archive: Archive, key: str, days: Any) -> Iterator[str]:
    rows = read_columns(archive.store, key, ["record_id", "url", "time"], [])
    rows = rows.filter(pc.is_in(pc.utf8_slice_codeunits(rows["time"], 0, 10), days))
    return (mark(r["record_id"], r["url"], from_iso(r["time"])) for r in rows.to_pylist())


def _stale_objects(
    archive: Archive, tombstones: Tombstones, places: Mapping[str, str], every_pack: bool
) -> tuple[set[str], list[str]]:
    """The objects with an erased record, or an earlier form of a rewritten one; and problems.

    The catalog does not know them all: rearranging leaves copies behind for a while. In a pack
    that is in use, only a repair does. `places` has the object of each rewritten record.
    """
    store, days = archive.store, pa.array([*tombstones.days], pa.string())
    keys = {info.key for prefix in DATA_PREFIXES for info in store.list(prefix)}
    keys = {key for key in keys if key.endswith((".warc.gz", ".warc.zst"))}
    keys.update(object_key(info.key) for info in store.list(INDEX))
    journal = RearrangeJournal.load(store)
    unfinished = {*pending_objects(store), *journal.outputs, *journal.strays, *journal.deleting}
    if not every_pack:
        keys -= objects_in_use(archive.catalog, [key for key in keys if key.startswith(PACKS)])
    stale, problems = set(), []

    def look(key: str) -> None:
        try:
            marks = _marks_in(archive, key, days)
            if any(m in tombstones.erased or places.get(m, key) != key for m in marks):
                stale.add(key)
        except (MissingError, DamageError):
            if key not in unfinished and store.stat(key):
                problems.append(f"{key} has no usable sidecar: `archiver reindex` writes it again")

    with ThreadPoolExecutor(THREADS if store.remote else 1) as pool:
        [*pool.map(look, keys if tombstones.days else ())]
    return stale, sorted(problems)


def _price(
    archive: Archive, settings: Settings, name: str, read: list[ObjectInfo], gone: list[ObjectInfo]
) -> ExportPlan:
    """As an export of whole objects, so that the same budget and ledger apply."""
    prices, made, reading = load_prices(settings), now(), Cost()
    if archive.store.billed:
        for info in read:
            reading += pricing.read_cost(prices, info.storage_class, info.size, 2)
        for info in gone:
            reading += pricing.deletion_cost(prices, info, settings.cold_days, made)

    def restoring(info: ObjectInfo) -> Cost:
        terms = settings.tier, settings.restore_days
        return pricing.restore_cost(prices, info.priced_as, info.size, *terms)

    query = Query(match=f"erasure {name}")
    plan = pricing.plan_for_objects(prices, settings, query, made, read, restoring)
    return replace(plan, bytes_wanted=sum(info.size for info in read), reading=reading)


def plan_erasure(
    archive: Archive, settings: Settings, erasure: Erasure, also: Sequence[Capture] = ()
) -> ErasurePlan:
    """What is left to do of an erasure, new or pending. `also` are rows that no pattern names."""
    known = read_tombstones(archive.store, [erasure.id])
    marked = catalogued(archive, known)
    found = (*filter(known.covers, marked), *selected(archive, erasure), *also)
    rows = sorted({row.record_id: row for row in found}.values(), key=lambda r: (r.surt, r.time))
    urls = set() if erasure.retention else vanishing_urls(archive, rows)
    changes = changes_for(archive, rows, urls)
    ids = {row.record_id for row in rows}
    for row in marked:  # a backup may have such a row, and never have had the page
        if row.caused_by and row.record_id not in ids and mark_of(row) in known.uncaused:
            changes.setdefault(row.record_id, Change(row)).drops_cause = True
    changed = [change.row for change in changes.values()]
    uncaused = frozenset(mark_of(change.row) for change in changes.values() if change.drops_cause)
    tombstones = known | tombstones_for(rows, changed) | Tombstones(uncaused=uncaused)

    places = {mark_of(row): row.object for row in (*marked, *changed)}
    keys, problems = _stale_objects(archive, tombstones, places, not erasure.retention)
    keys.update(row.object for row in (*rows, *changed))
    staying = objects_with_others(archive.catalog, keys, ids)
    sources = (row for c in changes.values() for row in (c.payload_from, c.rendering_from))
    read = {*staying, *(row.object for row in sources if row)}

    states = survey(archive.store, keys, lambda: ledger.claimed(archive.store, ""))
    problems += [f"{key} is missing: see `archiver verify`" for key in sorted(read - {*states})]
    to_read = [states[key] for key in sorted(read) if key in states]
    others = [] if erasure.retention else same_content(archive, rows)
    spellings = set() if erasure.retention else other_spellings(archive, erasure, rows)
    with_copies = {row.url for row in rows} if erasure.copies and erasure.pattern else set()
    return ErasurePlan(
        erasure,
        rows,
        tombstones,
        urls,
        sorted({row.url for row in others}),
        changes,
        sorted(staying),
        sorted(keys.difference(staying)),
        _price(archive, settings, erasure.id, to_read, [*states.values()]),
        problems,
        sorted(spellings),
        sorted(url for url in with_copies if not names_url(erasure, url)),
    )
