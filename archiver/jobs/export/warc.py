"""Writes an export as WARC, one gzip member a record. Every record is checked on its way."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.exchange import CHUNK
from archiver.store.ranges import ranges
from archiver.warc.compose import warcinfo
from archiver.warc.compress import member, streamed_member
from archiver.warc.reader import Pieces, is_dense, read_records
from archiver.warc.record import Record
from archiver.warc.spans import checked_span, records_of, skip_to, take

_LEVEL = 6


def _span(row: Capture) -> tuple[str, int, int]:
    return row.object, row.span_offset, row.span_length


def _member(record: Record) -> Iterable[bytes]:
    if record.block.spooled:
        return streamed_member(record.serialized())
    return [member(b"".join(record.serialized()), _LEVEL)]


def members(archive: Archive, rows: Iterable[Capture]) -> Iterator[bytes]:
    """The rows' records with their requests. Gzip members are copied as they are stored."""
    for part in ranges(rows, _span):
        chunks = archive.store.stream(part.key, part.start, part.end - part.start)
        stored = Pieces(chunks, part.start)
        for (key, start, length), same in groupby(part.items, _span):
            skip_to(stored, start, key)
            span = take(stored, length, key)
            if not is_dense(key):
                yield from checked_span(span, key, start, next(same).record_id)
                continue
            frame = [*read_records(span, key, start)]
            for row in same:
                for record in records_of(row, frame):
                    yield from _member(record)


def write(archive: Archive, rows: Iterable[Capture], path: Path) -> None:
    info = warcinfo(path.name, {"description": "An export", "isPartOf": archive.id})
    with path.open("wb", buffering=CHUNK) as file:
        file.writelines(info.members(_LEVEL))
        file.writelines(members(archive, rows))
