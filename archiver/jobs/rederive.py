"""Works out an object's rows from its records alone, for when its sidecar is gone."""

import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field

from archiver.capture import Capture
from archiver.errors import DamageError
from archiver.jobs.importing.members import GZIP, ZSTD
from archiver.jobs.importing.plain import Span
from archiver.store.base import Store
from archiver.warc.describe import group_records, main_record
from archiver.warc.foreign import describe_any, imported_collection, is_own
from archiver.warc.reader import is_dense, read_records
from archiver.warc.record import Record


@dataclass
class Derived:
    size: int = 0
    sha256: str = ""
    rows: list[Capture] = field(default_factory=list)
    # For each row, the id to use if another record has taken its own.
    content_ids: list[str] = field(default_factory=list)
    damage: list[DamageError] = field(default_factory=list)


def _runs(span: Span, key: str, damage: list[DamageError]) -> Iterator[list[Record]]:
    at = 0
    while at < span.size:
        try:
            yield from group_records(read_records(span.chunks(at, span.size), key, at))
            return
        except DamageError as error:
            damage.append(error)
            at = (ZSTD if is_dense(key) else GZIP).resume(span, error.offset, span.size)


def rederive(store: Store, key: str) -> Derived:
    """Raises MissingError or ColdError. A damaged object gives the rows of its whole records."""
    derived, digest, collection = Derived(), hashlib.sha256(), None
    segment = key.rpartition("/")[2].partition(".")[0] if key.startswith("raw/") else None
    with tempfile.TemporaryFile() as file:
        span = Span(file)
        for chunk in store.stream(key):
            span.append(chunk)
            digest.update(chunk)
        for number, group in enumerate(_runs(span, key, derived.damage)):
            main = main_record(group)
            if number == 0 and main.type == "warcinfo" and main.offset == 0:
                collection = imported_collection(main)
                continue
            row = describe_any(group, key)
            row.segment, row.collection = segment, collection or row.collection
            derived.rows.append(row)
            derived.content_ids.append(row.record_id if is_own(main) else main.content_id)
    derived.size, derived.sha256 = span.size, digest.hexdigest()
    return derived
