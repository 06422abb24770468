"""Reads one object through, and checks its bytes against its digests and its rows."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from archiver.capture import CAPTURE_TYPES, Capture
from archiver.errors import DamageError
from archiver.store.base import Store
from archiver.warc.describe import group_records, main_record
from archiver.warc.digests import block_matches, payload_matches
from archiver.warc.foreign import is_own
from archiver.warc.reader import read_records
from archiver.warc.record import Record
from archiver.warc.rendering import rendering_among

_MOST_SPOTS = 5


@dataclass
class Reading:
    sha256: str | None = None  # None if it could not be read to its end
    problems: list[str] = field(default_factory=list)
    lost: set[str] = field(default_factory=set)  # ids of the rows that it cannot serve
    misplaced: bool = False  # a row points where its record is not
    foreign_digests: int = 0


def _records(
    store: Store, key: str, size: int, rows: Sequence[Capture], spots: dict[int, str], out: Reading
) -> Iterator[Record]:
    """After damage, it goes on at the next place where a row says that a record starts."""
    digest = hashlib.sha256()

    def hashed() -> Iterator[bytes]:
        for chunk in store.stream(key):
            digest.update(chunk)
            yield chunk

    starts = iter(
        sorted({at for r in rows for at in (r.span_offset, r.offset, r.offset + r.length)})
    )
    at, chunks = 0, hashed()
    while True:
        try:
            yield from read_records(chunks, key, at)
        except DamageError as error:
            spots[error.offset] = error.problem
            at = next((start for start in starts if start > error.offset), size)
            if at >= size:
                return
            chunks = store.stream(key, at)
        else:
            out.sha256 = None if spots else digest.hexdigest()
            return


def _fits(row: Capture, record: Record) -> bool:
    if row.inner_offset is not None and record.inner_offset is not None:
        inside = 0 <= record.inner_offset - row.inner_offset < (row.inner_length or 0)
    else:
        inside = row.span_offset <= row.offset <= row.span_offset + row.span_length - row.length
    return inside and (row.length, row.type, row.url) == (record.length, record.type, record.url)


def _payload_is_right(row: Capture, record: Record) -> bool:
    if row.type == "revisit" or row.type not in CAPTURE_TYPES:
        return True
    if is_own(record) and record.fields.get("warc-payload-digest") != row.digest:
        return False
    return payload_matches(record, row.digest) is not False


def _lacks_rendering(row: Capture, group: list[Record]) -> bool:
    if not row.rendered:
        return False
    rendering = rendering_among(group)
    return rendering is None or rendering.digest != row.rendered_digest


def read_object(store: Store, key: str, size: int, rows: Sequence[Capture]) -> Reading:
    """Raises MissingError or ColdError."""
    out = Reading(lost={row.record_id for row in rows})
    named = {(row.offset, row.record_id): row for row in rows}
    by_content = any(row.record_id.startswith("<urn:sha256:") for row in rows)
    framing: dict[int, str] = {}
    digests: dict[int, str] = {}
    for group in group_records(_records(store, key, size, rows, framing, out)):
        own = is_own(main_record(group))
        for record in group:
            sound = block_matches(record) is not False
            if not sound and not own:  # its gzip checksum is right, so it came like this
                out.foreign_digests, sound = out.foreign_digests + 1, True
            row = named.get((record.offset, record.content_id)) if by_content else None
            row = row or named.get((record.offset, record.id))
            if row is not None and not _fits(row, record):
                continue
            if not sound or (row is not None and not _payload_is_right(row, record)):
                digests[record.offset] = f"the {record.type} for {record.url} fails its digest"
            elif row is not None and not _lacks_rendering(row, group):
                out.lost.discard(row.record_id)
    spots = sorted((framing | digests).items())
    out.problems = [f"at offset {at}: {problem}" for at, problem in spots[:_MOST_SPOTS]]
    if len(spots) > _MOST_SPOTS:
        out.problems.append(f"and at {len(spots) - _MOST_SPOTS:,} more places")
    out.misplaced = bool(out.lost) and not spots
    return out
