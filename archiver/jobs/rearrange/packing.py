"""The second half of the shuffle: sorts one bucket, and stores its packs and their sidecars.

The same task gives the same bytes, so a cluster may run it twice.
"""

import os
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from arro3.core import RecordBatch

from archiver.capture import COLUMNS, Capture
from archiver.catalog.sidecar import Sidecar, write_sidecar
from archiver.catalog.table import tuples
from archiver.errors import StoreError
from archiver.exchange import CHUNK
from archiver.jobs.rearrange.scratch import Block, Scratch, append_rows
from archiver.times import iso, parse_time
from archiver.warc.compose import warcinfo
from archiver.warc.dense import DenseWriter
from archiver.warc.reader import is_dense
from archiver.warc.segment import WarcFile

_ORDER = [(name, "ascending") for name in ("output", "domain", "surt", "time", "record_id")]
_PLACE = ("offset", "length", "span_offset", "span_length", "inner_offset", "inner_length")
_SLICE = 4096


@dataclass(frozen=True)
class Bucket:
    keys: dict[int, str]  # of its outputs, by number
    blocks: list[tuple[Block, Block]]
    frame_size: int
    level: int


@dataclass
class Packed:
    sizes: dict[str, int] = field(default_factory=dict)  # of the objects that were stored
    days: dict[str, tuple[Block, int]] = field(default_factory=dict)  # new rows, and how many


def _read(descriptor: int, at: int, length: int) -> Iterator[bytes]:
    while length:
        piece = os.pread(descriptor, min(length, CHUNK), at)
        if not piece:
            raise StoreError("A scratch file of rearrange is cut short: check the disk")
        at, length = at + len(piece), length - len(piece)
        yield piece


def _warcinfo(key: str) -> Iterator[bytes]:
    name = key.rpartition("/")[2]
    draft = warcinfo(name, {"description": "Records in order of domain, SURT and time"})
    draft.fields["WARC-Record-ID"] = f"<{uuid.uuid5(uuid.NAMESPACE_URL, name).urn}>"
    draft.fields["WARC-Date"] = iso(parse_time(name[:14]))
    return draft.members(6)


def _captures(rows: Any) -> Iterator[Capture]:
    for batch in rows.select(COLUMNS).to_batches():
        yield from (Capture(*values) for values in tuples(RecordBatch.from_arrow(batch)))


class _Packer:
    """Row numbers are those of `rows`, the bucket as it came."""

    def __init__(self, scratch: Scratch, bucket: Bucket, files: list[tuple[int, int]]) -> None:
        self._store = scratch.archive.store
        self._bucket = bucket
        parts = [scratch.rows(rows) for _, rows in bucket.blocks]
        self._files = [
            (descriptor, start + at)
            for (descriptor, start), part in zip(files, parts, strict=True)
            for at in part["at"].to_pylist()
        ]
        self.rows = pa.concat_tables(parts).combine_chunks()
        self.places = {name: self.rows[name].to_pylist() for name in _PLACE}
        self.keys = [""] * len(self.rows)

    def _copy(self, file: WarcFile, key: str, numbers: list[int]) -> None:
        offsets, _, starts, lengths, *_ = self.places.values()
        file.append(_warcinfo(key))
        for n in numbers:
            start, _ = file.append(_read(*self._files[n], lengths[n]))
            offsets[n], starts[n] = offsets[n] - starts[n] + start, start

    def _recompress(self, file: WarcFile, key: str, numbers: list[int]) -> None:
        writer = DenseWriter(file, self._bucket.frame_size, self._bucket.level)
        writer.add(_warcinfo(key))
        writer.end_frame()
        for n in numbers:
            writer.add(_read(*self._files[n], self.places["span_length"][n]))
        writer.end_frame()
        for n, (offset, length, *inner) in zip(numbers, writer.places[1:], strict=True):
            for name, value in zip(_PLACE, (offset, length, offset, length, *inner), strict=True):
                self.places[name][n] = value

    def moved(self, numbers: list[int]) -> Iterator[Any]:
        """These rows as they are in their packs, a slice at a time."""
        for at in range(0, len(numbers), _SLICE):
            some = numbers[at : at + _SLICE]
            rows = self.rows.take(some).drop_columns(["output", "at"])
            for name, values in (*self.places.items(), ("object", self.keys)):
                column = rows.schema.get_field_index(name)
                array = pa.array([values[n] for n in some], rows.schema.types[column])
                rows = rows.set_column(column, name, array)
            yield rows

    def pack(self, key: str, numbers: list[int], path: Path) -> int:
        file = WarcFile(path)
        try:
            (self._recompress if is_dense(key) else self._copy)(file, key, numbers)
            sha256 = file.seal()
        finally:
            file.abandon()
        self._store.put_file(key, path, sha256)
        path.unlink()
        for n in numbers:
            self.keys[n] = key
        # The sidecar comes second: `reindex` believes it, so its object must be there.
        replaces = sorted(self.rows["object"].take(numbers).unique().to_pylist())
        captures = (row for rows in self.moved(numbers) for row in _captures(rows))
        write_sidecar(self._store, Sidecar(key, file.size, sha256, [], replaces), captures)
        return file.size


def pack_bucket(scratch: Scratch, bucket: Bucket) -> Packed:
    result = Packed()
    with (
        scratch.gathered(spans for spans, _ in bucket.blocks) as files,
        scratch.private() as folder,
    ):
        packer = _Packer(scratch, bucket, files)
        order = pc.sort_indices(packer.rows, _ORDER).to_pylist()
        for output, numbers in groupby(order, packer.rows["output"].to_pylist().__getitem__):
            key = bucket.keys[output]
            result.sizes[key] = packer.pack(key, [*numbers], folder / "pack")
    days = defaultdict(list)
    for number, day in enumerate(packer.rows["day"].to_pylist()):
        days[day].append(number)
    with scratch.create() as (name, file):
        for day, members in days.items():
            result.days[day] = append_rows(name, file, packer.moved(members)), len(members)
    return result
