"""Writes an export as WARC, one gzip member a record. Every record is checked on its way."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile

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


def _members(
    archive: Archive, rows: Iterable[Capture]
) -> Iterator[tuple[Capture, Iterable[bytes]]]:
    """Each row's records, with its request. Gzip members are copied as they are stored."""
    for part in ranges(rows, _span):
        chunks = archive.store.stream(part.key, part.start, part.end - part.start)
        stored = Pieces(chunks, part.start)
        for (key, start, length), same in groupby(part.items, _span):
            skip_to(stored, start, key)
            span = take(stored, length, key)
            if not is_dense(key):
                row = next(same)
                yield row, checked_span(span, key, start, row.record_id)
                continue
            frame = [*read_records(span, key, start)]
            for row in same:
                for record in records_of(row, frame):
                    yield row, _member(record)


def write(archive: Archive, rows: Iterable[Capture], path: Path) -> None:
    info = warcinfo(path.name, {"description": "An export", "isPartOf": archive.id})
    with path.open("wb", buffering=CHUNK) as file, TemporaryFile(dir=path.parent) as revisits:
        file.writelines(info.members(_LEVEL))
        # Revisits go last, so that a reader never meets one before its original.
        for row, pieces in _members(archive, rows):
            (revisits if row.type == "revisit" else file).writelines(pieces)
        revisits.seek(0)
        shutil.copyfileobj(revisits, file, CHUNK)
