"""The second half of the shuffle: sorts one bucket, and stores its packs and their sidecars.

The same task gives the same bytes, so a cluster may run it twice.
"""

import os
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from archiver.catalog.runs import RUN_ROWS, is_final
from archiver.catalog.sidecar import Sidecar, write_sidecar
from archiver.catalog.sidecar_columns import json_lines
from archiver.errors import StoreError
from archiver.files import uncache
from archiver.times import iso, parse_time
from archiver.upkeep.rearrange.scratch import Scratch, ScratchRange, append_rows
from archiver.upkeep.rearrange.swap import NewRows
from archiver.warc.compose import warcinfo
from archiver.warc.dense import DenseWriter, unzipped
from archiver.warc.reader import is_dense
from archiver.warc.segment import PIECE, WarcFile

_ORDER = [(name, "ascending") for name in ("output", "domain", "surt", "time", "record_id")]
_PLACE = ("offset", "length", "span_offset", "span_length", "inner_offset", "inner_length")
_SLICE = 4096
_PART = RUN_ROWS // 10  # small, so that the parts fill their runs


@dataclass(frozen=True)
class Bucket:
    keys: dict[int, str]  # of its outputs, by number
    blocks: list[tuple[ScratchRange, ScratchRange]]
    frame_size: int
    level: int


@dataclass
class Packed:
    sizes: dict[str, int] = field(default_factory=dict)  # of the objects that were stored
    rows: list[NewRows] = field(default_factory=list)


def _read(spans: Iterable[tuple[int, int, int]]) -> Iterator[bytes]:
    """Joins spans, given by file descriptor, offset and length, into large pieces."""
    held, size = [], 0
    for descriptor, at, length in spans:
        while length:
            piece = os.pread(descriptor, min(length, PIECE), at)
            if not piece:
                raise StoreError("A scratch file of rearrange is cut short: check the disk")
            held.append(piece)
            at, length, size = at + len(piece), length - len(piece), size + len(piece)
            if size >= PIECE:
                yield b"".join(held)
                held, size = [], 0
    yield b"".join(held)


def _warcinfo(key: str) -> Iterator[bytes]:
    name = key.rpartition("/")[2]
    draft = warcinfo(name, {"description": "Records in order of domain, SURT and time"})
    draft.fields["WARC-Record-ID"] = f"<{uuid.uuid5(uuid.NAMESPACE_URL, name).urn}>"
    draft.fields["WARC-Date"] = iso(parse_time(name[:14]))
    return draft.members(6)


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
        self._places = {name: self.rows[name].to_pylist() for name in _PLACE}

    def _copy(self, file: WarcFile, key: str, numbers: list[int]) -> None:
        offsets, _, starts, lengths, *_ = self._places.values()
        _, size = file.append(_warcinfo(key))
        for n in numbers:
            offsets[n], starts[n] = offsets[n] - starts[n] + size, size
            size += lengths[n]
        file.append(_read((*self._files[n], lengths[n]) for n in numbers))

    def _plain(self, n: int) -> Iterable[bytes]:
        """What came from a dense object was decoded on its way here."""
        if decoded := self._places["inner_length"][n]:
            return _read([(*self._files[n], decoded)])
        return unzipped(_read([(*self._files[n], self._places["span_length"][n])]))

    def _recompress(self, file: WarcFile, key: str, numbers: list[int]) -> None:
        writer = DenseWriter(file, self._bucket.frame_size, self._bucket.level)
        writer.add(unzipped(_warcinfo(key)))
        writer.end_frame()
        for n, surt in zip(numbers, self.rows["surt"].take(numbers).to_pylist(), strict=True):
            writer.add(self._plain(n), surt)
        writer.end_frame()
        for n, (offset, length, *inner) in zip(numbers, writer.places[1:], strict=True):
            for name, value in zip(_PLACE, (offset, length, offset, length, *inner), strict=True):
                self._places[name][n] = value

    def pack(self, key: str, numbers: list[int], path: Path) -> Sidecar:
        """Stores an object, and gives its sidecar without the rows."""
        file = WarcFile(path)
        try:
            (self._recompress if is_dense(key) else self._copy)(file, key, numbers)
            sha256 = file.seal()
        finally:
            file.abandon()
        self._store.put_file(key, path, sha256)
        with path.open("rb") as stored:
            uncache(stored.fileno())
        path.unlink()
        replaces = sorted(self.rows["object"].take(numbers).unique().to_pylist())
        return Sidecar(key, file.size, sha256, [], replaces)

    def moved(self) -> Any:
        """The rows as they are in their packs."""
        keys = [self._bucket.keys[output] for output in self.rows["output"].to_pylist()]
        rows = self.rows.drop_columns(["output", "at"])
        for name, values in (*self._places.items(), ("object", keys)):
            column = rows.schema.get_field_index(name)
            rows = rows.set_column(column, name, pa.array(values, rows.schema.types[column]))
        return rows


def _slices(rows: Any, numbers: list[int]) -> Iterator[Any]:
    return (rows.take(numbers[at : at + _SLICE]) for at in range(0, len(numbers), _SLICE))


def pack_bucket(scratch: Scratch, bucket: Bucket) -> Packed:
    """Writes and stores a bucket's objects and their sidecars."""
    result, packs = Packed(), []
    with (
        scratch.gathered(spans for spans, _ in bucket.blocks) as files,
        scratch.private() as folder,
    ):
        packer = _Packer(scratch, bucket, files)
        order = pc.sort_indices(packer.rows, _ORDER).to_pylist()
        for output, same in groupby(order, packer.rows["output"].to_pylist().__getitem__):
            numbers = [*same]
            packs.append((packer.pack(bucket.keys[output], numbers, folder / "pack"), numbers))
    rows = packer.moved()
    # Sidecars come second: `reindex` believes them, so their objects must be there.
    for sidecar, numbers in packs:
        write_sidecar(scratch.archive.store, sidecar, map(json_lines, _slices(rows, numbers)))
        result.sizes[sidecar.object] = sidecar.size
    result.rows = hand_on(scratch, rows)
    return result


def hand_on(scratch: Scratch, rows: Any) -> list[NewRows]:
    """Leaves a bucket's moved rows for the swap."""
    parts, left = defaultdict(list), []
    places = zip(rows["day"].to_pylist(), rows["object"].to_pylist(), strict=True)
    for number, (day, key) in enumerate(places):
        parts[day, is_final(key)].append(number)
    with scratch.create() as (name, file):
        for (day, final), numbers in parts.items():
            for at in range(0, len(numbers), _PART):
                some = numbers[at : at + _PART]
                block = append_rows(name, file, _slices(rows, some))
                left.append(NewRows(day, len(some), final, block))
    return left
