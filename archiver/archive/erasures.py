"""The list of erasures, which is both the audit trail and the work that is left.

While an erasure is pending, a block hides its captures, and its entry may
hold a pattern. Once it is done, neither is left. `upkeep/erase/` does the work.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from archiver.archive.blocks import Block, Blocks, hide_erasure
from archiver.archive.core import Archive
from archiver.archive.pending import has_committed_objects
from archiver.archive.tombstones import (
    Tombstones,
    add_tombstones,
    erasure_ids,
    read_tombstones,
)
from archiver.capture import Capture
from archiver.errors import DamageError
from archiver.store.base import Store
from archiver.store.documents import read_document, update_document
from archiver.times import from_iso, iso, now
from archiver.warc.ids import new_object_id

KEY = "erasures.json"
# The fields of an entry that tell how far this archive has come with it.
NO_PROGRESS: dict[str, Any] = {"waiting": None, "failed": None, "tombstones": None}
NO_PROGRESS |= {"restoring": [], "crawls": []}


@dataclass(frozen=True)
class Erasure:
    id: str
    ordered: str
    reason: str | None = None
    pattern: str | None = None  # only while it is pending
    pattern_sha256: str | None = None
    start: str | None = None
    end: str | None = None
    collections: list[str] = field(default_factory=list)
    copies: bool = False
    retention: bool = False  # a collection's rule ordered it, and not a person
    captures: int = 0
    finished: str | None = None
    waiting: str | None = None  # why it is still pending
    restoring: list[str] = field(default_factory=list)  # the objects that it waits for
    failed: str | None = None  # when it last met something that a person must see to
    # The crawls that were under way when its tombstones were last added to, and their number then.
    crawls: list[str] = field(default_factory=list)
    tombstones: int | None = None

    @classmethod
    def new(cls, pattern: str | None = None, **more: Any) -> "Erasure":
        """One that is ordered now, and not yet stored."""
        digest = pattern and hashlib.sha256(pattern.encode(errors="replace")).hexdigest()
        return cls(new_object_id(), iso(now()), pattern=pattern, pattern_sha256=digest, **more)

    @cached_property
    def order_time(self) -> datetime:
        return from_iso(self.ordered)

    @cached_property
    def _period(self) -> list[datetime | None]:
        return [from_iso(time) if time else None for time in (self.start, self.end)]

    def has_moment(self, time: datetime, collection: str) -> bool:
        """Whether the period and the collections take in something of this time and collection."""
        start, end = self._period
        if (start and time < start) or (end and time > end):
            return False
        return not self.collections or collection in self.collections

    def is_in_time(self, row: Capture) -> bool:
        """As `has_moment`, but what was captured after the order stays."""
        return row.time <= self.order_time and self.has_moment(row.time, row.collection)


def _parse(found: Any) -> list[Erasure]:
    try:
        return [Erasure(**entry) for entry in found or []]
    except TypeError:
        raise DamageError(KEY, 0, "it is no list of erasures") from None


def list_erasures(store: Store) -> list[Erasure]:
    """All of them, oldest first."""
    return _parse(read_document(store, KEY))


def pending_erasures(store: Store) -> list[Erasure]:
    """Those that are not done, oldest first."""
    return [erasure for erasure in list_erasures(store) if not erasure.finished]


def pending_tombstones(store: Store) -> Tombstones:
    """Those of all pending erasures."""
    return read_tombstones(store, (erasure.id for erasure in pending_erasures(store)))


def with_erasures(blocks: Blocks, store: Store) -> Blocks:
    """The blocks, ready to decide on captures too.

    A running crawl may commit a capture from before the order, which has no tombstone yet. So the
    patterns count as well.
    """
    ids = {block.erasure for block in blocks.entries if block.erasure}
    if not ids:
        return blocks
    tombstones = read_tombstones(store, ids)
    orders = [
        (erasure, Blocks([Block(erasure.pattern, True, erasure.ordered)]))
        for erasure in list_erasures(store)
        if erasure.id in ids and erasure.pattern
    ]
    blocks.is_being_erased = lambda row: (
        tombstones.covers(row)
        or any(erasure.is_in_time(row) and urls.hides(row.url) for erasure, urls in orders)
    )
    return blocks


def _change(store: Store, change: Callable[[list[Erasure]], list[Erasure]]) -> list[Erasure]:
    return _parse(update_document(store, KEY, lambda found: [*map(asdict, change(_parse(found)))]))


def _with(entries: list[Erasure], erasure: Erasure) -> list[Erasure]:
    others = [entry for entry in entries if entry.id != erasure.id]
    return sorted([*others, erasure], key=lambda entry: (entry.ordered, entry.id))


def update_erasure(store: Store, erasure: str, **values: Any) -> Erasure:
    """Changes these fields of the entry with this id, and gives it."""
    entries = _change(
        store, lambda old: [replace(e, **values) if e.id == erasure else e for e in old]
    )
    return next(entry for entry in entries if entry.id == erasure)


def open_erasure(archive: Archive, erasure: Erasure, tombstones: Tombstones) -> None:
    """Makes an erasure pending, be it new or done, and hides what its tombstones name."""
    archive.raise_format()  # release 0.1.0 would show the captures, and import them again

    def pending(entries: list[Erasure]) -> list[Erasure]:
        known = next((entry for entry in entries if entry.id == erasure.id), erasure)
        if known.finished:
            known = replace(known, finished=None)
        return _with(entries, known)

    stored = next(entry for entry in _change(archive.store, pending) if entry.id == erasure.id)
    count = len(add_tombstones(archive.store, erasure.id, tombstones).erased)
    hide_erasure(archive.store, erasure.id, stored.ordered, count)


def reopen_erasures(archive: Archive, rows: Callable[[str], Iterable[Capture]]) -> int:
    """For a job that finds records in objects: makes the erasures pending that any belongs to.

    `rows` gives those of a day. Dropping them instead would leave their words in the objects, and
    revisits without their originals. Gives the number of erased records among them.
    """
    entries, total = {entry.id: entry for entry in list_erasures(archive.store)}, 0
    for erasure in erasure_ids(archive.store):
        its = read_tombstones(archive.store, [erasure])
        if count := sum(its.covers(row) for day in its.days for row in rows(day)):
            entry = entries.get(erasure) or Erasure(erasure, iso(now()))
            open_erasure(archive, entry, its)
            total += count
    return total


def copy_erasures(source: Store, target: Archive) -> int:
    """Makes another archive's erasures pending in this one. Gives the number that were new.

    Call it before copying any record, and leave out what `tombstones_among` names. Then
    `upkeep.erase.job.finish_erasures`, or the next tick, removes what the target held already.
    """
    count, known = 0, {entry.id for entry in list_erasures(target.store)}
    is_empty = not has_committed_objects(target.store) and target.log.delta() is None
    for entry in list_erasures(source):
        theirs, ours = (read_tombstones(store, [entry.id]) for store in (source, target.store))
        if entry.id in known and theirs.is_within(ours):
            continue
        count += 1
        if is_empty and entry.finished and entry.id not in known:
            _add_finished(target, entry, theirs)
        else:  # With its pattern, it would also take captures that only the target ever had.
            open_erasure(target, replace(entry, pattern=None, **NO_PROGRESS), theirs)
    return count


def _add_finished(archive: Archive, erasure: Erasure, tombstones: Tombstones) -> None:
    """A first backup or a restore has nothing to erase, and keeps the audit entry as it is."""
    archive.raise_format()
    add_tombstones(archive.store, erasure.id, tombstones)
    _change(archive.store, lambda entries: _with(entries, erasure))
