"""Deletes what was replaced, and what a killed round wrote but never committed.

An object goes only when no row points at it and each of its records is being erased, or is
catalogued in an object that is whole. Its sidecar goes first: `reindex` believes sidecars, and must
never find the sidecar of a pack that is gone.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from archiver.archive.core import Archive
from archiver.archive.damage import damaged_records, has_checksum
from archiver.archive.erasures import pending_tombstones
from archiver.archive.tombstones import mark
from archiver.catalog.regrouping import holders_between, objects_in_use
from archiver.catalog.sidecar import read_facts, sidecar_key
from archiver.catalog.sidecar_columns import read_columns
from archiver.errors import ColdError, DamageError, MissingError
from archiver.store.base import ObjectInfo
from archiver.store.survey import stat_each
from archiver.times import from_iso, iso, now
from archiver.upkeep.rearrange.journal import RearrangeJournal
from archiver.warc.reader import is_dense

_STRAYS_WATCHED = timedelta(days=1)  # a cluster's task can outlive its job, and write late
_MOST_IDS = 100_000


def settle(archive: Archive, journal: RearrangeJournal, swapped_in: Collection[str] = ()) -> None:
    """Ends the journal's round. The catalog tells how far it came, also after a `reindex`.

    It is not asked about `swapped_in`, since a search for those would read all of the day's packs.
    """
    if journal.outputs:
        unknown = {*journal.sources, *journal.outputs}.difference(swapped_in)
        used, time = objects_in_use(archive.catalog, unknown).union(swapped_in), iso(now())
        journal.retired |= {key: time for key in journal.sources if key not in used}
        journal.strays |= {key: time for key in journal.outputs if key not in used}
        journal.sources, journal.outputs = [], []
        journal.save(archive.store)


@dataclass
class _Check:
    """The records of several objects, to be found with one pass over the catalog."""

    erasing: frozenset[str]
    records: dict[str, list[str]] = field(default_factory=dict)
    times: list[datetime] = field(default_factory=list)
    segments: set[str] = field(default_factory=set)
    count: int = 0

    def add(self, archive: Archive, key: str) -> None:
        size = read_facts(archive.store, key)["size"]
        texts = ["record_id", "time", "segment", *(["url"] if self.erasing else [])]
        rows = read_columns(archive.store, key, texts, ["span_offset", "span_length"])
        ids = rows["record_id"].to_pylist()
        # The rows of a dense pack share spans.
        if not ids or (
            not is_dense(key)
            and pc.min(rows["span_offset"]).as_py() + pc.sum(rows["span_length"]).as_py() != size
        ):
            raise DamageError(sidecar_key(key), 0, "its rows do not cover the object")
        if self.erasing:
            named = zip(ids, rows["url"].to_pylist(), rows["time"].to_pylist(), strict=True)
            ids = [i for i, url, time in named if mark(i, url, from_iso(time)) not in self.erasing]
        self.records[key] = ids
        self.times += map(from_iso, pc.min_max(rows["time"]).as_py().values())
        self.segments.update(rows["segment"].drop_null().unique().to_pylist())
        self.count += len(ids)

    def lacking(self, archive: Archive, whole: dict[str, bool]) -> Iterator[tuple[str, int]]:
        """Each object, with the number of its records that are nowhere else.

        `whole` keeps the verdicts on holders from one check to the next.
        """
        if not self.records:
            return
        pa.default_memory_pool().release_unused()  # what the sidecars took
        holders: dict[str, str | None] = {i: None for ids in self.records.values() for i in ids}
        keys: dict[str, str] = {}
        # Rows keep their segment, which rules out most of a day. A rebuilt row may have lost it.
        for segments in (self.segments, None) if self.segments else (None,):
            period = min(self.times), max(self.times)
            for record_id, key in holders_between(archive.catalog, *period, segments):
                if record_id in holders and key not in self.records:
                    holders[record_id] = keys.setdefault(key, key)
            if None not in holders.values():
                break
        suspect = {holders.get(record_id) for record_id in damaged_records(archive.store)}
        for key, info in stat_each(archive.store, keys).items():
            if key not in whole or key in suspect:
                whole[key] = _whole(archive, info, key in suspect)
        present = {key for key in keys if whole.get(key)}
        for key, ids in self.records.items():
            yield key, sum(holders[record_id] not in present for record_id in ids)


def _whole(archive: Archive, info: ObjectInfo, suspect: bool) -> bool:
    """Where reading costs money, only what `verify --repair` has named is read."""
    store = archive.store
    try:
        facts = read_facts(store, info.key)
        if facts["size"] != info.size:
            return False
        return (store.billed and not suspect) or has_checksum(store, info.key, facts["sha256"])
    except (MissingError, DamageError, ColdError):
        return False


def _objections(archive: Archive, keys: list[str]) -> dict[str, str]:
    """Why some of these objects must stay."""
    erasing = pending_tombstones(archive.store).erased
    objections, check, whole = {}, _Check(erasing), dict[str, bool]()
    for key in keys:
        try:
            check.add(archive, key)
        except (MissingError, DamageError) as error:
            objections[key] = str(error)
        if check.count >= _MOST_IDS or key == keys[-1]:
            for checked, count in check.lacking(archive, whole):
                if count:
                    objections[checked] = f"{count:,} of its records are in no other whole object"
            check = _Check(erasing)
    return objections


def delete_due(
    archive: Archive, journal: RearrangeJournal, grace: float, confirm: Callable[[], None]
) -> tuple[int, dict[str, str]]:
    """Gives the number of objects deleted, and why any that were due have stayed."""
    store, present = archive.store, now()
    due = [
        k for k, t in journal.retired.items() if (present - from_iso(t)).total_seconds() >= grace
    ]
    if not (due or journal.strays or journal.deleting):
        return 0, {}
    candidates = {*due, *journal.strays, *journal.deleting}
    used = objects_in_use(archive.catalog, candidates)  # `reindex` may have gone back to them
    objects = stat_each(store, candidates - used)
    sidecars = stat_each(store, [sidecar_key(key) for key in candidates - used])
    described = {key for key in candidates if sidecar_key(key) in sidecars}
    # A stray with no sidecar was never finished, and one of `deleting` has been checked.
    unchecked = described.union(
        key for key in due if key in objects and key not in journal.deleting
    )
    kept = _objections(archive, sorted(unchecked))
    journal.deleting = sorted(described.union(objects).difference(kept))
    confirm()
    journal.save(store)
    store.delete(map(sidecar_key, journal.deleting))
    store.delete(journal.deleting)
    deleted, journal.deleting = len(journal.deleting), []
    for key in candidates.intersection(journal.retired):
        del journal.retired[key]
    journal.retired |= dict.fromkeys(kept, iso(present))
    journal.strays = {
        key: since
        for key, since in journal.strays.items()
        if key not in used and key not in kept and present - from_iso(since) < _STRAYS_WATCHED
    }
    journal.save(store)
    return deleted, kept
