"""Reads the records that rows point at, and checks that they are the right ones."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import TypeVar

from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.errors import ColdError, DamageError, MissingError
from archiver.store.ranges import ranges
from archiver.warc.compress import member, streamed_member
from archiver.warc.frames import Frame
from archiver.warc.reader import Pieces, is_dense, read_records
from archiver.warc.record import Record
from archiver.warc.spans import checked_span, skip_to, take

T = TypeVar("T")

CACHE_BYTES = 64 << 20
_SMALL = 256 << 10  # bytes of the longest exchange that is fetched ahead


class FrameCache:
    """The dense frames that were read last, decoded. Any thread may use it.

    A frame holds hundreds of records, and reading one means decoding all. Objects never change,
    so nothing here can be out of date. The newest frame stays even if it is over the limit.
    """

    def __init__(self, most_bytes: int = CACHE_BYTES) -> None:
        self._most_bytes = most_bytes
        self._frames: OrderedDict[tuple[str, int], Frame] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, row: Capture) -> Frame | None:
        """The row's frame, if it is kept."""
        key = row.object, row.offset
        with self._lock:
            if key not in self._frames:
                return None
            self._frames.move_to_end(key)
            return self._frames[key]

    def put(self, row: Capture, frame: Frame) -> None:
        """Keeps the row's frame, and lets the least recently used ones go."""
        key = row.object, row.offset
        with self._lock:
            if key not in self._frames:
                self._frames[key] = frame
                self._bytes += frame.size
            while self._bytes > self._most_bytes and len(self._frames) > 1:
                _, freed = self._frames.popitem(last=False)
                self._bytes -= freed.size


class Records:
    """Hides nothing. Methods raise MissingError, ColdError or DamageError."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._frames = FrameCache()
        self._lost: set[str] = set()  # objects that are gone though the catalog points at them
        self._thread = threading.local()

    @contextmanager
    def ahead(self, rows: Iterable[Capture]) -> Iterator[None]:
        """Fetches these rows' small records in few requests, for this thread to read one by one.

        Give a hundred or so, in stored order. What fails here fails again when it is read.
        """
        store, fetched = self._archive.store, []
        small = (row for row in rows if row.span_length <= _SMALL and not is_dense(row.object))
        for part in ranges(small, _span) if store.remote else ():
            with suppress(ColdError, DamageError, MissingError):
                data = b"".join(store.stream(part.key, part.start, part.end - part.start))
                fetched.append((part.key, part.start, data))
        self._thread.fetched = fetched
        try:
            yield
        finally:
            self._thread.fetched = ()

    def in_range(self, key: str, offset: int, length: int) -> Iterator[Record]:
        """The records in a part of an object, which must start where one does."""
        for held, start, data in getattr(self._thread, "fetched", ()):
            if held == key and 0 <= offset - start <= len(data) - length:
                return read_records([data[offset - start : offset - start + length]], key, offset)
        return read_records(self._archive.store.stream(key, offset, length), key, offset)

    def frame(self, key: str, offset: int, length: int) -> Frame:
        """Reads and decodes a frame of a dense object."""
        return Frame(self._archive.store.stream(key, offset, length), key, offset)

    def exchange(self, row: Capture) -> Iterable[Record]:
        """The row's main record with its request and metadata."""
        if not is_dense(row.object):
            return self.in_range(row.object, row.span_offset, row.span_length)
        frame = self._frames.get(row)
        if frame is None:
            frame = self.frame(row.object, row.offset, row.length)
            self._frames.put(row, frame)
        return frame.records_of(row)

    def _main(self, row: Capture) -> Record:
        if is_dense(row.object):
            found = self.exchange(row)
        else:
            found = self.in_range(row.object, row.offset, row.length)
        for record in found:
            if record.answers_to(row.record_id):
                return record
        raise DamageError(row.object, row.offset, f"the record {row.record_id} is not there")

    def main(self, row: Capture) -> Record:
        """The row's main record, also if it was rearranged since the row was read."""
        return self._wherever(row, self._main)

    def whole_exchange(self, row: Capture) -> list[Record]:
        """As `exchange`, also if it was rearranged since the row was read."""
        return self._wherever(row, lambda placed: [*self.exchange(placed)])

    def _wherever(self, row: Capture, read: Callable[[Capture], T]) -> T:
        try:
            return read(row)
        except MissingError:
            if row.object in self._lost:  # or each of its rows would cost a query
                raise
            for moved in self._archive.catalog.records([row.record_id], [row.day], [row.surt]):
                if moved.object != row.object:
                    return read(moved)
            self._lost.add(row.object)
            raise

    def gzip_members(
        self, rows: Iterable[Capture], level: int
    ) -> Iterator[tuple[Capture, Iterable[bytes]]]:
        """Each row's exchange as gzip members. Rows in stored order are read in few requests.

        Stored members are copied as they are. Records of dense packs are compressed at `level`.
        """
        for part in ranges(rows, _span):
            chunks = self._archive.store.stream(part.key, part.start, part.end - part.start)
            stored = Pieces(chunks, part.start)
            for (key, start, length), same in groupby(part.items, _span):
                skip_to(stored, start, key)
                span = take(stored, length, key)
                if not is_dense(key):
                    row = next(same)
                    yield row, checked_span(span, key, start, row.record_id)
                    continue
                frame = Frame(span, key, start)
                for row in same:
                    for record in frame.records_of(row):
                        yield row, record_member(record, level)


def _span(row: Capture) -> tuple[str, int, int]:
    return row.object, row.span_offset, row.span_length


def record_member(record: Record, level: int) -> Iterable[bytes]:
    """A record as one gzip member."""
    if record.block.spooled:
        return streamed_member(record.serialized())
    return [member(b"".join(record.serialized()), level)]
