"""Unpacks gzip members and zstd frames one at a time, and finds the next one after damage."""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from archiver.exchange import CHUNK
from archiver.transfer.importing.plain import Span
from archiver.web.decompress import zstd

_FEED = 8192  # deflate gives at most a thousand times its input
# zstd passes over frames that begin so. By the standard for WARC, one kind holds a dictionary.
_SKIPPABLE = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")
_DICTIONARY_FRAME = b"\x5d\x2a\x4d\x18"
_MAX_DICTIONARY = 32 << 20  # four times what the standard asks a reader to allow

Sink = Callable[[bytes], None]


@dataclass(frozen=True, slots=True)
class Member:
    """How the unpacking of one gzip member or zstd frame went."""

    end: int  # unknown if it is broken or cut, and then as far as it could be read
    fault: Literal["checksum", "broken", "cut"] | None = None


def _gunzip(span: Span, at: int, sink: Sink) -> Member:
    inflater = zlib.decompressobj(31)
    feed = _FEED
    while not inflater.eof:
        if not (piece := span.read(at, feed)):
            return Member(at, "cut")
        before = inflater.copy() if feed > 1 else inflater
        try:
            sink(inflater.decompress(piece))
        except zlib.error as error:
            if feed > 1:  # again byte by byte, for all the output and the exact place
                inflater, feed = before, 1
                continue
            if "data check" in str(error):
                return Member(at + 5, "checksum")  # this byte, and the four of the length
            return Member(at + 1, "checksum" if "length check" in str(error) else "broken")
        at += len(piece)
    return Member(at - len(inflater.unused_data))


def _unzstd(span: Span, at: int, sink: Sink, dictionary: zstd.ZstdDict | None = None) -> Member:
    decoder = zstd.ZstdDecompressor(dictionary)
    while not decoder.eof:
        piece = span.read(at, _FEED) if decoder.needs_input else b""
        if decoder.needs_input and not piece:
            return Member(at, "cut")
        try:
            sink(decoder.decompress(piece, CHUNK))
        except zstd.ZstdError as error:
            return Member(at + len(piece), "checksum" if "checksum" in str(error) else "broken")
        at += len(piece)
    return Member(at - len(decoder.unused_data))


@dataclass(frozen=True)
class Codec:
    """A compression whose files are a row of members, each with its own checksum."""

    name: str
    magic: re.Pattern[bytes]
    unpack: Callable[[Span, int, Sink], Member]
    verbatim: int  # the longest run of its input that can show unchanged in its output

    def resume(self, span: Span, damaged: int, reach: int) -> int:
        """The first member after a damaged one that cannot be a part of it, or the size.

        A payload that is itself a compressed WARC file shows through its holder's compression, but
        never for longer than `verbatim`, up to the end of the file, or beyond the holder's `reach`.
        """
        at = damaged + 1
        while (start := span.find(self.magic, at)) < span.size:
            end = start
            while (member := self.unpack(span, end, lambda _: None)).fault is None:
                end = member.end
                if end == span.size or end > reach or end - start > self.verbatim:
                    return start
            at = max(start + 1, end)
        return span.size


GZIP = Codec("gzip member", re.compile(rb"\x1f\x8b\x08"), _gunzip, 1 << 16)
ZSTD = Codec("zstd frame", re.compile(rb"\x28\xb5\x2f\xfd"), _unzstd, 1 << 17)


def codec_of(data: bytes) -> Codec | None:
    """The compression of a file that begins with these bytes."""
    if GZIP.magic.match(data):
        return GZIP
    if ZSTD.magic.match(data) or _SKIPPABLE.match(data):
        return ZSTD
    return None


class DictionaryError(Exception):
    """A zstd file's dictionary is unreadable, and so are all its records."""


def codec_for(span: Span) -> Codec | None:
    """The compression of a file, with its dictionary if it has one. Raises DictionaryError."""
    header = span.read(0, 8)
    if not header.startswith(_DICTIONARY_FRAME):
        return codec_of(header)
    size = int.from_bytes(header[4:], "little")
    if len(header) + size >= span.size:
        raise DictionaryError("the file ends with its zstd dictionary, or inside it")
    content = span.read(len(header), min(size, _MAX_DICTIONARY + 1))
    try:
        if ZSTD.magic.match(content):
            content = zstd.ZstdDecompressor().decompress(content, _MAX_DICTIONARY + 1)
        if len(content) > _MAX_DICTIONARY:
            raise DictionaryError(f"its zstd dictionary is over {_MAX_DICTIONARY >> 20} MiB")
        dictionary = zstd.ZstdDict(content)
        zstd.ZstdDecompressor(dictionary)  # the first use checks its tables
    except (zstd.ZstdError, ValueError):
        raise DictionaryError("its zstd dictionary cannot be read") from None
    return replace(ZSTD, unpack=partial(_unzstd, dictionary=dictionary))
