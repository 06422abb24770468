"""The payload of a record, whichever tool wrote it."""

import io
from collections.abc import Iterator
from typing import Any

from archiver.exchange import CHUNK
from archiver.warc.reader import Pieces
from archiver.warc.record import Record


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._pieces = Pieces(chunks)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._pieces.take(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)


def dechunked(record: Record) -> Iterator[bytes]:
    """With its content coding, and without the chunk framing that other tools leave in."""
    head = record.split()[0]
    if head is None or "chunked" not in (head.get("transfer-encoding") or "").lower():
        yield from record.payload()
        return
    from warcio.bufferedreaders import ChunkedDataReader

    reader = ChunkedDataReader(io.BufferedReader(_Stream(record.payload())))
    while piece := reader.read(CHUNK):
        yield piece
