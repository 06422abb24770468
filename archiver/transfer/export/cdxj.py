"""A CDXJ index of captures, which points into the archive's own objects."""

from collections.abc import Iterable, Iterator

from archiver.archive.reader import ArchiveReader
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.catalog.cdx import cdx_fields, cdxj_line
from archiver.catalog.scratch.database import sort_on_disk
from archiver.transfer.export.output import Output


def _sorted_lines(rows: Iterable[Capture]) -> Iterator[bytes]:
    """The captures' index lines in byte order, as readers search them."""
    captures = (row for row in rows if row.type in CAPTURE_TYPES)
    return sort_on_disk(cdxj_line(cdx_fields(row)).encode() for row in captures)


def write(reader: ArchiveReader, rows: Iterable[Capture], output: Output) -> None:
    """Writes the index. It reads no object."""
    with output.next_shard().path.open("wb") as file:
        file.writelines(_sorted_lines(rows))
