"""A zstd frame of a dense object, from which single exchanges are taken.

Decoding is quick, and parsing thousands of records is not. So only what is asked for is parsed.
"""

from collections.abc import Iterable

from archiver.capture import Capture
from archiver.errors import DamageError
from archiver.exchange import CHUNK, Body
from archiver.warc.reader import Pieces, decompressed, plain_records
from archiver.warc.record import Record
from archiver.web.decompress import zstd

_IN_MEMORY = 32 << 20


class Frame:
    """Decoded, and found to match its checksum. Any thread may use it. It raises DamageError."""

    def __init__(self, chunks: Iterable[bytes], key: str, offset: int) -> None:
        """`chunks` are its stored bytes, which lie at `offset` in the object `key`."""
        stored, self._plain = Pieces(chunks), Body(threshold=_IN_MEMORY)
        try:
            for piece in decompressed(stored, zstd.ZstdDecompressor()):
                self._plain.write(piece)
        except (ValueError, zstd.ZstdError) as error:
            raise DamageError(key, offset, str(error)) from None
        if not stored.at_end():
            raise DamageError(key, offset, "the frame is not as long as the catalog says")
        self._plain.part(0, 0)  # joins the pieces, before threads share them
        self._key, self._offset, self._length = key, offset, stored.offset
        self.size = self._plain.size

    def exchange(self, start: int, length: int, record_id: str) -> list[Record]:
        """The records in this part of the decoded bytes, among which the named one must be."""
        end = start + length
        pieces = (self._plain.part(at, min(CHUNK, end - at)) for at in range(start, end, CHUNK))
        try:
            records = plain_records(Pieces(pieces, start), True) if end <= self.size else []
        except ValueError:
            records = []
        if not any(record.answers_to(record_id) for record in records):
            raise DamageError(self._key, self._offset, f"the record {record_id} is not there")
        for record in records:
            record.offset, record.length = self._offset, self._length
        return records

    def records_of(self, row: Capture) -> list[Record]:
        """A row's main record with its request and metadata."""
        return self.exchange(row.inner_offset or 0, row.inner_length or 0, row.record_id)
