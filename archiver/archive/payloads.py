"""Reads captures back: finds their records, resolves revisits and checks what it returns."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain

from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.catalog.table import literal
from archiver.errors import ColdError, DamageError, MissingError
from archiver.warc.payload import dechunked
from archiver.warc.reader import read_records
from archiver.warc.record import Record
from archiver.web.coding import decode_stream
from archiver.web.head import Head
from archiver.web.urls import surt_of

_WHOLE = "\"type\" IN ('response', 'resource')"


class ColdCaptureError(ColdError):
    """`capture` needs a restore of the object that `holder`, itself or its original, lies in."""

    def __init__(self, capture: Capture, holder: Capture) -> None:
        super().__init__(f"{capture.url} is in cold storage ({holder.object})")
        self.capture = capture
        self.holder = holder


@dataclass(frozen=True)
class Payload:
    capture: Capture
    head: Head | None  # the capture's own; its original's where it has none, as after a 304
    record: Record  # the one that holds the bytes

    @property
    def content_encoding(self) -> str:
        stored = self.record.split()[0]
        return stored.content_encoding if stored else ""

    def raw(self) -> Iterator[bytes]:
        """As the server sent it, with its content coding."""
        return dechunked(self.record)

    def decoded(self) -> Iterator[bytes]:
        """Raises DecodeError where the server's own coding was broken."""
        return decode_stream(self.raw(), self.content_encoding)


def nearest(captures: Sequence[Capture], at: datetime | None) -> Capture | None:
    """The capture closest to `at`, or the newest. A GET wins over other methods."""
    useful = [c for c in captures if c.method in (None, "GET")] or captures
    if at is None:
        return max(useful, key=lambda capture: capture.time, default=None)
    # A time in whole seconds, as `ls` and replay show it, names the last capture in that second.
    if named := [c for c in useful if c.time.replace(microsecond=0) == at]:
        return nearest(named, None)
    return min(useful, key=lambda capture: abs(capture.time - at), default=None)


def _read(archive: Archive, row: Capture) -> Record:
    chunks = archive.store.stream(row.object, row.offset, row.length)
    for record in read_records(chunks, row.object, row.offset):
        if record.answers_to(row.record_id):
            return record
    raise DamageError(row.object, row.offset, f"the record {row.record_id} is not there")


def read_record(archive: Archive, row: Capture) -> Record:
    """A row's main record, also if it was rearranged since the row was read."""
    try:
        return _read(archive, row)
    except MissingError:
        same = f'"day" = {literal(row.day)} AND record_id = {literal(row.record_id)}'
        for moved in archive.catalog.rows(f'{same} AND "object" <> {literal(row.object)}'):
            return _read(archive, moved)
        raise


def contradicts(one: str | None, other: str | None) -> bool:
    """Whether two digests show two payloads, as where another tool gave two records one id."""
    one, other = one or "", other or ""
    comparable = len(one) == len(other) and one.partition(":")[0] == other.partition(":")[0]
    return comparable and one.lower() != other.lower()


def originals(archive: Archive, revisit: Capture) -> Iterator[Capture]:
    """Rows that can give a revisit its payload: the one it names, then any with its digest."""
    searches = []
    when = revisit.refers_to_time
    day = f'"day" = {literal(when.date().isoformat())}' if when else "true"
    if revisit.refers_to:
        searches.append(f"{day} AND record_id = {literal(revisit.refers_to)}")
    elif when:  # other tools may give only a URL and a time in whole seconds
        surt = literal(surt_of(revisit.refers_to_url or revisit.url))
        first, last = (literal(when.replace(microsecond=part)) for part in (0, 999_999))
        searches.append(f'{day} AND surt = {surt} AND "time" BETWEEN {first} AND {last}')
    if revisit.digest:
        searches.append(f"digest = {literal(revisit.digest)} AND truncated IS NULL")
    given = set()
    for search in searches:
        for row in archive.catalog.rows(f"{_WHOLE} AND {search}"):
            if row.record_id not in given and not contradicts(revisit.digest, row.digest):
                given.add(row.record_id)
                yield row


def open_payload(archive: Archive, capture: Capture, known: Iterable[Capture] = ()) -> Payload:
    """Raises ColdCaptureError, MissingError or DamageError. It never starts a restore.

    `known` holds a revisit's original if the caller has its row, which saves a query.
    """
    try:
        record = read_record(archive, capture)
    except ColdError:
        raise ColdCaptureError(capture, capture) from None
    head = record.split()[0]
    if capture.type != "revisit":
        return Payload(capture, head, record)
    failure: Exception = MissingError(
        f"{capture.url} is a revisit, and the archive does not hold its original"
    )
    fitting = (row for row in known if not contradicts(capture.digest, row.digest))
    for original in chain(fitting, originals(archive, capture)):
        try:
            record = read_record(archive, original)
        except ColdError:
            failure = ColdCaptureError(capture, original)
        except (MissingError, DamageError) as error:
            if not isinstance(failure, ColdError):
                failure = error
        else:
            own = head if head and head.status != 304 else record.split()[0]
            return Payload(capture, own, record)
    raise failure


def own_head(archive: Archive, payload: Payload) -> Head | None:
    """The payload's head. After a 304, that answer's fields update it, as they do in a cache."""
    row, head = payload.capture, payload.head
    if head is None or row.type != "revisit" or row.status != 304:
        return head
    chunks = archive.store.stream(row.object, row.span_offset, row.span_length)
    newer: list[tuple[str, str]] = []
    with suppress(MissingError):  # rearranged since the row was read
        for record in read_records(chunks, row.object, row.span_offset):
            ours = row.record_id in (record.id, record.fields.get("warc-concurrent-to"))
            if ours and (answer := record.split()[0] or record.last_head()):
                newer = answer.fields
    newer = [pair for pair in newer if not pair[0].lower().startswith("content-")]
    names = {name.lower() for name, _ in newer}
    return replace(head, fields=[p for p in head.fields if p[0].lower() not in names] + newer)
