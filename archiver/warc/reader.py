"""Reads stored records strictly: damage raises an error with its offset, and never ends a file."""

from collections.abc import Iterable, Iterator
from typing import Any

from isal import igzip_lib

from archiver.errors import DamageError
from archiver.exchange import CHUNK, Body
from archiver.warc.record import Record
from archiver.web.decompress import zstd as zstd
from archiver.web.head import END_OF_HEAD

_MAX_HEADER = 1 << 20
_FEED = 1 << 16  # a decompressor copies what it leaves unused, so it is fed little at a time


class Pieces:
    """A stream of byte strings that can take back what was read too far."""

    def __init__(self, chunks: Iterable[bytes], offset: int = 0) -> None:
        self._chunks = iter(chunks)
        self._chunk = b""
        self._at = 0
        self.offset = offset

    def take(self, most: int) -> bytes:
        """Up to `most` bytes. Empty only at the end."""
        while self._at == len(self._chunk):
            chunk = next(self._chunks, None)
            if chunk is None:
                return b""
            self._chunk, self._at = chunk, 0
        piece = self._chunk[self._at : self._at + most]
        self._at += len(piece)
        self.offset += len(piece)
        return piece

    def give_back(self, piece: bytes) -> None:
        """`piece` is the end of what was taken."""
        self.offset -= len(piece)
        if len(piece) <= self._at:
            self._at -= len(piece)
        else:
            self._chunk, self._at = piece + self._chunk[self._at :], 0

    def at_end(self) -> bool:
        """Whether no byte is left."""
        piece = self.take(1)
        self.give_back(piece)
        return not piece


def parse_record(pieces: Pieces) -> Record:
    """The next record of uncompressed WARC, without its closing blank lines. Raises ValueError."""
    header = pieces.take(4096)
    while (end := END_OF_HEAD.search(header)) is None:
        more = pieces.take(_FEED)
        if not more or len(header) > _MAX_HEADER:
            raise ValueError("a record's header does not end")
        header += more
    pieces.give_back(header[end.end() :])
    header = header[: end.end()]
    if not header.startswith(b"WARC/"):
        raise ValueError("no WARC record starts here")
    fields = parse_fields(header)
    declared = fields.get("content-length", "")
    if not (declared.isascii() and declared.isdigit()):
        raise ValueError("a record has no Content-Length")
    block, left = Body(), int(declared)
    while left:
        piece = pieces.take(min(left, CHUNK))
        if not piece:
            raise ValueError(f"a record lacks its last {left} bytes")
        block.write(piece)
        left -= len(piece)
    return Record(header, fields, block)


def parse_fields(header: bytes) -> dict[str, str]:
    """A header's fields by lower-case name. Of two alike the last wins, but links add up."""
    fields: dict[str, str] = {}
    name = ""
    for line in header.decode("utf-8", "replace").split("\n")[1:]:
        if line[:1] in (" ", "\t") and name:
            fields[name] += " " + line.strip()
        elif ":" in line:
            name, _, value = line.partition(":")
            name, value = name.strip().lower(), value.strip()
            repeated = name == "warc-concurrent-to" and name in fields
            fields[name] = f"{fields[name]} {value}" if repeated else value
    return fields


def decompressed(stored: Pieces, decompressor: Any) -> Iterator[bytes]:
    """The plain bytes of the next gzip member or zstd frame."""
    while not decompressor.eof:
        piece = b""
        if decompressor.needs_input and not (piece := stored.take(_FEED)):
            # isal can ask for input while it still holds output.
            if rest := decompressor.decompress(b"", CHUNK):
                yield rest
            elif not decompressor.eof:
                raise ValueError("it ends in the middle of a record")
            continue
        yield decompressor.decompress(piece, CHUNK)
    stored.give_back(decompressor.unused_data)


def plain_records(plain: Pieces, dense: bool) -> list[Record]:
    """All records of uncompressed WARC. Raises ValueError."""
    records = []
    while not plain.at_end():
        inner = plain.offset
        records.append(record := parse_record(plain))
        if b"".join(plain.take(1) for _ in range(4)) != b"\r\n\r\n":
            raise ValueError("a record is not as long as it says")
        if dense:
            record.inner_offset, record.inner_length = inner, plain.offset - inner
    return records


def _read_unit(stored: Pieces, dense: bool) -> list[Record]:
    """The records of one gzip member or zstd frame."""
    start = stored.offset
    gzip = igzip_lib.DECOMP_GZIP
    decompressor = zstd.ZstdDecompressor() if dense else igzip_lib.IgzipDecompressor(flag=gzip)
    records = plain_records(Pieces(decompressed(stored, decompressor)), dense)
    if not dense and len(records) != 1:
        raise ValueError(f"a gzip member holds {len(records)} records")
    for record in records:
        record.offset, record.length = start, stored.offset - start
    return records


def is_dense(key: str) -> bool:
    """Whether an object is a pack in zstd frames, and not in gzip members."""
    return key.endswith(".zst")


def read_records(chunks: Iterable[bytes], source: str, offset: int = 0) -> Iterator[Record]:
    """The records of an object, or of the part that starts at `offset`. `source` is its name."""
    stored = Pieces(chunks, offset)
    while not stored.at_end():
        start = stored.offset
        try:
            records = _read_unit(stored, is_dense(source))
        except (ValueError, igzip_lib.IsalError, zstd.ZstdError) as error:
            raise DamageError(source, start, str(error)) from None
        yield from records
