"""Takes a row's span, the records of one exchange, out of stored bytes, and checks it."""

from collections.abc import Iterable, Iterator

from archiver.errors import DamageError
from archiver.exchange import CHUNK, Body
from archiver.warc.reader import Pieces, read_records


def take(stored: Pieces, length: int, key: str) -> Iterator[bytes]:
    """Exactly the next `length` bytes."""
    while length > 0:
        piece = stored.take(min(length, CHUNK))
        if not piece:
            raise DamageError(key, stored.offset, "it ends too early")
        length -= len(piece)
        yield piece


def skip_to(stored: Pieces, offset: int, key: str) -> None:
    """Reads on to `offset`. Raises DamageError if that lies behind, or past the end."""
    if offset < stored.offset:
        raise DamageError(key, offset, "the catalog has rows that overlap here")
    for _ in take(stored, offset - stored.offset, key):
        pass


def checked_span(chunks: Iterable[bytes], key: str, offset: int, record_id: str) -> Iterator[bytes]:
    """The same gzip members, once they have proved whole and to hold the record."""
    span = Body()
    try:
        for chunk in chunks:
            span.write(chunk)
        records = [*read_records(span.chunks(), key, offset)]
        if not any(record.answers_to(record_id) for record in records):
            raise DamageError(key, offset, f"the record {record_id} is not there")
        yield from span.chunks()
    finally:
        span.close()
