"""Removes content codings from a stream, in memory that does not depend on what it expands to."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from archiver.reasons import Reason
from archiver.web import decompress
from archiver.web.decompress import GZIP_MAGIC, PIECE, CutShortError
from archiver.web.decompress import DecodeError as DecodeError
from archiver.web.limits import MAX_CODINGS

ACCEPT_ENCODING = "gzip, deflate, br, zstd"

_ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_PROBE = 1024  # bytes that show whether a body has the coding that it names

_Decoder = Callable[[Iterable[bytes]], Iterator[bytes]]


class _TooLargeError(DecodeError):
    pass


class Decoded(NamedTuple):
    """A payload, or as much of it as could be decoded."""

    data: bytes
    problem: Reason | None  # too large or undecodable; `data` is then what came before it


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


def problem_of(error: DecodeError) -> Reason:
    """The name under which a failure to decode is reported."""
    return Reason.DECODED_SIZE if isinstance(error, _TooLargeError) else Reason.UNDECODABLE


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
            chunks = _limited(chunks, limit + PIECE)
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


def _gzip_layer(chunks: Iterable[bytes]) -> Iterator[bytes]:
    start, chunks = peek(chunks, _PROBE)
    if start.startswith(GZIP_MAGIC):
        return decompress.gunzip(chunks)
    if _is_zlib(start):
        return _unless_plain(decompress.inflate_zlib, start, chunks)
    return chunks


def _deflate_layer(chunks: Iterable[bytes]) -> Iterator[bytes]:
    start, chunks = peek(chunks, _PROBE)
    if start.startswith(GZIP_MAGIC):
        return decompress.gunzip(chunks)
    decoder = decompress.inflate_zlib if _is_zlib(start) else decompress.inflate_raw
    return _unless_plain(decoder, start, chunks)


def _brotli_layer(chunks: Iterable[bytes]) -> Iterator[bytes]:
    return _unless_plain(decompress.unbrotli, *peek(chunks, _PROBE))


def _zstd_layer(chunks: Iterable[bytes]) -> Iterator[bytes]:
    start, chunks = peek(chunks, 4)
    return decompress.unzstd(chunks) if _ZSTD_MAGIC.match(start) else chunks


def _is_zlib(start: bytes) -> bool:
    """By RFC 1950: the method is 8, and the first two bytes are a multiple of 31."""
    return len(start) > 1 and start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0


def _unless_plain(decoder: _Decoder, start: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """These codings have no magic number, so only a trial tells them from plain bytes."""
    is_text = not _BINARY.search(start)
    produced = 0
    try:
        # Text fails somewhere. Other plain data fails at once, which damage seldom does.
        for piece in decoder([start if is_text else start[:16]]):
            produced += len(piece)
            if produced > PIECE:
                break
    except CutShortError:
        if is_text and (len(start) < _PROBE or not produced):
            return chunks
    except DecodeError:
        return chunks
    else:
        # One letter can be a whole, empty stream.
        if is_text and produced < len(start) // 2 and len(start) > 2:
            return chunks
    return decoder(chunks)


_LAYERS: dict[str, _Decoder] = {
    "gzip": _gzip_layer,
    "x-gzip": _gzip_layer,
    "deflate": _deflate_layer,
    "br": _brotli_layer,
    "zstd": _zstd_layer,
}
