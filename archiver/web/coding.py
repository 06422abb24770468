"""Removes content codings from a stream, in memory that does not depend on what it expands to."""

import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import brotli
import zstandard

from archiver.errors import ArchiverError
from archiver.web.limits import MAX_CODINGS, MAX_ZSTD_WINDOW

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
GZIP_MAGIC = b"\x1f\x8b"

_PIECE = 1 << 18
_FEED = 1 << 14
# zstandard cannot limit its output, but 4 bytes of input give at most 128 KiB.
_ZSTD_FEED = 128
_ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_PROBE = 1024

_Decoder = Callable[[Iterable[bytes]], Iterator[bytes]]


class DecodeError(ArchiverError):
    """A body is not what its Content-Encoding says."""


class _TooLargeError(DecodeError):
    pass


class _CutShortError(DecodeError):
    def __init__(self, coding: str) -> None:
        super().__init__(f"The {coding} data ends too soon.")


class Decoded(NamedTuple):
    data: bytes
    problem: str | None  # decoded-size or undecodable; `data` is then what came before it


def decode(chunks: Iterable[bytes], content_encoding: str, limit: int) -> Decoded:
    """At most `limit` bytes of the payload."""
    return collect(decode_stream(chunks, content_encoding, limit), limit)


def collect(pieces: Iterable[bytes], limit: int) -> Decoded:
    """Joins at most `limit` bytes of a decoded stream."""
    buffer = io.BytesIO()  # unlike a join, this never holds the data twice
    problem = None
    try:
        for piece in _limited(pieces, limit):
            buffer.write(piece)
    except DecodeError as error:
        problem = problem_of(error)
    return Decoded(buffer.getvalue(), problem)


def problem_of(error: DecodeError) -> str:
    return "decoded-size" if isinstance(error, _TooLargeError) else "undecodable"


def decode_stream(
    chunks: Iterable[bytes], content_encoding: str, limit: int | None = None
) -> Iterator[bytes]:
    """The payload in pieces. Raises DecodeError at a break, or past `limit`, after what it has.

    Like browsers, it passes over names that are no coding, such as `none` or `utf-8`.
    """
    names = [name.strip() for name in content_encoding.lower().split(",")]
    layers = [_LAYERS[name] for name in reversed(names) if name in _LAYERS]
    if len(layers) > MAX_CODINGS:
        raise DecodeError(f"The body has more than {MAX_CODINGS} content codings.")
    for index, layer in enumerate(layers):
        # An inner layer can be endless and still decode to nothing.
        if index and limit is not None:
            chunks = _limited(chunks, limit + _PIECE)
        chunks = layer(chunks)
    yield from chunks if limit is None else _limited(chunks, limit)


def peek(chunks: Iterable[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """The first `size` bytes, and the whole stream again, with any DecodeError still to come."""
    rest = iter(chunks)
    taken: list[bytes] = []
    length = 0
    try:
        while length < size and (chunk := next(rest, None)) is not None:
            taken.append(chunk)
            length += len(chunk)
    except DecodeError as error:
        rest = _failing(error)
    return b"".join(chunk[:size] for chunk in taken)[:size], chain(taken, rest)


def _failing(error: DecodeError) -> Iterator[bytes]:
    yield from ()
    raise error


def _limited(pieces: Iterable[bytes], limit: int) -> Iterator[bytes]:
    left = limit
    for piece in pieces:
        if len(piece) > left:
            yield piece[:left]
            raise _TooLargeError(f"The body expands to more than {limit} bytes.")
        left -= len(piece)
        yield piece


def _sliced(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    for chunk in chunks:
        for start in range(0, len(chunk), size):
            yield chunk[start : start + size]


def _gzip_layer(chunks: Iterable[bytes]) -> Iterator[bytes]:
    start, chunks = peek(chunks, _PROBE)
    if start.startswith(GZIP_MAGIC):
        return _gunzip(chunks)
    return _unless_plain(_inflate_zlib, start, chunks) if _is_zlib(start) else chunks


def _deflate_layer(chunks: Iterable[bytes]) -> Iterator[bytes]:
    start, chunks = peek(chunks, _PROBE)
    if start.startswith(GZIP_MAGIC):
        return _gunzip(chunks)
    return _unless_plain(_inflate_zlib if _is_zlib(start) else _inflate_raw, start, chunks)


def _brotli_layer(chunks: Iterable[bytes]) -> Iterator[bytes]:
    return _unless_plain(_unbrotli, *peek(chunks, _PROBE))


def _zstd_layer(chunks: Iterable[bytes]) -> Iterator[bytes]:
    start, chunks = peek(chunks, 4)
    return _unzstd(chunks) if _ZSTD_MAGIC.match(start) else chunks


def _is_zlib(start: bytes) -> bool:
    return len(start) > 1 and start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0


def _unless_plain(decoder: _Decoder, start: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """These codings have no magic number, so only a trial tells them from plain bytes."""
    is_text = not _BINARY.search(start)
    produced = 0
    try:
        # Text fails somewhere. Other plain data fails at once, which damage seldom does.
        for piece in decoder([start if is_text else start[:16]]):
            produced += len(piece)
            if produced > _PIECE:
                break
    except _CutShortError:
        if is_text and (len(start) < _PROBE or not produced):
            return chunks
    except DecodeError:
        return chunks
    else:
        # One letter can be a whole, empty stream.
        if is_text and produced < len(start) // 2 and len(start) > 2:
            return chunks
    return decoder(chunks)


def _gunzip(chunks: Iterable[bytes]) -> Iterator[bytes]:
    return _inflate(chunks, 16 + zlib.MAX_WBITS, "gzip")


def _inflate_zlib(chunks: Iterable[bytes]) -> Iterator[bytes]:
    return _inflate(chunks, zlib.MAX_WBITS, "deflate")


def _inflate_raw(chunks: Iterable[bytes]) -> Iterator[bytes]:
    return _inflate(chunks, -zlib.MAX_WBITS, "deflate")


def _inflate(chunks: Iterable[bytes], wbits: int, coding: str) -> Iterator[bytes]:
    inflater = zlib.decompressobj(wbits)
    held = b""
    for fed in _sliced(chunks, _FEED):
        data, held, full = held + fed, b"", False
        while data or full:
            if inflater.eof:
                if coding == "gzip" and data == GZIP_MAGIC[:1]:
                    held = data
                    break
                if coding != "gzip" or not data.startswith(GZIP_MAGIC):
                    return  # padding or a stray newline, which browsers ignore too
                inflater = zlib.decompressobj(wbits)
            before = inflater.copy()
            try:
                piece = inflater.decompress(data, _PIECE)
            except zlib.error as error:
                yield _salvage(before, data)
                raise DecodeError(f"The {coding} data is damaged: {error}") from None
            if piece:
                yield piece
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            full = len(piece) == _PIECE and not inflater.eof
    if not inflater.eof:
        raise _CutShortError(coding)


def _salvage(inflater: "zlib._Decompress", data: bytes) -> bytes:
    """zlib drops the output of a call that fails, even if only the checksum is wrong."""
    saved = bytearray()
    try:
        for byte in _sliced([data], 1):
            saved += inflater.decompress(byte)
    except zlib.error:
        pass
    return bytes(saved)


def _unbrotli(chunks: Iterable[bytes]) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    try:
        for data in _brotli_feeds(chunks):
            if decoder.is_finished():
                return
            piece = decoder.process(data, output_buffer_limit=_PIECE)
            while piece or not decoder.can_accept_more_data():
                yield piece
                if decoder.is_finished():
                    break
                piece = decoder.process(b"", output_buffer_limit=_PIECE)
    except brotli.error:
        raise DecodeError("The br data is damaged.") from None
    if not decoder.is_finished():
        raise _CutShortError("br")


def _brotli_feeds(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A call that fails takes its output with it, and a stray newline after the end fails it."""
    for chunk in chunks:
        yield from _sliced([chunk[:-16]], _PROBE)
        yield from _sliced([chunk[-16:]], 1)


def _unzstd(chunks: Iterable[bytes]) -> Iterator[bytes]:
    context = zstandard.ZstdDecompressor(max_window_size=MAX_ZSTD_WINDOW)
    frame = context.decompressobj()
    try:
        for data in _sliced(chunks, _ZSTD_FEED):
            while data:
                if frame.eof:
                    frame = context.decompressobj()
                yield from _sliced([frame.decompress(data)], _PIECE)
                data = frame.unused_data if frame.eof else b""
    except zstandard.ZstdError as error:
        raise DecodeError(f"The zstd data is damaged: {error}") from None
    if not frame.eof:
        raise _CutShortError("zstd")


_LAYERS: dict[str, _Decoder] = {
    "gzip": _gzip_layer,
    "x-gzip": _gzip_layer,
    "deflate": _deflate_layer,
    "br": _brotli_layer,
    "zstd": _zstd_layer,
}
