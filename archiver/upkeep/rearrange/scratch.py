"""Where a round's tasks leave files for each other, and how a task finds the archive.

Local processes share a folder. A cluster's machines share only the archive, so there the files go
under its scratch/.
"""

import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from archiver.archive.core import Archive
from archiver.errors import StoreError, UsageError
from archiver.files import naming, sha256_of

PREFIX = "scratch/"


class ScratchRange(NamedTuple):
    name: str
    offset: int
    length: int


@lru_cache(maxsize=1)
def _open(location: str, archive_id: str) -> Archive:
    archive = Archive.open(location)
    if archive.id != archive_id:
        raise UsageError(f"A worker finds another archive at {location}: all must share one")
    return archive


@dataclass(frozen=True)
class Scratch:
    location: str
    archive_id: str
    folder: Path | None  # None on a cluster

    @property
    def archive(self) -> Archive:
        """The archive, opened in whichever process runs the task."""
        return _open(self.location, self.archive_id)

    @contextmanager
    def private(self) -> Iterator[Path]:
        """A folder for one task, which is deleted at the end."""
        with (
            naming(self.folder or tempfile.gettempdir()),
            tempfile.TemporaryDirectory(prefix="archiver-", dir=self.folder) as folder,
        ):
            yield Path(folder)

    @contextmanager
    def create(self) -> Iterator[tuple[str, IO[bytes]]]:
        """A new file and its name, which is new also when a cluster repeats a task."""
        name = uuid.uuid4().hex
        with self.private() as folder:
            path = (self.folder or folder) / name
            with path.open("xb") as file:
                yield name, file
            if self.folder is None:
                self.archive.store.put_file(PREFIX + name, path, sha256_of(path))

    def _stream(self, block: ScratchRange) -> Iterator[bytes]:
        left = block.length
        for piece in self.archive.store.stream(PREFIX + block.name, block.offset, block.length):
            left -= len(piece)
            yield piece
        if left:
            raise StoreError(f"{PREFIX}{block.name} is cut short")

    def rows(self, block: ScratchRange) -> Any:
        """The catalog rows that were written to this range, as a pyarrow table."""
        if self.folder is None:
            data = b"".join(self._stream(block))
        else:
            with (self.folder / block.name).open("rb") as file:
                data = os.pread(file.fileno(), block.length, block.offset)
        return pa.ipc.open_stream(data).read_all()

    @contextmanager
    def gathered(self, blocks: Iterable[ScratchRange]) -> Iterator[list[tuple[int, int]]]:
        """For each block, a local file descriptor and where in it the block starts."""
        with ExitStack() as files:
            if self.folder is not None:
                folder = self.folder
                opened = ((files.enter_context((folder / b.name).open("rb", 0)), b) for b in blocks)
                yield [(file.fileno(), block.offset) for file, block in opened]
                return
            files.enter_context(naming(tempfile.gettempdir()))
            copy, places = files.enter_context(tempfile.TemporaryFile()), []
            for block in blocks:
                places.append((copy.fileno(), copy.tell()))
                copy.writelines(self._stream(block))
            copy.flush()
            yield places


def append_rows(name: str, file: IO[bytes], slices: Iterator[Any]) -> ScratchRange:
    """Writes one or more Arrow tables of the same columns as a block."""
    offset, first = file.seek(0, os.SEEK_END), next(slices)
    with pa.ipc.new_stream(file, first.schema) as writer:
        for rows in chain([first], slices):
            writer.write_table(rows)
    return ScratchRange(name, offset, file.tell() - offset)
