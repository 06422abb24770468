"""Imports files into segments.

One import runs at a time, and each first settles what a killed one left. So the catalog always
tells which records are in already.
"""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from archiver.archive.core import Archive
from archiver.archive.pending import clear_pending, pending_objects
from archiver.capture import CAPTURE_TYPES
from archiver.catalog.sidecar import read_sidecar
from archiver.config.settings import Settings
from archiver.errors import DamageError, MissingError
from archiver.files import naming
from archiver.store.base import BusyError
from archiver.transfer.importing.batch import Batch, OnCommit
from archiver.transfer.importing.sources import SourceReader
from archiver.warc.describe import group_records, main_record
from archiver.warc.digests import block_matches
from archiver.warc.foreign import ID_ENDING, imported_collection, info_fields, is_own
from archiver.warc.record import Record
from archiver.warc.segment import SUFFIX

_MOST_GROUPS = 20_000  # in one segment; their rows are held in memory
_MOST_NAMED = 1000  # damaged spots
_WRONG_DIGEST = "records that do not match their own block digest are kept as they came"
_REPAIRED = "records with a wrong length or with doubled line ends are kept, and repaired"


@dataclass
class Imported:
    """What an import did."""

    files: int = 0
    records: int = 0  # whole ones that were read
    added: Counter[str] = field(default_factory=Counter)  # rows, by record type
    already_held: int = 0  # captures
    erased: int = 0  # captures that were left out, since the archive has erased them
    segments: list[str] = field(default_factory=list)
    wrong_digests: int = 0
    damaged_spots: int = 0
    damage: list[DamageError] = field(default_factory=list)  # the first of them

    @property
    def captures(self) -> int:
        """How many of the added rows are captures."""
        return sum(self.added[kind] for kind in CAPTURE_TYPES)


@contextmanager
def import_lock(archive: Archive, note: Callable[[str], None]) -> Iterator[Callable[[], None]]:
    """Waits for the lock. Gives a function that raises if the lock has been lost."""
    with ExitStack() as stack:
        told = False
        while True:
            try:
                confirm = stack.enter_context(archive.store.lock("import"))
                break
            except BusyError:
                if not told:
                    note("Waiting for another import to end.")
                told = True
                time.sleep(0.5)
        yield confirm


def settle_imports(archive: Archive) -> None:
    """Ends the commit of a killed import, or takes it back if it got no further than the object."""
    for key in [key for key in pending_objects(archive.store) if key.endswith(ID_ENDING + SUFFIX)]:
        segment = key.rpartition("/")[2].removesuffix(SUFFIX)
        try:
            rows = read_sidecar(archive.store, key).rows
            # An import that lost its lock was overtaken by one that may have had the same records.
            days, ids = {row.day for row in rows}, (row.record_id for row in rows)
            held = {row.record_id for row in archive.catalog.records(ids, days)}
            archive.catalog.append_once(segment, [r for r in rows if r.record_id not in held])
            archive.store.sync_table(archive.catalog.name)
        except MissingError:
            if not archive.catalog.knows_segment(segment):
                archive.store.delete([key])
        clear_pending(archive.store, key)


class _Import:
    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        folder: Path,
        note: Callable[[str], None],
        confirm: Callable[[], None],
        on_commit: OnCommit,
    ) -> None:
        self.result = Imported()
        self._settings = settings
        self._note = note
        self._reader = SourceReader(folder, self._damage)
        self.batch = Batch(archive, folder, settings.compression, confirm, on_commit)
        self._collection: str | None = None
        self._captures = 0

    def _damage(self, error: DamageError) -> None:
        self.result.damaged_spots += 1
        if len(self.result.damage) < _MOST_NAMED:
            self.result.damage.append(error)
            self._note(str(error))

    def commit(self) -> None:
        """Stores the batch as a segment, and counts what was new."""
        rows = self.batch.commit(self._collection)
        self.result.added.update(row.type for row in rows)
        self.result.erased = self.batch.erased
        self.result.already_held = self._captures - self.result.captures - self.batch.erased
        if rows:
            self.result.segments.append(rows[0].object)

    def _checked(self, records: Iterator[Record], source: str) -> Iterator[Record]:
        """The records that are to be kept. Warns of the odd ones once the file is read."""
        oddities: Counter[str] = Counter()
        first_offsets: dict[str, int] = {}

        def count(oddity: str, record: Record) -> None:
            oddities[oddity] += 1
            first_offsets.setdefault(oddity, record.offset)

        for record in records:
            if block_matches(record) is False:
                if is_own(record):  # its digest was right when it was written
                    self._damage(DamageError(source, record.offset, "a record fails its digest"))
                    continue
                count(_WRONG_DIGEST, record)
            if record.repaired:
                count(_REPAIRED, record)
            self.result.records += 1
            yield record
        self.result.wrong_digests += oddities[_WRONG_DIGEST]
        for oddity, offset in first_offsets.items():
            self._note(f"{source}: {oddity} ({oddities[oddity]:,}, the first at offset {offset})")

    def take(self, path: Path, named: str | None) -> None:
        """Reads one file into batches. `named` is the collection that the user asked for."""
        self.result.files += 1
        for source, records in self._reader.files(path):
            collection = named
            for group in group_records(self._checked(records, source)):
                main = main_record(group)
                if main.type == "warcinfo" and len(group) == 1 and _is_our_info(main):
                    # It describes an object of ours, and the new segment gets its own.
                    collection = named or imported_collection(main)
                    continue
                full = self.batch.spool.size >= self._settings.segment_size
                if full or len(self.batch.groups) >= _MOST_GROUPS or collection != self._collection:
                    self.commit()
                self._collection = collection
                row = self.batch.add(group, collection, source)
                if row.type in CAPTURE_TYPES:
                    self._captures += 1


def _is_our_info(record: Record) -> bool:
    return info_fields(record).get("software", "").startswith("scrapy-archiver/")


def import_folder(archive: Archive, settings: Settings) -> Path:
    """Where the holder of the import lock keeps what it has read."""
    return settings.work_folder / "import" / archive.id


def import_files(
    archive: Archive,
    settings: Settings,
    paths: Sequence[Path],
    collection: str | None,
    note: Callable[[str], None],
    on_commit: OnCommit = lambda rows, segment: None,
) -> Imported:
    """Adds the records that the archive lacks, and reads on after damage.

    Without `collection`, a record keeps the one that it names, or else goes to `imported`.
    """
    folder = import_folder(archive, settings)
    with import_lock(archive, note) as confirm:
        settle_imports(archive)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        job = _Import(archive, settings, folder, note, confirm, on_commit)
        with naming(folder), job.batch.spool.file:
            for path in paths:
                job.take(path, collection)
            job.commit()
        shutil.rmtree(folder, ignore_errors=True)
    return job.result
