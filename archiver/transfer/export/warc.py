"""Writes an export as WARC, one gzip member a record. Every record is checked on its way."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import IO

from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.exchange import CHUNK
from archiver.transfer.export.output import Output, RowWriter
from archiver.warc.compose import warcinfo

_LEVEL = 6
_IN_MEMORY = 8 << 20


def _chunks(file: IO[bytes], size: int) -> Iterator[bytes]:
    return (file.read(min(CHUNK, size - done)) for done in range(0, size, CHUNK))


def _write_measured(writer: RowWriter, pieces: Iterable[bytes], folder: Path) -> None:
    """A shard must know an exchange's size first, and a dense pack does not tell it."""
    with SpooledTemporaryFile(_IN_MEMORY, dir=str(folder)) as spool:
        size = sum(map(spool.write, pieces))
        spool.seek(0)
        writer.write(_chunks(spool, size), size)


def write(reader: ArchiveReader, rows: Iterable[Capture], output: Output) -> None:
    """Writes each row's records with its request. Each file begins with a `warcinfo`."""

    def opening(path: Path) -> bytes:
        about = {"description": "An export", "isPartOf": reader.archive.id}
        return b"".join(warcinfo(path.name, about).members(_LEVEL))

    folder = output.path.parent
    with (
        RowWriter(output, opening=opening) as writer,
        TemporaryFile(dir=folder) as revisits,
        TemporaryFile("w+", dir=folder) as sizes,
    ):
        for row, parts in groupby(reader.gzip_members(rows, _LEVEL), lambda part: part[0]):
            pieces = (piece for _, part in parts for piece in part)
            if row.type == "revisit":
                print(sum(map(revisits.write, pieces)), file=sizes)
            elif output.shard_size is None:
                writer.write(pieces, row.span_length)
            else:
                _write_measured(writer, pieces, folder)
        # Revisits go last, so that a reader never meets one before its original.
        revisits.seek(0)
        sizes.seek(0)
        for size in map(int, sizes):
            writer.write(_chunks(revisits, size), size)
