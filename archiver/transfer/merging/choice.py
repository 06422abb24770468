"""Decides which of the source's rows are to be copied. It reads catalogs, and no object."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from archiver.archive.core import Archive
from archiver.archive.erasures import list_erasures
from archiver.archive.tombstones import Tombstones, mark, mark_of, read_tombstones
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.catalog.scratch.export_list import ExportList
from archiver.transfer.importing.lost import lost_among
from archiver.warc.describe import IMPORTED
from archiver.warc.record import is_content_id

_BATCH = 20_000


@dataclass
class Choice:
    """Counts are of captures. The sets hold record ids, and are nearly always empty."""

    rows: ExportList
    captures: int = 0
    already_held: int = 0
    erased: int = 0
    repeating_erased: int = 0  # revisits whose payload is one that was erased
    ids_taken: set[str] = field(default_factory=set)  # by other records of the target
    replacing: set[str] = field(default_factory=set)  # rows of the target that cannot be read


@dataclass(frozen=True)
class Erased:
    """The tombstones of both archives."""

    by_order: Tombstones
    by_retention: Tombstones

    @classmethod
    def in_either(cls, *archives: Archive) -> "Erased":
        """Raises DamageError, since a merge must not go on without them."""
        found = {False: Tombstones(), True: Tombstones()}
        for archive in archives:
            for erasure in list_erasures(archive.store):
                found[erasure.retention] |= read_tombstones(archive.store, [erasure.id])
        return cls(found[False], found[True])

    def covers(self, row: Capture) -> bool:
        """Whether the row's record must not be copied."""
        return self.by_order.covers(row) or self.by_retention.covers(row)

    def is_rewritten(self, row: Capture) -> bool:
        """Whether an erasure changed the record, so that two archives may differ on it."""
        name = mark_of(row)
        return name in self.by_order.rewritten or name in self.by_retention.rewritten


def _names_one_of(revisit: Capture, tombstones: Tombstones) -> bool:
    if not (tombstones.erased and revisit.refers_to and revisit.refers_to_time):
        return False
    url = revisit.refers_to_url or revisit.url
    return mark(revisit.refers_to, url, revisit.refers_to_time) in tombstones.erased


def _is_foreign(row: Capture) -> bool:
    """Other tools may give one id to several records, on any day. Ours are random."""
    return row.crawl == IMPORTED


def _count(rows: list[Capture]) -> int:
    return sum(row.type in CAPTURE_TYPES for row in rows)


class Chooser:
    """With `mends`, a row that the target has and cannot read counts as one that it lacks."""

    def __init__(
        self, source: Archive, target: Archive | None, erased: Erased, mends: bool
    ) -> None:
        self._source, self._target, self._erased, self._mends = source, target, erased, mends

    def choose(self, rows: Iterator[Capture], chosen: ExportList) -> Choice:
        """Adds to `chosen` the rows that the target lacks."""
        choice = Choice(chosen)
        while batch := [*islice(rows, _BATCH)]:
            kept = [row for row in batch if not self._erased.covers(row)]
            lacking = self._lacking(kept, choice)
            readable = self._without_erased_payloads(lacking)
            choice.erased += _count(batch) - _count(kept)
            choice.already_held += _count(kept) - _count(lacking)
            choice.repeating_erased += _count(lacking) - _count(readable)
            choice.captures += _count(readable)
            chosen.add(readable, matched=True)
            chosen.add(self._lacking(self._thinned_originals(readable), choice), matched=False)
        return choice

    def _is_same(self, held: Capture, row: Capture) -> bool:
        if (held.url, held.time) != (row.url, row.time):
            return False
        return held.digest == row.digest or not _is_foreign(row) or self._erased.is_rewritten(row)

    def _lacking(self, rows: list[Capture], choice: Choice) -> list[Capture]:
        if self._target is None or not rows:
            return rows
        days = None if any(map(_is_foreign, rows)) else {row.day for row in rows}
        found = [*self._target.catalog.records((row.record_id for row in rows), days)]
        held = {row.record_id: row for row in found}
        same = {
            row.record_id: other
            for row in rows
            if (other := held.get(row.record_id)) and self._is_same(other, row)
        }
        if self._mends:
            # A merge that was killed while it replaced a lost row has left that row beside its own.
            doubled = {name for name, n in Counter(r.record_id for r in found).items() if n > 1}
            lost = lost_among(self._target, [*same.values()]) | doubled.intersection(same)
            choice.replacing |= lost
        others = [row for row in rows if row.record_id not in same]
        others = self._without_renamed(others, held)
        choice.ids_taken.update(row.record_id for row in others if row.record_id in held)
        return others + [row for row in rows if row.record_id in choice.replacing]

    def _without_renamed(self, rows: list[Capture], held: dict[str, Capture]) -> list[Capture]:
        """A record whose id was taken has one made from its bytes, perhaps in one archive only."""
        assert self._target is not None
        foreign = [row for row in rows if _is_foreign(row)]
        twins = defaultdict(list)
        for other in self._target.catalog.at({r.url for r in foreign}, {r.day for r in foreign}):
            twins[other.type, other.url, other.time, other.digest].append(other.record_id)

        def is_renamed(row: Capture) -> bool:
            ids = twins.get((row.type, row.url, row.time, row.digest), ())
            if is_content_id(row.record_id):  # then one of that kind would be the very same id
                return not all(map(is_content_id, ids))
            return row.record_id in held and any(map(is_content_id, ids))

        return [row for row in rows if not is_renamed(row)]

    def _without_erased_payloads(self, rows: list[Capture]) -> list[Capture]:
        """A revisit of what was erased would bring its title back, and could not be read."""
        doubtful = {row.record_id: row for row in rows if _names_one_of(row, self._erased.by_order)}
        digests = {row.digest for row in doubtful.values() if row.digest}
        others = self._target.catalog.with_digests(digests) if self._target else ()
        kept = {row.digest for row in others if not self._erased.covers(row)}
        return [row for row in rows if row.record_id not in doubtful or row.digest in kept]

    def _thinned_originals(self, rows: list[Capture]) -> list[Capture]:
        """Retention never costs a revisit its original, so one that is needed again comes back."""
        needing = [row for row in rows if _names_one_of(row, self._erased.by_retention)]
        ids = {row.refers_to or "" for row in needing}
        days = {row.refers_to_time.date().isoformat() for row in needing if row.refers_to_time}
        found = self._source.catalog.records(ids, days)
        return [row for row in found if not self._erased.by_order.covers(row)]
