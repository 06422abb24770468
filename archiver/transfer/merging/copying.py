"""Copies rows' records, byte for byte, into new segments of the target.

They are an import's segments, so whatever settles a killed import settles a killed merge too.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from archiver.archive.core import Archive
from archiver.archive.records import Records, record_member
from archiver.capture import Capture
from archiver.config.settings import Settings
from archiver.errors import DamageError
from archiver.transfer.importing.batch import OnCommit
from archiver.transfer.importing.lost import drop_older
from archiver.transfer.merging.choice import Choice, Erased
from archiver.warc.compose import warcinfo
from archiver.warc.describe import IMPORTED
from archiver.warc.foreign import COLLECTION, ID_ENDING, IMPORTED_FROM
from archiver.warc.ids import new_object_id
from archiver.warc.reader import is_dense
from archiver.warc.segment import SUFFIX, WarcFile, segment_key

MOST_ROWS = 20_000  # that wait in memory for their commit
_MOST_OPEN = 64


@dataclass
class Copied:
    """What has been committed."""

    added: Counter[str] = field(default_factory=Counter)  # rows, by record type
    replaced: int = 0  # those of them that the target had lost
    size: int = 0
    segments: list[str] = field(default_factory=list)


class _Segment(WarcFile):
    def __init__(self, folder: Path, about: dict[str, str], level: int) -> None:
        self.id = new_object_id() + ID_ENDING
        super().__init__(folder / f"{self.id}{SUFFIX}")
        self.key = segment_key(self.id)
        self.rows: list[Capture] = []
        self.append(warcinfo(self.path.name, about).members(level))

    def add(self, row: Capture, start: int, main: tuple[int, int]) -> None:
        """Notes that all from `start` on is the row's exchange, with its main record at `main`."""
        placed = replace(row, object=self.key, inner_offset=None, inner_length=None)
        placed.offset, placed.length = main
        placed.span_offset, placed.span_length = start, self.size - start
        self.rows.append(placed)


def _named_collection(row: Capture) -> str | None:
    """The row's collection, if its records may not say it. A segment's warcinfo then has to."""
    was_imported = row.crawl == IMPORTED or (row.segment or ID_ENDING).endswith(ID_ENDING)
    return row.collection if was_imported else None


@dataclass
class Copier:
    """The caller holds the target's import lock, and `confirm` is what that gave."""

    source: Archive
    target: Archive
    settings: Settings
    folder: Path
    choice: Choice
    erased: Erased
    copied: Copied
    confirm: Callable[[], None]
    on_commit: OnCommit
    on_damage: Callable[[Capture, DamageError], None]

    def __post_init__(self) -> None:
        self._records = Records(self.source)
        self._open: dict[str | None, _Segment] = {}

    def copy(self, rows: list[Capture]) -> None:
        """The rows are in stored order, and of one object. Raises MissingError or ColdError."""
        done = 0
        while done < len(rows):
            try:
                if is_dense(rows[done].object):
                    self._copy_from_frame(rows[done])
                    done += 1
                    continue
                for row, pieces in self._records.gzip_members(rows[done:], 0):
                    if row is not rows[done]:  # rows that share their bytes come only once
                        break
                    self._copy_span(row, pieces)
                    done += 1
            except DamageError as error:
                self.on_damage(rows[done], error)
                done += 1

    def _renamed(self, row: Capture) -> Capture | None:
        """The row with an id that is free in the target. None if it was erased under that one."""
        if row.record_id not in self.choice.ids_taken:
            return row
        row = replace(row, record_id=self._records.main(row).content_id)
        return None if self.erased.covers(row) else row

    def _copy_span(self, row: Capture, pieces: Iterable[bytes]) -> None:
        """`pieces` checks all of the span before it gives any of it."""
        if named := self._renamed(row):
            segment = self._segment_for(row)
            start, _ = segment.append(pieces)
            segment.add(named, start, (start + row.offset - row.span_offset, row.length))

    def _copy_from_frame(self, row: Capture) -> None:
        records = [*self._records.exchange(row)]
        if named := self._renamed(row):
            segment = self._segment_for(row)
            level = self.settings.compression
            places = [segment.append(record_member(record, level)) for record in records]
            main = next(n for n, record in enumerate(records) if record.answers_to(row.record_id))
            segment.add(named, places[0][0], places[main])

    def _segment_for(self, row: Capture) -> _Segment:
        segments, collection = self._open.values(), _named_collection(row)
        is_large = sum(segment.size for segment in segments) >= self.settings.segment_size
        is_long = sum(len(segment.rows) for segment in segments) >= MOST_ROWS
        if is_large or is_long or len(segments) > _MOST_OPEN:
            self.commit()
        if collection not in self._open:
            about = {IMPORTED_FROM: f"archive {self.source.id}"}
            about |= {COLLECTION: collection} if collection else {}
            self._open[collection] = _Segment(self.folder, about, self.settings.compression)
        return self._open[collection]

    def commit(self) -> None:
        """Stores what has been copied."""
        for collection, segment in [*self._open.items()]:
            if segment.rows:
                self._commit(segment)
            segment.abandon()
            segment.path.unlink()
            del self._open[collection]

    def _commit(self, segment: _Segment) -> None:
        def store() -> None:
            self.confirm()
            facts = segment.id, segment.key, segment.path, segment.seal()
            self.target.commit_segment(*facts, segment.rows, self.confirm, is_first_try=True)

        if again := [row for row in segment.rows if row.record_id in self.choice.replacing]:
            with self.target.store.lock("catalog") as confirm:
                store()
                drop_older(self.target, again, confirm)
        else:
            store()
        self.copied.added.update(row.type for row in segment.rows)
        self.copied.replaced += len(again)
        self.copied.size += segment.size
        self.copied.segments.append(segment.key)
        self.on_commit(segment.rows, segment.path)

    def close(self) -> None:
        """Drops what was not committed."""
        for segment in self._open.values():
            segment.abandon()
