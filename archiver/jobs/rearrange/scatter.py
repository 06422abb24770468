"""The first half of the shuffle: reads sources once, and sorts their spans into buckets.

A task writes one file: the spans of each bucket, and then the rows of each. The catalog gives every
length beforehand, so a span goes straight to its place, and no bytes wait in memory.
"""

import hashlib
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from archiver.catalog.sidecar import read_facts
from archiver.catalog.swap import conform
from archiver.errors import ColdError, DamageError, MissingError
from archiver.jobs.rearrange.layout import Layout
from archiver.jobs.rearrange.scratch import Block, Scratch, append_rows
from archiver.store.base import Store
from archiver.store.ranges import ranges
from archiver.warc.reader import Pieces
from archiver.warc.spans import checked_span, skip_to, take


class _Span(NamedTuple):
    offset: int
    length: int
    record_id: str
    target: int


@dataclass
class Scattered:
    blocks: dict[int, tuple[Block, Block]] = field(default_factory=dict)  # spans and rows
    failed: dict[str, str] = field(default_factory=dict)  # why a source was left out


def _write(descriptor: int, pieces: Iterable[bytes], at: int) -> None:
    for piece in pieces:
        while piece:
            written = os.pwrite(descriptor, piece, at)
            at, piece = at + written, piece[written:]


def _copy_whole(store: Store, key: str, spans: list[_Span], out: int, facts: Any) -> None:
    """The object's checksum vouches for the spans, so nothing is decompressed."""
    digest = hashlib.sha256()

    def hashed() -> Iterator[bytes]:
        for chunk in store.stream(key):
            digest.update(chunk)
            yield chunk

    stored = Pieces(hashed())
    for span in spans:
        if span.offset != stored.offset:
            skip_to(stored, span.offset, key)
        _write(out, take(stored, span.length, key), span.target)
    skip_to(stored, facts["size"], key)
    if not stored.at_end() or digest.hexdigest() != facts["sha256"]:
        raise DamageError(key, 0, "its checksum is not the one in its sidecar")


def _copy_some(store: Store, key: str, spans: list[_Span], out: int) -> None:
    """A few domains leave a staging file. Each span is checked by itself."""
    for part in ranges(spans, lambda span: (key, span.offset, span.length)):
        stored = Pieces(store.stream(key, part.start, part.end - part.start), part.start)
        for span in part.items:
            skip_to(stored, span.offset, key)
            pieces = take(stored, span.length, key)
            _write(out, checked_span(pieces, key, span.offset, span.record_id), span.target)


def _copy(store: Store, key: str, spans: list[_Span], out: int) -> None:
    facts = read_facts(store, key)
    if sum(span.length for span in spans) * 4 < facts["size"]:
        _copy_some(store, key, spans, out)
    else:
        _copy_whole(store, key, spans, out, facts)


def _route(rows: Any, layout: Layout) -> list[int]:
    numbers: list[int] = []
    for batch in rows.to_batches():
        keys = batch["domain"], batch["surt"], batch["time"].cast(pa.int64())
        numbers += map(layout.route, *(column.to_pylist() for column in keys))
    return numbers


def _taken(batches: list[Any], indices: list[int]) -> Iterator[Any]:
    """Batch by batch, since taking from a whole table first copies all of it."""
    indices, start = sorted(indices), 0
    for batch in batches:
        end = start + len(batch)
        if some := indices[bisect_left(indices, start) : bisect_left(indices, end)]:
            yield pa.Table.from_batches([batch.take([index - start for index in some])])
        start = end


def scatter(scratch: Scratch, layout: Layout, bucket_of: list[int], where: str) -> Scattered:
    archive, result = scratch.archive, Scattered()
    found = archive.catalog.batches(f"SELECT * FROM t WHERE {where}")
    batches = [conform(archive.catalog, batch) for batch in found]
    rows = pa.Table.from_batches(batches, pa.schema(archive.catalog.schema))
    outputs, lengths = _route(rows, layout), rows["span_length"].to_pylist()
    sizes, places = [0] * (max(bucket_of) + 1), []
    for output, length in zip(outputs, lengths, strict=True):
        places.append(sizes[bucket_of[output]])
        sizes[bucket_of[output]] += length
    starts = [0, *accumulate(sizes)]
    rows = rows.append_column("output", pa.array(outputs, pa.int64()))
    rows = rows.append_column("at", pa.array(places, pa.int64()))

    stored_order = pc.sort_indices(rows, [("object", "ascending"), ("span_offset", "ascending")])
    objects = rows["object"].combine_chunks().dictionary_encode()
    keys, key_numbers = objects.dictionary.to_pylist(), objects.indices.to_pylist()
    offsets, ids = rows["span_offset"].to_pylist(), rows["record_id"].to_pylist()
    members: dict[int, list[int]] = defaultdict(list)
    with scratch.create() as (name, file):
        for number, same in groupby(stored_order.to_pylist(), key_numbers.__getitem__):
            indices = [*same]
            spans = [
                _Span(offsets[i], lengths[i], ids[i], starts[bucket_of[outputs[i]]] + places[i])
                for i in indices
            ]
            try:
                _copy(archive.store, keys[number], spans, file.fileno())
            except (DamageError, MissingError, ColdError) as error:
                result.failed[keys[number]] = str(error)
                continue
            for index in indices:
                members[bucket_of[outputs[index]]].append(index)
        file.truncate(starts[-1])
        batches = rows.to_batches()
        for bucket, indices in members.items():
            spans_block = Block(name, starts[bucket], sizes[bucket])
            result.blocks[bucket] = spans_block, append_rows(name, file, _taken(batches, indices))
    return result
