"""Finds the records in uncompressed bytes, before and after damage.

A payload can itself be a WARC file. So after damage, something that looks like a record counts
only if the chain of records that it starts cannot lie inside the damaged one.
"""

import os
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from typing import IO, Literal

from archiver.exchange import CHUNK, Body
from archiver.transfer.importing.formats import Format
from archiver.warc.digests import record_matches
from archiver.warc.record import Record
from archiver.web.head import END_OF_HEAD

_OVERLAP = 16384  # more than any pattern that is searched for
_SLACK = 8  # how far from its stated end the true end of a block is looked for
_NOT_NEWLINE = re.compile(rb"[^\r\n]")
# Why a run of records stops: at a place where one may start, at damage, at the doubled ending of a
# file inside a record, or at a whole record that other text follows.
_Stop = Literal["end", "damage", "nested", "quoted"]


class Span:
    """Random access to an open file, which may grow."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = file.seek(0, os.SEEK_END)

    def read(self, offset: int, length: int) -> bytes:
        """Up to `length` bytes, and none past the end."""
        self.file.seek(min(offset, self.size))
        return self.file.read(length)

    def chunks(self, offset: int, end: int) -> Iterator[bytes]:
        """The bytes from `offset` up to `end`, in pieces."""
        for at in range(offset, min(end, self.size), CHUNK):
            yield self.read(at, min(CHUNK, end - at))

    def append(self, data: bytes) -> None:
        """Writes at the end."""
        self.file.seek(self.size)
        self.size += self.file.write(data)

    def clear(self) -> None:
        """Empties the file."""
        self.file.truncate(0)
        self.size = 0

    def find(self, pattern: re.Pattern[bytes], offset: int) -> int:
        """Where the next match starts, or the size."""
        step = 1024
        while offset < self.size:
            before = 1 if offset else 0  # so that ^ does not match in the middle of a line
            data = self.read(offset - before, before + step + _OVERLAP)
            if match := pattern.search(data, before):
                return offset - before + match.start()
            offset, step = offset + step, min(step * 16, CHUNK)
        return self.size

    def skip_newlines(self, offset: int) -> int:
        """Where the next byte that is neither CR nor LF lies, or the size."""
        return self.find(_NOT_NEWLINE, offset)


@dataclass(frozen=True, slots=True)
class Extent:
    """Where a record lies, by its own header."""

    start: int
    header: bytes
    end: int  # of the block, as the header has it


class RecordFinder:
    """The records of one format in a span."""

    def __init__(self, span: Span, kind: Format) -> None:
        self.span = span
        self.kind = kind

    def starts_at(self, offset: int) -> bool:
        """Whether the first line of a record is here."""
        return self.kind.start.match(self.span.read(offset, _OVERLAP)) is not None

    def extent_at(self, offset: int) -> Extent | None:
        """None unless a whole header is here."""
        for length in (_OVERLAP, CHUNK):
            data = self.span.read(offset, length)
            if not self.kind.start.match(data):
                break
            if sizes := self.kind.measure(data):
                return Extent(offset, data[: sizes[0]], offset + sum(sizes))
        return None

    def after(self, extent: Extent) -> int | None:
        """Where the next record starts, if one does or the bytes end. Writers vary the ending."""
        if extent.end > self.span.size:
            return None
        following = self.span.skip_newlines(extent.end)
        return following if following == self.span.size or self.starts_at(following) else None

    def record(self, extent: Extent) -> Record:
        """Reads the record, and checks nothing."""
        block = Body()
        for chunk in self.span.chunks(extent.start + len(extent.header), extent.end):
            block.write(chunk)
        record = self.kind.record(extent.header, block)
        record.offset = extent.start
        return record

    def has_ending(self, extent: Extent) -> bool:
        """Whether the standard's ending follows the block."""
        return self.span.read(extent.end, len(self.kind.ending)) == self.kind.ending

    def records(
        self, damage: Callable[[int, str], None], boundaries: Container[int] = ()
    ) -> Iterator[tuple[Record, int]]:
        """Each whole record and its end. A record may safely start at any of `boundaries`."""
        at, size = self.span.skip_newlines(0), self.span.size
        while at < size:
            extent = self.extent_at(at)
            if extent is None:
                damage(at, "no whole record header is here")
                at = self._resume(at, None, boundaries)
                continue
            following = self.after(extent)
            is_usual = following == extent.end + len(self.kind.ending)
            if not is_usual and (corrected := self._corrected(extent)):
                extent, following = corrected, self.after(corrected)
            if following is not None:
                yield self.record(extent), extent.end
                at = following
                continue
            elif found := self._whole_record(extent):
                yield found, extent.end  # it is what follows that is damaged
                at = self.span.skip_newlines(extent.end)
                continue
            elif extent.end > size:
                damage(at, f"a record lacks its last {extent.end - size:,} bytes")
            else:
                damage(at, "a record is not as long as it says")
            at = self._resume(at, extent, boundaries)

    def _corrected(self, stated: Extent) -> Extent | None:
        """The extent of a record whose length is a few bytes out, if its content proves that.

        Nothing else can: a block that has lost or gained a line end looks like an odd ending.
        """
        ending = len(self.kind.ending)
        first = max(stated.end - _SLACK, stated.start + len(stated.header))
        for end in range(first, stated.end + _SLACK + 1):
            near = replace(stated, end=end)
            if self.has_ending(near) and self.after(near) == end + ending:
                is_right = stated.end <= self.span.size and self._fits(stated)
                return near if not is_right and self._fits(near) else None
        return None

    def _fits(self, extent: Extent) -> bool:
        """Whether the record has its writer's digest or, lacking one, its HTTP head's length."""
        record = self.record(extent)
        if self.kind.has_digests and (verdict := record_matches(record)) is not None:
            return verdict
        head, start = record.split()
        return head is not None and head.get("content-length") == str(record.block.size - start)

    def _whole_record(self, extent: Extent) -> Record | None:
        """The record, if it ends as it should and its digest does not speak against it."""
        if not self.has_ending(extent):
            return None
        record = self.record(extent)
        return None if record_matches(record) is False else record

    def _resume(self, at: int, damaged: Extent | None, boundaries: Container[int]) -> int:
        """The next place to trust, or the size."""
        reach = damaged.end if damaged else None
        holds_records = damaged is not None and self._may_hold_records(self.payload_of(damaged))
        while (start := self.span.find(self.kind.start, at + 1)) < self.span.size:
            if start in boundaries or (reach is not None and start >= reach):
                return start
            end, stop = self._chain(start, boundaries)
            if reach is not None and end > reach and stop != "nested":
                return start
            if stop == "end" and not holds_records:
                return start
            if stop == "damage" and reach is None and end > start:
                return start
            at = max(start, end - 1)
        return self.span.size

    def _chain(self, at: int, boundaries: Container[int]) -> tuple[int, _Stop]:
        """Where a run of whole records ends, and why."""
        while extent := self.extent_at(at):
            following = self.after(extent)
            if following is None:
                return (extent.end, "quoted") if self.has_ending(extent) else (at, "damage")
            # The last record of a nested file has its own ending, and then its holder's.
            if following - extent.end >= 2 * len(self.kind.ending):
                return extent.end, "nested"
            at = following
            if at == self.span.size or at in boundaries:
                return at, "end"
        return at, "damage"

    def _may_hold_records(self, payload: int) -> bool:
        return self.starts_at(payload) or self.span.read(payload, 2) in (b"\x1f\x8b", b"PK")

    def payload_of(self, extent: Extent) -> int:
        """Where the payload starts."""
        block = extent.start + len(extent.header)
        head = END_OF_HEAD.search(self.span.read(block, _OVERLAP))
        return block + head.end() if head and self.span.read(block, 5) == b"HTTP/" else block
