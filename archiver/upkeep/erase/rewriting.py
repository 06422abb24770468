"""Writes an object again with only some of its rows, and checks it before it is stored."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from itertools import groupby
from pathlib import Path

from archiver.archive.core import Archive
from archiver.archive.records import record_member
from archiver.capture import Capture
from archiver.catalog.sidecar import Sidecar, read_facts, write_sidecar
from archiver.config.settings import Settings
from archiver.errors import ArchiverError, DamageError
from archiver.store.folder import FolderStore
from archiver.times import now, parse_time
from archiver.upkeep.erase.amending import Amender
from archiver.upkeep.erase.dependants import Change
from archiver.upkeep.verify.objects import read_object
from archiver.warc.compose import warcinfo
from archiver.warc.dense import DenseWriter, serialized, unzipped
from archiver.warc.foreign import ID_ENDING, info_fields
from archiver.warc.frames import Frame
from archiver.warc.ids import new_object_id
from archiver.warc.reader import Pieces, is_dense, read_records
from archiver.warc.segment import WarcFile
from archiver.warc.spans import skip_to, take


def successor_key(key: str) -> str:
    """A new key in the same folder that sorts after the old, so that `reindex` prefers it."""
    folder, _, name = key.rpartition("/")
    old, _, suffix = name.partition(".")
    made = parse_time(old[:14]) + timedelta(seconds=1) if old[:14].isdigit() else now()
    ending = ID_ENDING if old.endswith(ID_ENDING) else ""
    return f"{folder}/{new_object_id(max(made, now()))}{ending}.{suffix}"


class Rewriter:
    def __init__(
        self, archive: Archive, settings: Settings, changes: Mapping[str, Change], folder: Path
    ) -> None:
        """`folder` holds one new object at a time."""
        self._store, self._settings, self._changes = archive.store, settings, changes
        self._folder = folder
        self._amender = Amender(archive)

    def rewrite(self, key: str, new_key: str, rows: list[Capture]) -> list[Capture]:
        """Stores these rows of `key` as `new_key`, with its sidecar. Gives their new rows.

        Raises MissingError, ColdError or DamageError, and then stores nothing.
        """
        path = self._folder / new_key.rpartition("/")[2]
        file = WarcFile(path)
        try:
            placed = [replace(row, object=new_key) for row in self._copy(key, rows, file)]
            sha256 = file.seal()
            check = read_object(FolderStore(self._folder), path.name, file.size, placed)
            if check.lost or check.problems or len(placed) != len(rows):
                problem = next(iter(check.problems), "a record is not in its place")
                raise ArchiverError(f"The new copy of {key} is not whole ({problem})")
            self._store.put_file(new_key, path, sha256)
        finally:
            file.abandon()
            path.unlink()
        write_sidecar(self._store, Sidecar(new_key, file.size, sha256, placed, [key]))
        return placed

    def _copy(self, key: str, rows: list[Capture], file: WarcFile) -> list[Capture]:
        facts, digest = read_facts(self._store, key), hashlib.sha256()

        def hashed() -> Iterator[bytes]:
            for chunk in self._store.scan(key):
                digest.update(chunk)
                yield chunk

        rows = sorted(rows, key=lambda row: (row.span_offset, row.inner_offset or 0))
        stored, info = Pieces(hashed()), self._warcinfo(key, file.path.name)
        placed = (self._frames if is_dense(key) else self._members)(key, stored, rows, info, file)
        skip_to(stored, facts["size"], key)
        if not stored.at_end() or digest.hexdigest() != facts["sha256"]:
            raise DamageError(key, 0, "its checksum is not the one in its sidecar")
        return placed

    def _warcinfo(self, key: str, name: str) -> Iterator[bytes]:
        """The old one's fields are kept, since an import's has the collection of its records."""
        first = next(read_records(self._store.stream(key), key), None)
        about = info_fields(first) if first and first.type == "warcinfo" else {}
        return warcinfo(name, about).members(self._settings.compression)

    def _members(
        self, key: str, stored: Pieces, rows: list[Capture], info: Iterable[bytes], file: WarcFile
    ) -> list[Capture]:
        file.append(info)
        placed = []
        for row in rows:
            skip_to(stored, row.span_offset, key)
            span, start = take(stored, row.span_length, key), file.size
            if change := self._changes.get(row.record_id):
                new, records = self._amender.amend(
                    change, [*read_records(span, key, row.span_offset)]
                )
                for record in records:
                    place = file.append(record_member(record, self._settings.compression))
                    if record.answers_to(row.record_id):
                        new.offset, new.length = place
            else:
                file.append(span)
                new = replace(row, offset=row.offset - row.span_offset + start)
            new.span_offset, new.span_length = start, file.size - start
            placed.append(new)
        return placed

    def _frames(
        self, key: str, stored: Pieces, rows: list[Capture], info: Iterable[bytes], file: WarcFile
    ) -> list[Capture]:
        writer = DenseWriter(file, self._settings.dense_frame, self._settings.dense_level)
        writer.add(unzipped(info))
        writer.end_frame()
        placed = []
        for (offset, length), same in groupby(rows, lambda row: (row.offset, row.length)):
            skip_to(stored, offset, key)
            frame = Frame(take(stored, length, key), key, offset)
            for row in same:
                new, records = replace(row), frame.records_of(row)
                if change := self._changes.get(row.record_id):
                    new, records = self._amender.amend(change, records)
                writer.add(serialized(records), row.surt)
                placed.append(new)
        writer.end_frame()
        for new, (offset, length, *inner) in zip(placed, writer.places[1:], strict=True):
            new.offset, new.length = new.span_offset, new.span_length = offset, length
            new.inner_offset, new.inner_length = inner
        return placed
