"""Writes an export as WARC, one gzip member a record. Every record is checked on its way."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.exchange import CHUNK
from archiver.warc.compose import warcinfo

_LEVEL = 6


def write(reader: ArchiveReader, rows: Iterable[Capture], path: Path) -> None:
    """Writes each row's records with its request, after a `warcinfo`."""
    info = warcinfo(path.name, {"description": "An export", "isPartOf": reader.archive.id})
    with path.open("wb", buffering=CHUNK) as file, TemporaryFile(dir=path.parent) as revisits:
        file.writelines(info.members(_LEVEL))
        # Revisits go last, so that a reader never meets one before its original.
        for row, pieces in reader.gzip_members(rows, _LEVEL):
            (revisits if row.type == "revisit" else file).writelines(pieces)
        revisits.seek(0)
        shutil.copyfileobj(revisits, file, CHUNK)
