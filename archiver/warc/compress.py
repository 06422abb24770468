"""Turns records into gzip members."""

from collections.abc import Iterable, Iterator

import deflate
from isal import isal_zlib

_GZIP = 31
_SMALL = 1024  # below this, setting libdeflate up costs more than it saves


def member(record: bytes, level: int) -> bytes:
    """Level 0 is for payloads that are compressed already: a quick pass gets what is left."""
    if level == 0 or len(record) < _SMALL:
        return bytes(isal_zlib.compress(record, 1, _GZIP))
    return bytes(deflate.gzip_compress(record, level))


def streamed_member(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """For a record too large for memory, since libdeflate cannot stream."""
    compressor = isal_zlib.compressobj(2, isal_zlib.DEFLATED, _GZIP)
    for piece in pieces:
        yield compressor.compress(piece)
    yield compressor.flush()
