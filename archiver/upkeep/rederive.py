"""Works out an object's rows from its records alone, for when its sidecar is gone."""

import hashlib
import tempfile
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from archiver.capture import Capture
from archiver.errors import DamageError
from archiver.files import naming
from archiver.store.base import Store
from archiver.transfer.importing.members import GZIP, ZSTD
from archiver.transfer.importing.plain import Span
from archiver.transfer.importing.rows import row_of
from archiver.warc.describe import group_records, main_record
from archiver.warc.foreign import imported_collection, is_own, strict_digest
from archiver.warc.reader import is_dense, read_records
from archiver.warc.record import Record

_Starts = Container[tuple[int, int | None]]


@dataclass
class Derived:
    size: int = 0
    sha256: str = ""
    rows: list[Capture] = field(default_factory=list)
    # For each row, the id to use if another record has taken its own.
    content_ids: list[str] = field(default_factory=list)
    strict_digests: list[str | None] = field(default_factory=list)  # for `same_record`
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


def _split(groups: Iterator[list[Record]], starts: _Starts) -> Iterator[list[Record]]:
    for group in groups:
        cuts = [n for n, r in enumerate(group) if not n or (r.offset, r.inner_offset) in starts]
        yield from (group[first:end] for first, end in pairwise([*cuts, len(group)]))


def rederive(store: Store, key: str, starts: _Starts = ()) -> Derived:
    """Raises MissingError or ColdError. A damaged object gives the rows of its whole records.

    `starts` has the offsets, outer and inner, at which rows are known to begin. Imported records
    that came in apart may have become neighbours, and would else be taken for one exchange.
    """
    derived, digest, collection = Derived(), hashlib.sha256(), None
    segment = key.rpartition("/")[2].partition(".")[0] if key.startswith("raw/") else None
    with naming(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        span = Span(file)
        for chunk in store.stream(key):
            span.append(chunk)
            digest.update(chunk)
        for number, group in enumerate(_split(_runs(span, key, derived.damage), starts)):
            main = main_record(group)
            if number == 0 and main.type == "warcinfo" and main.offset == 0:
                collection = imported_collection(main)
                continue
            row = row_of(group, key)
            row.segment, row.collection = segment, collection or row.collection
            derived.rows.append(row)
            derived.content_ids.append(row.record_id if is_own(main) else main.content_id)
            derived.strict_digests.append(strict_digest(main))
    derived.size, derived.sha256 = span.size, digest.hexdigest()
    return derived
