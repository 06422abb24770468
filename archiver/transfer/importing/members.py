"""Unpacks gzip members and zstd frames one at a time, and finds the next one after damage."""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from archiver.exchange import CHUNK
from archiver.transfer.importing.plain import Span
from archiver.warc.reader import zstd

_FEED = 8192  # deflate gives at most a thousand times its input
Sink = Callable[[bytes], None]


@dataclass(frozen=True, slots=True)
class Member:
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
                return Member(at + 5, "checksum")
            return Member(at + 1, "checksum" if "length check" in str(error) else "broken")
        at += len(piece)
    return Member(at - len(inflater.unused_data))


def _unzstd(span: Span, at: int, sink: Sink) -> Member:
    decoder = zstd.ZstdDecompressor()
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
    return next((codec for codec in (GZIP, ZSTD) if codec.magic.match(data)), None)
