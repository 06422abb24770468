"""Runs each decompressor over a stream, a small piece at a time.

Each function yields all that comes before a fault and then raises DecodeError, so a body that is
cut or damaged still gives its links, and never passes for whole.
"""

import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import brotli

from archiver.errors import ArchiverError
from archiver.web.limits import MAX_ZSTD_WINDOW

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

GZIP_MAGIC = b"\x1f\x8b"
PIECE = 1 << 18  # about the most output that is held at once

_ZLIB_FEED = 1 << 14
_SMALL_FEED = 1024  # a call that fails takes its output with it
_BROTLI_TAIL = 16


class DecodeError(ArchiverError):
    """A body is not what its Content-Encoding says."""


class CutShortError(DecodeError):
    """A compressed stream stops before its end."""

    def __init__(self, coding: str) -> None:
        super().__init__(f"The {coding} data ends too soon.")


def gunzip(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The content of one gzip member, or of several in a row."""
    return _inflate(chunks, 16 + zlib.MAX_WBITS, "gzip")


def inflate_zlib(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The content of a zlib stream, which is what HTTP means by `deflate`."""
    return _inflate(chunks, zlib.MAX_WBITS, "deflate")


def inflate_raw(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The content of a bare deflate stream, which some servers send in its place."""
    return _inflate(chunks, -zlib.MAX_WBITS, "deflate")


def unbrotli(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The content of a Brotli stream. A few stray bytes may follow it."""
    decoder = brotli.Decompressor()
    try:
        for data in _brotli_feeds(chunks):
            if decoder.is_finished():
                return
            piece = decoder.process(data, output_buffer_limit=PIECE)
            while piece or not decoder.can_accept_more_data():
                yield piece
                if decoder.is_finished():
                    break
                piece = decoder.process(b"", output_buffer_limit=PIECE)
    except brotli.error:
        raise DecodeError("The br data is damaged.") from None
    if not decoder.is_finished():
        raise CutShortError("br")


def unzstd(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The content of one zstd frame, or of several in a row."""
    window_log = MAX_ZSTD_WINDOW.bit_length() - 1
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: window_log}
    frame = zstd.ZstdDecompressor(options=options)
    try:
        for data in _sliced(chunks, _SMALL_FEED):
            while data or not (frame.eof or frame.needs_input):
                if frame.eof:
                    frame = zstd.ZstdDecompressor(options=options)
                if piece := frame.decompress(data, PIECE):
                    yield piece
                data = frame.unused_data
    except zstd.ZstdError as error:
        raise DecodeError(f"The zstd data is damaged: {error}") from None
    if not frame.eof:
        raise CutShortError("zstd")


def _inflate(chunks: Iterable[bytes], wbits: int, coding: str) -> Iterator[bytes]:
    inflater = zlib.decompressobj(wbits)
    held = b""  # half of the magic number of the next member
    for fed in _sliced(chunks, _ZLIB_FEED):
        data, held = held + fed, b""
        has_more_output = False
        while data or has_more_output:
            if inflater.eof:
                if coding == "gzip" and data == GZIP_MAGIC[:1]:
                    held = data
                    break
                if coding != "gzip" or not data.startswith(GZIP_MAGIC):
                    return  # padding or a stray newline, which browsers ignore too
                inflater = zlib.decompressobj(wbits)
            before = inflater.copy()
            try:
                piece = inflater.decompress(data, PIECE)
            except zlib.error as error:
                yield _salvage(before, data)
                raise DecodeError(f"The {coding} data is damaged: {error}") from None
            if piece:
                yield piece
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            has_more_output = len(piece) == PIECE and not inflater.eof
    if not inflater.eof:
        raise CutShortError(coding)


def _salvage(inflater: "zlib._Decompress", data: bytes) -> bytes:
    """zlib drops the output of a call that fails, even if only the checksum is wrong."""
    saved = bytearray()
    with suppress(zlib.error):
        for byte in _sliced([data], 1):
            saved += inflater.decompress(byte)
    return bytes(saved)


def _brotli_feeds(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The last bytes go in one by one, since a stray newline after the end fails a whole call."""
    for chunk in chunks:
        yield from _sliced([chunk[:-_BROTLI_TAIL]], _SMALL_FEED)
        yield from _sliced([chunk[-_BROTLI_TAIL:]], 1)


def _sliced(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    for chunk in chunks:
        for start in range(0, len(chunk), size):
            yield chunk[start : start + size]
