"""Reads the head of a capture without the cost of its payload."""

import zlib
from contextlib import suppress

from archiver.archive.records import Records
from archiver.capture import Capture
from archiver.errors import MissingError
from archiver.exchange import Body
from archiver.store.base import Store
from archiver.warc.reader import is_dense, parse_fields
from archiver.warc.record import Record
from archiver.web.head import END_OF_HEAD, Head

_START = 256 << 10  # bytes of a long record that are sure to hold its head


def own_head(store: Store, records: Records, row: Capture) -> Head | None:
    """Hides nothing. Raises MissingError, ColdError or DamageError."""
    if row.type == "resource":
        return None
    if row.length > _START and not is_dense(row.object):
        # If it has moved, is damaged or is odd, reading it whole will tell.
        with suppress(MissingError, zlib.error):
            if head := _head_at_start(store, row):
                return head
    if row.status != 304:
        return records.main(row).split()[0]
    for record in records.whole_exchange(row):
        is_main = record.answers_to(row.record_id)
        if is_main or record.fields.get("warc-concurrent-to") == row.record_id:
            head = record.split()[0] if is_main else record.last_head()
            if head is not None:
                return head
    return None


def _head_at_start(store: Store, row: Capture) -> Head | None:
    stored = b"".join(store.stream(row.object, row.offset, _START))
    start = zlib.decompressobj(wbits=31).decompress(stored, _START)
    end = END_OF_HEAD.search(start)
    if end is None:
        return None
    header, block = start[: end.end()], start[end.end() :]
    record = Record(header, parse_fields(header), Body.of(block))
    head, size = record.split()
    return head if record.id == row.record_id and size < len(block) else None
