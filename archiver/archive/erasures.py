"""The list of erasures, which is both the audit trail and the work that is left.

While an erasure is pending, a block hides the captures that its tombstones name, and its entry may
hold a pattern. Once it is done, neither is left. `upkeep/erase/` does the work.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any

from archiver.archive.blocks import hide_erasure
from archiver.archive.core import Archive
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
from archiver.warc.segment import new_object_id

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

    @property
    def order_time(self) -> datetime:
        return from_iso(self.ordered)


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


def _change(store: Store, change: Callable[[list[Erasure]], list[Erasure]]) -> list[Erasure]:
    return _parse(update_document(store, KEY, lambda found: [*map(asdict, change(_parse(found)))]))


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
        others = [entry for entry in entries if entry.id != erasure.id]
        return sorted([*others, known], key=lambda entry: (entry.ordered, entry.id))

    _change(archive.store, pending)
    count = len(add_tombstones(archive.store, erasure.id, tombstones).erased)
    hide_erasure(archive.store, erasure.id, count)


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
    for entry in list_erasures(source):
        theirs, ours = (read_tombstones(store, [entry.id]) for store in (source, target.store))
        if entry.id not in known or not theirs.erased <= ours.erased:
            # With its pattern, it would also take captures that only the target ever had.
            open_erasure(target, replace(entry, pattern=None, **NO_PROGRESS), theirs)
            count += 1
    return count
