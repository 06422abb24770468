"""Gathers every row that the sidecars, the catalog and the objects know, and keeps one a record.

No record's row is ever dropped: one that cannot be confirmed stays, so that `verify` can count it.
A live crawl loses nothing and gets nothing twice, since rows that it appends meanwhile are carried
over, and a segment that it is just committing is left to it.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import chain, islice
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.damage import damaged_records, has_checksum, mark_sound
from archiver.archive.pending import clear_pending, pending_objects
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.catalog.captures import Catalog
from archiver.catalog.sidecar import Sidecar, read_sidecar, sidecar_key, write_sidecar
from archiver.catalog.swap import replace_days
from archiver.catalog.table import literal
from archiver.config.load import Configuration
from archiver.errors import ColdError, DamageError, MissingError, StoreError
from archiver.store.base import BusyError
from archiver.times import from_micros, micros, now, parse_time
from archiver.transfer.export.command import export_command
from archiver.upkeep.inventory import NAMES, Held, Inventory, open_inventory
from archiver.upkeep.rederive import rederive
from archiver.upkeep.reindex.broken import salvaged_rows, set_aside, set_catalog_aside
from archiver.upkeep.reindex.choice import Source, choose, leftovers
from archiver.upkeep.reindex.history import rebuild_history
from archiver.warc.foreign import same_record

# A commit takes seconds. One that was last tried so long ago has lost its writer.
ABANDONED_AFTER = timedelta(hours=1)
_BATCH = 8192
_COLD, _MISSING = "it is cold", "it is missing"
_IN_MISSING = 'chosen WHERE "object" NOT IN (SELECT key FROM present)'
_PLACE = (
    "object",
    "offset",
    "length",
    "span_offset",
    "span_length",
    "inner_offset",
    "inner_length",
)


@dataclass
class Unread:
    """An object that has no usable sidecar, and could not be read in its place."""

    object: str
    reason: str
    rows_kept: int = 0
    command: str | None = None  # the export that would restore it


@dataclass
class Reindexed:
    captures: int = 0
    objects: int = 0
    rows_added: int = 0
    rows_corrected: int = 0
    duplicates_removed: int = 0
    sidecars_rebuilt: int = 0
    uncommitted_objects: int = 0  # left to the job that is committing them
    missing_objects: int = 0  # their rows are kept
    unread: list[Unread] = field(default_factory=list)
    set_aside: str | None = None  # where the broken catalog went


def _covers(spans: list[tuple[int, int]], offset: int) -> bool:
    index = bisect_right(spans, offset, key=lambda span: span[0])
    return index > 0 and offset < spans[index - 1][1]


class _Reindex:
    def __init__(self, archive: Archive, inventory: Inventory) -> None:
        self.store = archive.store
        self.inventory = inventory
        self.result = Reindexed()
        self._adopted: list[str] = []
        self._damaged = damaged_records(archive.store)
        self._intact: list[str] = []  # objects with a sound copy of a damaged record
        self._sidecars: list[Sidecar] = []  # without their rows

    def look(self) -> None:
        inventory, store = self.inventory, self.store
        files = [info.key for info in store.list("catalog/")]
        inventory.list_store(store)
        try:
            inventory.load_catalog(store)
            # Data files with no log are a broken table too.
            broken = any("/day=" in key for key in files) and Catalog(store).delta() is None
        except StoreError:
            broken = True
        if broken:
            self.result.set_aside = set_catalog_aside(store)
            inventory.list_store(store)
            inventory.load_catalog(store)
        inventory.create("found", "source")
        inventory.db.executescript(
            f"INSERT INTO found SELECT {NAMES}, {Source.CATALOG} FROM rows;"
            "CREATE TABLE cut (key);"
            "CREATE INDEX found_id ON found (record_id);"
            'CREATE INDEX found_object ON found ("object")'
        )
        # Always, since the run that set a catalog aside may have been killed.
        inventory.insert("found", salvaged_rows(store), int(Source.SALVAGE))

    def gather(self, progress: Callable[[int, int], None]) -> None:
        inventory, bare = self.inventory, []
        # Those that were committed between the listing and the reading of the catalog.
        for (key,) in [*inventory.db.execute("SELECT key FROM objects WHERE size IS NULL")]:
            if info := self.store.stat(key):
                inventory.db.execute("UPDATE objects SET size = ? WHERE key = ?", (info.size, key))
        total = inventory.value("SELECT count(*) FROM objects")
        for done, held in enumerate(inventory.objects()):
            progress(done, total)
            if self._being_committed(held.key):
                self.result.uncommitted_objects += 1
                inventory.db.execute('DELETE FROM found WHERE "object" = ?', (held.key,))
                continue
            try:
                sidecar = read_sidecar(self.store, held.key)
            except (MissingError, DamageError):
                bare.append(held)
            else:
                self._drop_wrong(held.key, sidecar.rows)
                inventory.insert("found", sidecar.rows, int(Source.SIDECAR))
                if held.size != sidecar.size or self._altered(sidecar):
                    inventory.db.execute("INSERT INTO cut VALUES (?)", (held.key,))
        for held in bare:  # last, so that they can learn from all other copies of their rows
            self._read(held)

    def _altered(self, sidecar: Sidecar) -> bool:
        """Only the objects that hold a copy of what `verify --repair` has named are read."""
        if self._damaged.isdisjoint(row.record_id for row in sidecar.rows):
            return False
        with suppress(MissingError, ColdError):
            if has_checksum(self.store, sidecar.object, sidecar.sha256):
                self._intact.append(sidecar.object)
                return False
        return True

    def _drop_wrong(self, key: str, right: list[Capture]) -> None:
        """A row that gives another id to the record at one of these places is corrupt."""
        ids = {(row.offset, row.inner_offset): row.record_id for row in right}
        db = self.inventory.db
        sql = 'SELECT rowid, record_id, "offset", inner_offset FROM found WHERE "object" = ?'
        rows = db.execute(sql, (key,)).fetchall()
        wrong = [(n,) for n, own, *place in rows if ids.get((place[0], place[1]), own) != own]
        db.executemany("DELETE FROM found WHERE rowid = ?", wrong)

    def _being_committed(self, key: str) -> bool:
        if (since := self.inventory.pending.get(key)) is None:
            return False
        if now() - since < ABANDONED_AFTER:
            return not self.inventory.value('SELECT 1 FROM rows WHERE "object" = ?', key)
        self._adopted.append(key)
        return False

    def _read(self, held: Held) -> None:
        known = [*self.inventory.select('found WHERE "object" = ?', held.key)]
        try:
            derived = rederive(
                self.store, held.key, {(r.span_offset, r.inner_offset) for r in known}
            )
        except (MissingError, ColdError) as error:
            reason = _COLD if isinstance(error, ColdError) else _MISSING
            self.result.unread.append(Unread(held.key, reason))
            return
        spans = sorted((row.span_offset, row.span_offset + row.span_length) for row in known)
        for row, content_id in zip(derived.rows, derived.content_ids, strict=True):
            # What is left of a damaged exchange must not replace the row for all of it.
            if not (derived.damage and _covers(spans, row.offset)):
                self.inventory.insert(
                    "found", [self._informed(row, content_id)], int(Source.OBJECT)
                )
        if derived.damage:  # a new sidecar would vouch for the damaged bytes
            reason = f"it is damaged at offset {derived.damage[0].offset}"
            self.result.unread.append(Unread(held.key, reason))
        else:
            self._sidecars.append(Sidecar(held.key, derived.size, derived.sha256, []))

    def _informed(self, row: Capture, content_id: str) -> Capture:
        """Another row for the record knows what its bytes do not, such as its first segment."""
        place = {name: getattr(row, name) for name in _PLACE}
        for record_id in (content_id, row.record_id):
            where = "found WHERE record_id = ? ORDER BY source LIMIT 1"
            if known := next(self.inventory.select(where, record_id), None):
                if same_record(known, row):
                    return replace(known, **place)
                return replace(row, record_id=content_id)
        return row

    def write_sidecars(self) -> None:
        for facts in self._sidecars:
            key = facts.object
            if self.inventory.value('SELECT 1 FROM chosen WHERE "object" = ?', key):
                where = 'found WHERE "object" = ? AND source = ? ORDER BY rowid'
                rows = [*self.inventory.select(where, key, int(Source.OBJECT))]
                if self.store.stat(sidecar_key(key)):
                    set_aside(self.store, [sidecar_key(key)])
                write_sidecar(self.store, replace(facts, rows=rows))
                self.result.sidecars_rebuilt += 1

    def _day(self, old: Catalog, day: str) -> Iterator[Any]:
        bounds = (micros(parse_time(day, end=end)) for end in (False, True))
        chosen = self.inventory.select('chosen WHERE "time" BETWEEN ? AND ?', *bounds)
        known = " UNION ".join(
            f"SELECT 1 FROM {t} WHERE record_id = ?1" for t in ("chosen", "rows")
        )
        current = old.rows(f'"day" = {literal(day)}')
        rows = chain(chosen, (r for r in current if not self.inventory.value(known, r.record_id)))
        while some := [*islice(rows, _BATCH)]:
            yield old.batch(some)

    def swap(self, confirm: Callable[[], None]) -> None:
        times = self.inventory.db.execute('SELECT "time" FROM changed')
        days = {from_micros(time).date().isoformat() for (time,) in times}

        def still_ours() -> None:
            confirm()
            pending = pending_objects(self.store) if self._adopted else {}
            for key in self._adopted:
                if pending.get(key) != self.inventory.pending[key]:
                    raise BusyError(f"The writer of {key} has come back: run `reindex` again")

        replace_days(Catalog(self.store), days, self._day, still_ours)
        for key in self._adopted:
            clear_pending(self.store, key)
        moved = 'SELECT record_id FROM chosen JOIN changed USING (record_id) WHERE "object" = ?'
        for key in self._intact:
            mark_sound(self.store, (found for (found,) in self.inventory.db.execute(moved, (key,))))

    def count(self, spare: set[str]) -> None:
        result, value = self.result, self.inventory.value
        result.captures = value(f"SELECT count(*) FROM chosen WHERE type IN {CAPTURE_TYPES}")
        result.objects = value('SELECT count(DISTINCT "object") FROM chosen')
        new = "SELECT count(*) FROM chosen WHERE record_id NOT IN (SELECT record_id FROM rows)"
        result.rows_added = value(new)
        kept = value("SELECT count(*) FROM chosen") - result.rows_added
        result.duplicates_removed = value("SELECT count(*) FROM rows") - kept
        differing = f"SELECT {NAMES} FROM chosen EXCEPT SELECT {NAMES} FROM rows"
        result.rows_corrected = value(f"SELECT count(*) FROM ({differing})") - result.rows_added
        result.missing_objects = value(f'SELECT count(DISTINCT "object") FROM {_IN_MISSING}')
        salvaged = 'SELECT "object" FROM chosen EXCEPT SELECT key FROM objects'
        result.unread += [Unread(key, _MISSING) for (key,) in self.inventory.db.execute(salvaged)]
        for unread in result.unread:
            rows = [*self.inventory.select('chosen WHERE "object" = ?', unread.object)]
            unread.rows_kept = len(rows)
            whole = [row for row in rows if row.type in ("response", "resource")] or rows
            if whole and unread.reason == _COLD:
                unread.command = export_command(self.store.location, whole[0])
        result.unread = [u for u in result.unread if u.rows_kept or u.object not in spare]


def reindex(
    archive: Archive,
    configuration: Configuration,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Reindexed:
    """Raises BusyError while a rearrange runs. It never starts a restore."""
    with open_inventory() as inventory:
        job = _Reindex(archive, inventory)
        with archive.store.lock("catalog") as confirm:
            job.look()
            job.gather(progress)
            retired, strays = leftovers(inventory, archive.store)
            choose(inventory, retired, strays)
            job.write_sidecars()
            job.swap(confirm)
        job.count(retired | strays)
        lost = damaged_records(archive.store)
        lost.update(row.record_id for row in inventory.select(_IN_MISSING))
        # Those whose originals the catalog no longer has must be fetched whole next time, too.
        absent = (
            "SELECT refers_to FROM chosen WHERE refers_to NOT IN (SELECT record_id FROM chosen)"
        )
        lost.update(record_id for (record_id,) in inventory.db.execute(absent))
        captures = inventory.select(f'chosen WHERE type IN {CAPTURE_TYPES} ORDER BY "time"')
        rebuild_history(archive, configuration, captures, lost)
    return job.result
