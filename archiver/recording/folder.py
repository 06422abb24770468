"""A worker's own folder of open segments. It is locked for as long as the worker lives."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from archiver.errors import UsageError
from archiver.files import try_lock

_LOCK = "workers"  # it also lists the names under which the worker joined


class WorkFolder:
    def __init__(self, path: Path, lock: IO[bytes]) -> None:
        self.path = path
        self._lock = lock

    @classmethod
    def create(cls, work: Path, archive_id: str) -> "WorkFolder":
        """A new, locked folder. A work folder that cannot be written is a UsageError."""
        try:
            with _registry(work, archive_id) as root:
                path = root / os.urandom(6).hex()
                path.mkdir()
                lock = try_lock(path / _LOCK)
        except OSError as error:
            raise UsageError(f"Cannot use {work} as the work folder: {error.strerror}") from None
        assert lock is not None
        return cls(path, lock)

    @classmethod
    def abandoned(cls, work: Path, archive_id: str) -> list["WorkFolder"]:
        """The folders whose workers are gone, now locked by the caller."""
        if not (work / "open" / archive_id).is_dir():
            return []
        with _registry(work, archive_id) as root:
            locks = ((path, try_lock(path / _LOCK)) for path in root.iterdir() if path.is_dir())
            return [cls(path, lock) for path, lock in locks if lock]

    def note_worker(self, name: str) -> None:
        """To be called before joining, so that recovery can free that name's leases."""
        self._lock.write(name.encode() + b"\n")

    def workers(self) -> list[str]:
        """The names under which the folder's worker joined."""
        return (self.path / _LOCK).read_text(errors="replace").split()

    def is_empty(self) -> bool:
        """Whether it has no segment or journal left."""
        return all(path.name == _LOCK for path in self.path.iterdir())

    def remove(self) -> None:
        """Deletes the folder with all that is in it."""
        with _registry(self.path.parents[2], self.path.parent.name):
            shutil.rmtree(self.path)
        self.unlock()

    def unlock(self) -> None:
        """Leaves the folder to the next recovery."""
        self._lock.close()


@contextmanager
def _registry(work: Path, archive_id: str) -> Iterator[Path]:
    """Held while folders are made, listed or removed, so that a new one never looks abandoned.

    The archive's id is in the path, so that no segment is ever committed to another archive.
    """
    root = work.absolute() / "open" / archive_id
    root.mkdir(parents=True, exist_ok=True)
    with (root / ".lock").open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield root
