"""Gathers records for one segment, and commits those that the archive does not hold yet."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from archiver.archive.core import Archive
from archiver.archive.tombstones import mark, mark_of, tombstones_among
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.transfer.importing.lost import drop_older, lost_among
from archiver.transfer.importing.plain import Span
from archiver.transfer.importing.rows import row_of
from archiver.warc.compose import warcinfo
from archiver.warc.compress import member, streamed_member
from archiver.warc.describe import main_record
from archiver.warc.foreign import COLLECTION, ID_ENDING, IMPORTED_FROM, same_record, strict_digest
from archiver.warc.ids import new_object_id
from archiver.warc.record import Record
from archiver.warc.segment import SUFFIX, WarcFile, segment_key

_WHOLE_IN_MEMORY = 8 << 20

OnCommit = Callable[[list[Capture], Path], None]  # gets a segment's rows, and its local file


@dataclass(slots=True)
class _Part:
    """A record as the row that it would get if it stood alone, placed in the spool."""

    row: Capture
    content_id: str
    strict_digest: str | None

    def is_held_as(self, held: Capture) -> bool:
        return same_record(held, self.row, self.strict_digest)

    def marks(self) -> list[str]:
        """What a tombstone may call it."""
        return [mark(i, self.row.url, self.row.time) for i in (self.row.record_id, self.content_id)]


def _lacks(held: Capture, main: Capture, companion: Capture) -> bool:
    """Whether an exchange came in without this record, as from a damaged copy of its file."""
    if companion.type == "request":
        return held.method is None and main.method is not None
    alone = held.offset + held.length == held.span_offset + held.span_length
    return alone and held.inner_offset is None and companion.offset > main.offset


class Batch:
    """The records that will make the next segment, compressed into a spool on disk."""

    def __init__(
        self,
        archive: Archive,
        folder: Path,
        level: int,
        confirm: Callable[[], None],
        on_commit: OnCommit,
    ) -> None:
        self._confirm = confirm
        self._on_commit = on_commit
        self._archive = archive
        self._folder = folder
        self._level = level
        self.spool = Span(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self.groups: list[tuple[_Part, list[_Part]]] = []  # a main record, and all in order
        self._sources: dict[str, None] = {}
        self._held: dict[str, Capture] = {}
        self.erased = 0  # captures that were left out for their tombstones, in all batches
        self._again: set[str] = set()  # the ids of lost records that this batch brings back

    def add(self, group: list[Record], collection: str | None, source: str) -> Capture:
        """Spools the records of one exchange, and gives the row that it would get."""
        for record in group:
            record.offset, record.inner_offset = self.spool.size, None
            if record.block.size > _WHOLE_IN_MEMORY:
                for piece in streamed_member(record.serialized()):
                    self.spool.append(piece)
            else:
                self.spool.append(member(b"".join(record.serialized()), self._level))
            record.length = self.spool.size - record.offset
        main = main_record(group)
        parts = [
            _Part(row_of(group if r is main else [r], ""), r.content_id, strict_digest(r))
            for r in group
        ]
        for part in parts:
            part.row.collection = collection or part.row.collection
        self.groups.append((parts[group.index(main)], parts))
        self._sources[Path(source).name] = None
        return self.groups[-1][0].row

    def _obey_tombstones(self) -> None:
        """Leaves out what was erased, and the earlier form of a record that named such a thing."""
        marks = (name for main, _ in self.groups for name in main.marks())
        found = tombstones_among(self._archive.store, marks)
        if not (found.erased or found.rewritten):
            return
        changed = [main for main, _ in self.groups if found.rewritten.intersection(main.marks())]
        ids = [name for main in changed for name in (main.row.record_id, main.content_id)]
        rows = [*self._archive.catalog.records(ids, {main.row.day for main in changed})]
        lost = lost_among(self._archive, rows)  # any form of those is better than none
        held = {mark_of(row) for row in rows if row.record_id not in lost}
        kept = []
        for main, parts in self.groups:
            if found.erased.intersection(main.marks()):
                self.erased += main.row.type in CAPTURE_TYPES
            elif not found.rewritten.intersection(held, main.marks()):
                kept.append((main, parts))
        self.groups = kept

    def _load_held(self) -> set[str]:
        """Gives the ids that have several rows.

        Ids are sought on all days, since a tool that repeats one may do so at any time.
        """
        catalog = self._archive.catalog
        parts = [part for _, group in self.groups for part in group]
        ids = {part.row.record_id for part in parts}
        rows = [*catalog.records(ids, None)]
        self._held = {row.record_id: row for row in rows}
        taken = {
            part.content_id
            for part in parts
            if (held := self._held.get(part.row.record_id)) and not part.is_held_as(held)
        }
        renamed = [*catalog.records(taken - ids, None)]
        self._held |= {row.record_id: row for row in renamed}
        counts = Counter(row.record_id for row in rows + renamed)
        return {record_id for record_id, count in counts.items() if count > 1}

    def _find(self, part: _Part) -> Capture | None:
        held = self._held.get(part.row.record_id)
        return held if held and part.is_held_as(held) else self._held.get(part.content_id)

    def _new(self) -> Iterator[tuple[_Part, list[_Part]]]:
        """Each row that is to be added, with the records that it covers."""
        doubled = self._load_held()
        found = [held for main, _ in self.groups if (held := self._find(main))]
        # An import that was killed while it replaced a lost row has left that row beside its own.
        lost = lost_among(self._archive, found) | doubled
        for main, parts in self.groups:
            held = self._find(main)
            if held and held.record_id in lost and held.record_id not in self._again:
                main.row.record_id, main.row.collection = held.record_id, held.collection
                self._again.add(held.record_id)
                del self._held[held.record_id]
                held = None
            fresh = [part for part in parts if self._find(part) is None]
            if held is None:
                new = [(main, fresh)]
            else:
                new = [(part, [part]) for part in fresh if _lacks(held, main.row, part.row)]
            for part, group in new:
                if part.row.record_id in self._held:  # other records' rows must not share an id
                    part.row.record_id = part.content_id
                self._held[part.row.record_id] = part.row
                yield part, group

    def _fill_revisits(self, rows: list[Capture]) -> None:
        """Other tools' revisits do not say how large their payload is, or what it is called."""
        bare = [row for row in rows if row.type == "revisit" and row.digest]
        digests = {row.digest for row in bare if row.digest}
        originals = {row.digest: row for row in self._archive.catalog.with_digests(digests)}
        originals |= {row.digest: row for row in rows if row.type in ("response", "resource")}
        for row in bare:
            if original := originals.get(row.digest):
                row.size, row.mime = row.size or original.size, row.mime or original.mime
                row.description = original.description
                if not (row.rendered or original.rendered):  # else the title is of one page alone
                    row.title = original.title

    def commit(self, collection: str | None) -> list[Capture]:
        """Gives the rows that were added, and leaves the batch empty."""
        self._obey_tombstones()
        new = [*self._new()]
        if self._again:
            with self._archive.store.lock("catalog") as confirm:
                rows = self._write(new, collection)
                drop_older(self._archive, (r for r in rows if r.record_id in self._again), confirm)
        else:
            rows = self._write(new, collection) if new else []
        self.spool.clear()
        self.groups, self._sources, self._held, self._again = [], {}, {}, set()
        return rows

    def _write(self, new: list[tuple[_Part, list[_Part]]], collection: str | None) -> list[Capture]:
        segment = new_object_id() + ID_ENDING
        key, file = segment_key(segment), WarcFile(self._folder / f"{segment}{SUFFIX}")
        about = {IMPORTED_FROM: " ".join(ascii(name) for name in self._sources)}
        if collection:
            about[COLLECTION] = collection
        try:
            file.append(warcinfo(file.path.name, about).members(self._level))
            rows = []
            for main, parts in new:
                row = replace(main.row, object=key, span_offset=file.size)
                for part in parts:
                    start = part.row.offset
                    place = file.append(self.spool.chunks(start, start + part.row.length))
                    if part is main:
                        row.offset, row.length = place
                row.span_length = file.size - row.span_offset
                rows.append(row)
            self._fill_revisits(rows)
            self._confirm()
            facts = segment, key, file.path, file.seal()
            self._archive.commit_segment(*facts, rows, self._confirm, is_first_try=True)
            self._on_commit(rows, file.path)
        finally:
            file.abandon()
            file.path.unlink()
        return rows
