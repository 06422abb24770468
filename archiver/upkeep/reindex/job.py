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
from functools import partial
from itertools import filterfalse, groupby, islice
from operator import attrgetter
from typing import Any

from deltalake.transaction import AddAction

from archiver.archive.core import Archive
from archiver.archive.damage import damaged_records, has_checksum, mark_sound
from archiver.archive.erasures import pending_tombstones, reopen_erasures
from archiver.archive.pending import clear_pending, pending_objects
from archiver.capture import WHOLE_TYPES, Capture
from archiver.catalog.captures import Catalog
from archiver.catalog.commits import save_commits
from archiver.catalog.days import DayReader
from archiver.catalog.failures import BrokenTableError
from archiver.catalog.rebuild import replace_table
from archiver.catalog.scratch.candidates import Candidates, FoundIn
from archiver.catalog.scratch.inventory import Inventory, ListedObject, open_inventory
from archiver.catalog.sidecar import Sidecar, read_sidecar, sidecar_key, write_sidecar
from archiver.catalog.swap import replace_days, write_day
from archiver.config.load import Configuration
from archiver.errors import ColdError, DamageError, MissingError
from archiver.store.base import BusyError, Store
from archiver.times import now
from archiver.transfer.export.command import export_command
from archiver.upkeep.inventory import list_objects
from archiver.upkeep.rederive import rederive
from archiver.upkeep.reindex.broken import copy_aside, readable_rows, salvaged_rows
from archiver.upkeep.reindex.choice import lateness, leftovers
from archiver.upkeep.reindex.history import rebuild_history
from archiver.warc.foreign import same_record

# A commit takes seconds. One that was last tried so long ago has lost its writer.
ABANDONED_AFTER = timedelta(hours=1)
_BATCH = 8192
_COLD, _MISSING = "it is cold", "it is missing"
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
class UnreadObject:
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
    erased_records: int = 0  # found in objects, hidden, and to be erased again
    unread: list[UnreadObject] = field(default_factory=list)
    set_aside: str | None = None  # where the broken catalog went


def _covers(spans: list[tuple[int, int]], offset: int) -> bool:
    index = bisect_right(spans, offset, key=lambda span: span[0])
    return index > 0 and offset < spans[index - 1][1]


class _Reindex:
    def __init__(self, store: Store, inventory: Inventory) -> None:
        self.store = store
        self.inventory = inventory
        self.result = Reindexed()
        self._catalog = Catalog(store)
        # Before the objects: whatever is committed later is carried over when the table is new.
        self._old_files = [info.key for info in store.list("catalog/")]
        self._pending = list_objects(inventory, store)
        try:
            self._anew = self._catalog.is_lost()
            inventory.load_catalog(store)
        except BrokenTableError:
            self._anew = True
            inventory.create("rows")
        self.candidates = Candidates(inventory)
        self._adopted: list[str] = []
        self._damaged = damaged_records(store)
        self._intact: list[str] = []  # objects with a sound copy of a damaged record
        self._sidecars: list[Sidecar] = []  # without their rows

    def gather(self, progress: Callable[[int, int], None]) -> None:
        inventory, candidates, without_sidecar = self.inventory, self.candidates, []
        broken_files = self._old_files if self._anew else []
        candidates.add(salvaged_rows(self.store, broken_files), FoundIn.SALVAGE)
        # Some were committed between the listing and the reading of the catalog.
        for key in [held.key for held in inventory.objects() if held.size is None]:
            if info := self.store.stat(key):
                inventory.set_size(key, info.size)
        total = inventory.count_objects()
        for done, held in enumerate(inventory.objects()):
            progress(done, total)
            if self._being_committed(held.key):
                self.result.uncommitted_objects += 1
                candidates.remove_object(held.key)
                continue
            try:
                sidecar = read_sidecar(self.store, held.key)
            except (MissingError, DamageError):
                without_sidecar.append(held)
            else:
                candidates.remove_contradicted(held.key, sidecar.rows)
                candidates.add(sidecar.rows, FoundIn.SIDECAR)
                if held.size != sidecar.size or self._altered(sidecar):
                    candidates.mark_cut(held.key)
        # Last, so that they can learn from all other copies of their rows.
        for held in without_sidecar:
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

    def _being_committed(self, key: str) -> bool:
        if (since := self._pending.get(key)) is None:
            return False
        if now() - since < ABANDONED_AFTER:
            return not self.inventory.rows_in(key)
        self._adopted.append(key)
        return False

    def _read(self, held: ListedObject) -> None:
        known = self.candidates.in_object(held.key)
        try:
            derived = rederive(
                self.store, held.key, {(r.span_offset, r.inner_offset) for r in known}
            )
        except (MissingError, ColdError) as error:
            reason = _COLD if isinstance(error, ColdError) else _MISSING
            self.result.unread.append(UnreadObject(held.key, reason))
            return
        spans = sorted((row.span_offset, row.span_offset + row.span_length) for row in known)
        found = zip(derived.rows, derived.content_ids, derived.strict_digests, strict=True)
        for row, content_id, digest in found:
            # What is left of a damaged exchange must not replace the row for all of it.
            if not (derived.damage and _covers(spans, row.offset)):
                self.candidates.add([self._informed(row, content_id, digest)], FoundIn.OBJECT)
        if derived.damage:  # a new sidecar would vouch for the damaged bytes
            reason = f"it is damaged at offset {derived.damage[0].offset}"
            self.result.unread.append(UnreadObject(held.key, reason))
        else:
            self._sidecars.append(Sidecar(held.key, derived.size, derived.sha256, []))

    def _informed(self, row: Capture, content_id: str, strict_digest: str | None) -> Capture:
        """Another row for the record knows what its bytes do not, such as its first segment."""
        place = {name: getattr(row, name) for name in _PLACE}
        for record_id in (content_id, row.record_id):
            if known := self.candidates.most_trusted(record_id):
                if same_record(known, row, strict_digest):
                    return replace(known, **place)
                return replace(row, record_id=content_id)
        return row

    def write_sidecars(self) -> None:
        for facts in self._sidecars:
            key = facts.object
            if self.candidates.chosen_in(key):
                rows = self.candidates.read_from(key)
                if self.store.stat(sidecar_key(key)):
                    copy_aside(self.store, [sidecar_key(key)])
                    self.store.delete([sidecar_key(key)])
                write_sidecar(self.store, replace(facts, rows=rows))
                self.result.sidecars_rebuilt += 1

    def _day(self, old_rows: DayReader, old: Catalog, day: str) -> Iterator[Any]:
        yield from self._batches(self.candidates.chosen_on(day))
        for batch in old_rows(old, day):  # for the rows that were appended meanwhile
            ids = batch["record_id"].to_pylist()
            yield batch.filter([not self.candidates.was_considered(each) for each in ids])

    def _batches(self, rows: Iterator[Capture]) -> Iterator[Any]:
        while some := [*islice(rows, _BATCH)]:
            yield self._catalog.batch(some)

    def _carry_over(self, key: str) -> Iterator[AddAction]:
        considered = self.candidates.was_considered
        if rows := [row for row in readable_rows(self.store, key) if not considered(row.record_id)]:
            yield from write_day(self._catalog, rows[0].day, self._batches(iter(rows)))

    def _replace(self, confirm: Callable[[], None]) -> None:
        """The old catalog is not touched until all files of the new one are stored."""
        files: list[AddAction] = []
        for day, rows in groupby(self.candidates.chosen(), attrgetter("day")):
            files += write_day(self._catalog, day, self._batches(rows))
        if self._old_files:
            self.result.set_aside = copy_aside(self.store, self._old_files)
        if files or self._old_files:
            replace_table(self._catalog, self._old_files, files, self._carry_over, confirm)

    def swap(self, confirm: Callable[[], None]) -> None:
        def still_ours() -> None:
            confirm()
            pending = pending_objects(self.store) if self._adopted else {}
            for key in self._adopted:
                if pending.get(key) != self._pending[key]:
                    raise BusyError(f"The writer of {key} has come back: run `reindex` again")

        with suppress(BrokenTableError, DamageError):  # the commit feed keeps what can be read
            if not self._catalog.is_lost():
                save_commits(self._catalog)
        if self._anew:
            self._replace(still_ours)
        else:
            days = self.candidates.changed_days()
            rewrite = partial(self._day, DayReader(days))
            replace_days(self._catalog, days, rewrite, still_ours, may_add=True)
        for key in self._adopted:
            clear_pending(self.store, key)
        for key in self._intact:
            mark_sound(self.store, self.candidates.changed_ids_in(key))

    def count(self, spare: set[str]) -> None:
        self.result = result = replace(self.result, **self.candidates.changes()._asdict())
        for key in self.candidates.objects_known_only_from_salvage():
            result.unread.append(UnreadObject(key, _MISSING))
        for unread in result.unread:
            rows = self.candidates.chosen_in(unread.object)
            unread.rows_kept = len(rows)
            whole = [row for row in rows if row.type in WHOLE_TYPES] or rows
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
        with archive.store.lock("catalog") as confirm:
            job = _Reindex(archive.store, inventory)
            job.gather(progress)
            retired, strays = leftovers(inventory, archive.store)
            job.candidates.choose(retired, strays, lateness)
            if job.candidates.need_format_2():  # as when release 0.1.0 imported renderings
                archive.raise_format()
            job.result.erased_records = reopen_erasures(archive, job.candidates.chosen_on)
            job.write_sidecars()
            job.swap(confirm)
        job.count(retired | strays)
        # A page whose original cannot be read must be fetched whole next time.
        lost = damaged_records(archive.store) | job.candidates.unreadable_ids()
        erasing = pending_tombstones(archive.store)
        kept = filterfalse(erasing.covers, job.candidates.chosen_captures())
        rebuild_history(archive, configuration, kept, lost)
    return job.result
