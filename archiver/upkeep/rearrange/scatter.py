"""The first half of the shuffle: reads sources once, and sorts their spans into buckets.

A pass writes one file: the spans of each bucket, and then the rows of each. The catalog gives every
length beforehand, so each bucket has its place in the file, and few bytes wait in memory. The
spans of a dense source are written decoded.
"""

import hashlib
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from archiver.catalog.regrouping import Rows, arrow_batches
from archiver.catalog.sidecar import read_facts
from archiver.errors import ColdError, DamageError, MissingError
from archiver.store.base import Store
from archiver.store.ranges import ranges
from archiver.upkeep.rearrange.layout import Layout
from archiver.upkeep.rearrange.scratch import Scratch, ScratchRange, append_rows
from archiver.warc.dense import serialized
from archiver.warc.frames import Frame
from archiver.warc.reader import Pieces, is_dense
from archiver.warc.spans import checked_span, skip_to, take

_BUFFERED = 8 << 20


@dataclass
class Scattered:
    # A bucket's number, and its spans and rows.
    blocks: list[tuple[int, tuple[ScratchRange, ScratchRange]]] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # why a source was left out


class _Spiller:
    """Appends spans to their buckets. A row is known by its number in `rows`."""

    def __init__(self, store: Store, rows: Any, buckets: list[int], descriptor: int) -> None:
        self._store = store
        self._descriptor = descriptor
        self._buckets = buckets
        self._ids = rows["record_id"]
        self._offsets = rows["span_offset"].to_pylist()
        self._lengths = rows["span_length"].to_pylist()
        self._inner_offsets = rows["inner_offset"].to_pylist()
        self._inner_lengths = rows["inner_length"].to_pylist()
        room = [0] * (max(buckets, default=0) + 1)
        for bucket, length, inner in zip(buckets, self._lengths, self._inner_lengths, strict=True):
            room[bucket] += inner or length
        self.starts = [0, *accumulate(room)]
        self.filled = [0] * len(room)
        self.places = [0] * len(rows)  # of each span, from the start of its bucket
        self._held: dict[int, list[bytes]] = defaultdict(list)
        self._held_size = 0

    def _add(self, row: int, pieces: Iterable[bytes]) -> None:
        bucket = self._buckets[row]
        self.places[row] = self.filled[bucket]
        for piece in pieces:
            self._held[bucket].append(piece)
            self.filled[bucket] += len(piece)
            self._held_size += len(piece)
            if self._held_size > _BUFFERED:
                self.flush()

    def flush(self) -> None:
        for bucket, pieces in self._held.items():
            data, end = b"".join(pieces), self.starts[bucket] + self.filled[bucket]
            while data:
                data = data[os.pwrite(self._descriptor, data, end - len(data)) :]
        self._held.clear()
        self._held_size = 0

    def copy(self, key: str, rows: list[int], passes: int) -> None:
        """`rows` are in the order of their offsets."""
        facts = read_facts(self._store, key)
        if is_dense(key):
            self._copy_frames(key, rows)
        elif sum(self._lengths[row] for row in rows) * passes * 4 < facts["size"]:
            self._copy_some(key, rows)
        else:
            self._copy_most(key, rows, facts["size"], facts["sha256"])

    def _copy_most(self, key: str, rows: list[int], size: int, sha256: str) -> None:
        """The object's checksum vouches for the spans, so nothing is decompressed."""
        digest = hashlib.sha256()

        def hashed() -> Iterator[bytes]:
            for chunk in self._store.scan(key):
                digest.update(chunk)
                yield chunk

        stored = Pieces(hashed())
        for row in rows:
            if self._offsets[row] != stored.offset:
                skip_to(stored, self._offsets[row], key)
            self._add(row, take(stored, self._lengths[row], key))
        skip_to(stored, size, key)
        if not stored.at_end() or digest.hexdigest() != sha256:
            raise DamageError(key, 0, "its checksum is not the one in its sidecar")

    def _copy_some(self, key: str, rows: list[int]) -> None:
        """A few domains leave a staging file. Each span is checked by itself."""
        for part in ranges(rows, lambda row: (key, self._offsets[row], self._lengths[row])):
            stored = Pieces(self._store.stream(key, part.start, part.end - part.start), part.start)
            for row in part.items:
                skip_to(stored, self._offsets[row], key)
                pieces = take(stored, self._lengths[row], key)
                self._add(row, checked_span(pieces, key, stored.offset, self._ids[row].as_py()))

    def _copy_frames(self, key: str, rows: list[int]) -> None:
        """Each frame has a checksum, and each row's records are sought in it."""
        for part in ranges(rows, lambda row: (key, self._offsets[row], self._lengths[row])):
            stored = Pieces(self._store.stream(key, part.start, part.end - part.start), part.start)
            for offset, same in groupby(part.items, self._offsets.__getitem__):
                held = [*same]
                skip_to(stored, offset, key)
                frame = Frame(take(stored, self._lengths[held[0]], key), key, offset)
                for row in held:
                    place = self._inner_offsets[row], self._inner_lengths[row]
                    self._add(row, serialized(frame.exchange(*place, self._ids[row].as_py())))


def _route(rows: Any, layout: Layout) -> list[int]:
    numbers: list[int] = []
    for batch in rows.to_batches():
        keys = batch["domain"], batch["surt"], batch["time"].cast(pa.int64())
        numbers += map(layout.route, *(column.to_pylist() for column in keys))
    return numbers


def _by_source(rows: Any) -> Iterator[tuple[str, list[int]]]:
    order = pc.sort_indices(rows, [("object", "ascending"), ("span_offset", "ascending")])
    objects = rows["object"].combine_chunks().dictionary_encode()
    for number, same in groupby(order.to_pylist(), objects.indices.to_pylist().__getitem__):
        yield objects.dictionary[number].as_py(), [*same]


def _taken(batches: list[Any], numbers: list[int]) -> Iterator[Any]:
    """Batch by batch, since taking from a whole table first copies all of it."""
    numbers, start = sorted(numbers), 0
    for batch in batches:
        end = start + len(batch)
        if some := numbers[bisect_left(numbers, start) : bisect_left(numbers, end)]:
            yield pa.Table.from_batches([batch.take([number - start for number in some])])
        start = end


def _pass(
    scratch: Scratch, layout: Layout, bucket_of: list[int], chosen: Rows, passes: int
) -> Scattered:
    catalog, result = scratch.archive.catalog, Scattered()
    rows = pa.Table.from_batches(arrow_batches(catalog, chosen), pa.schema(catalog.schema))
    outputs = _route(rows, layout)
    buckets = [bucket_of[output] for output in outputs]
    members: dict[int, list[int]] = defaultdict(list)
    with scratch.create() as (name, file):
        spiller = _Spiller(catalog.store, rows, buckets, file.fileno())
        for key, numbers in _by_source(rows):
            try:
                spiller.copy(key, numbers, passes)
            except (DamageError, MissingError, ColdError) as error:
                result.failed[key] = str(error)
                continue
            for number in numbers:
                members[buckets[number]].append(number)
        spiller.flush()
        file.truncate(spiller.starts[-1])
        rows = rows.append_column("output", pa.array(outputs, pa.int64()))
        batches = rows.append_column("at", pa.array(spiller.places, pa.int64())).to_batches()
        for bucket, numbers in members.items():
            spans = ScratchRange(name, spiller.starts[bucket], spiller.filled[bucket])
            described = append_rows(name, file, _taken(batches, numbers))
            result.blocks.append((bucket, (spans, described)))
    return result


def scatter(
    scratch: Scratch, layout: Layout, bucket_of: list[int], passes: list[Rows]
) -> Scattered:
    """Several passes share the rows of a single source, which moves whole or not at all."""
    result = Scattered()
    for chosen in passes:
        done = _pass(scratch, layout, bucket_of, chosen, len(passes))
        pa.default_memory_pool().release_unused()
        if done.failed and len(passes) > 1:
            return Scattered(failed=done.failed)
        result.blocks += done.blocks
        result.failed |= done.failed
    return result
