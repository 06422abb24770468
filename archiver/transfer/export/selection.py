"""The rows of an export: the visible captures that match, and the originals of their revisits."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Self

from archiver.archive import ledger
from archiver.archive.damage import damaged_records
from archiver.archive.reader import ArchiveReader
from archiver.archive.revisits import BATCH, Usable
from archiver.capture import Capture
from archiver.catalog.scratch.database import scratch_database
from archiver.catalog.scratch.export_list import ExportList, Span
from archiver.store.base import ObjectInfo
from archiver.store.survey import survey
from archiver.times import now
from archiver.transfer.dataset.dataset import Dataset


class Selection:
    """The rows wait in a temporary database, so that memory does not grow with the export."""

    reads_singly = False  # whether each span takes a request of its own

    def __init__(
        self, reader: ArchiveReader, dataset: Dataset, rows: ExportList, needs_objects: bool
    ) -> None:
        self.dataset = dataset
        self.made = now()
        self.objects: dict[str, ObjectInfo] = {}  # empty if no object is needed
        self.missing: set[str] = set()  # objects that are gone
        self.lost = 0  # captures left out, since they or their originals are gone or damaged
        self._hidden_since = 0  # revisits whose originals a block hid a moment ago
        self.unresolved = 0  # revisits that go without an original, since none is catalogued
        self.cold = 0  # rows that were written with no text, since their files are cold
        self._without_rendering = 0
        self._reader = reader
        self._store = reader.archive.store
        self._rows = rows
        self._needs_objects = needs_objects

    @classmethod
    @contextmanager
    def open(
        cls,
        reader: ArchiveReader,
        dataset: Dataset,
        captures: Iterable[Capture],
        *,
        needs_objects: bool = True,
    ) -> Iterator[Self]:
        """Selects these captures of the data set.

        If `needs_objects`, what is missing or damaged is left out and counted.
        """
        with scratch_database() as db:
            rows = ExportList(db)
            rows.add(captures, matched=True)
            selection = cls(reader, dataset, rows, needs_objects)
            selection._fill()
            yield selection

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Capture]:
        """In the order in which they are stored, so that each byte is fetched once."""
        return iter(self._rows)

    @property
    def originals(self) -> int:
        """How many are there only because a revisit needs them."""
        return self._rows.count_unmatched()

    def spans(self) -> Iterator[Span]:
        """The object, offset and length of all that will be read, in the same order."""
        return self._rows.spans() if self._needs_objects else iter(())

    @property
    def hidden(self) -> int:
        """How many captures are left out, since they or their originals are hidden."""
        return self.dataset.hidden + self._hidden_since

    def drop_earlier_originals(self) -> None:
        """Removes the originals that an earlier increment had, so that none comes twice."""
        originals = self._rows.unmatched()
        while some := [*islice(originals, BATCH)]:
            self._rows.remove(self.dataset.in_earlier_increments(some))
        if self._needs_objects:
            self.objects = {key: self.objects[key] for key in self._rows.objects()}

    def _fill(self) -> None:
        self._bring_renderings(lambda row: True)
        self._hidden_since = self._link_revisits(lambda row: True)
        if self._needs_objects:
            self._drop_lost()
        self.unresolved = self._rows.count_without_original() + self._without_rendering

    def _bring_renderings(self, usable: Usable) -> None:
        """Brings in the earlier captures that hold the renderings which others only refer to."""
        lacking, self._without_rendering = self._rows.lacking_renderings(), 0
        while pages := [*islice(lacking, BATCH)]:
            holders = self._reader.rendering_holders(pages, usable)
            self._rows.add(filter(None, holders), matched=False)
            self._without_rendering += holders.count(None)

    def _link_revisits(self, usable: Usable) -> int:
        """Brings in the originals that are lacking. Gives how many revisits had to be removed."""
        removed = 0
        unlinked = self._rows.unlinked_revisits()
        while revisits := [*islice(unlinked, BATCH)]:
            known = self._rows.with_ids(row.refers_to for row in revisits if row.refers_to)
            found = self._reader.originals(revisits, known=known, usable=usable)
            for revisit, (original, catalogued) in zip(revisits, found, strict=True):
                if original is None and catalogued:
                    removed += self._rows.remove_revisits(revisit)
                else:
                    self._rows.link(revisit, original)
        return removed

    def _survey(self, keys: list[str]) -> dict[str, ObjectInfo]:
        return survey(self._store, keys, lambda: ledger.claimed(self._store, ""))

    def _drop_lost(self) -> None:
        """Removes what cannot be read, and finds other originals for the revisits that lose one."""
        keys, damaged = self._rows.objects(), damaged_records(self._store)
        self.objects = self._survey(keys)
        self.missing = set(keys) - set(self.objects)
        if not self.missing and not damaged:
            return
        self.lost += self._rows.remove_objects(self.missing)
        self.lost += self._rows.remove_records(damaged)

        def is_sound(row: Capture) -> bool:
            return row.record_id not in damaged and self._exists(row.object)

        self._bring_renderings(is_sound)
        self.lost += self._link_revisits(is_sound)
        self.objects = {key: self.objects[key] for key in self._rows.objects()}

    def _exists(self, key: str) -> bool:
        if key not in self.objects and key not in self.missing:
            if info := self._store.stat(key):
                self.objects[key] = info
            else:
                self.missing.add(key)
        return key not in self.missing
