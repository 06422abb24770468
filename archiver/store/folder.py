"""Objects as files. Each is written under a hidden name, synced, and then given its real one."""

import fcntl
import fnmatch
import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from archiver.errors import MissingError, StoreError
from archiver.files import make_folders, naming, sha256_of, sync_folder, try_lock, uncache
from archiver.store.base import BusyError, ExistsError, ObjectInfo, Store

_PIECE = 1 << 18  # larger ones leave the processor's cache, and each costs fresh pages


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.location = str(root)
        self._synced: dict[str, float] = {}

    def _path(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/"):
            raise StoreError(f"The key {key!r} points outside the archive")
        return self.root / key

    @contextmanager
    def _draft(self, key: str) -> Iterator[Path]:
        path = self._path(key)
        make_folders(path.parent)
        draft = path.with_name(f".{uuid.uuid4().hex}.part")
        try:
            with naming(path):
                yield draft
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def _renaming(self) -> Iterator[None]:
        """Makes a check and a rename one step, also where there are no hard links."""
        with (self.root / ".lock").open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _publish(self, draft: Path, key: str, sha256: str) -> None:
        path = self._path(key)
        _sync(draft)
        if sha256_of(draft) != sha256:
            raise StoreError(f"{key} changed on its way to {self.location}: check the disk")
        with self._renaming():
            existed = path.exists()
            if not existed:
                draft.rename(path)
        if existed and sha256_of(path) != sha256:
            raise ExistsError(f"{key} already exists with other content")
        sync_folder(path.parent)

    def put_file(self, key: str, path: Path, sha256: str) -> None:
        with self._draft(key) as draft:
            try:
                draft.hardlink_to(path)
            except OSError:
                shutil.copyfile(path, draft)
            self._publish(draft, key, sha256)

    def put_bytes(self, key: str, data: bytes) -> None:
        with self._draft(key) as draft:
            draft.write_bytes(data)
            self._publish(draft, key, _tag(data))

    def _open(self, key: str) -> IO[bytes]:
        try:
            return self._path(key).open("rb", buffering=0)
        except FileNotFoundError:
            raise MissingError(f"{key} is missing from {self.location}") from None

    def scan(self, key: str) -> Iterator[bytes]:
        with naming(self._path(key)), self._open(key) as file:
            while piece := file.read(_PIECE):
                uncache(file.fileno(), file.tell())
                yield piece

    def stream(self, key: str, offset: int = 0, length: int | None = None) -> Iterator[bytes]:
        with naming(self._path(key)), self._open(key) as file:
            left = os.fstat(file.fileno()).st_size if length is None else length
            file.seek(offset)
            while left > 0 and (piece := file.read(min(left, _PIECE))):
                left -= len(piece)
                yield piece

    def stat(self, key: str) -> ObjectInfo | None:
        try:
            found = self._path(key).stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return ObjectInfo(key, found.st_size, datetime.fromtimestamp(found.st_mtime, UTC))

    def list(self, prefix: str) -> Iterator[ObjectInfo]:
        try:
            with os.scandir(self._path(prefix)) as entries:
                shown = (entry for entry in entries if not entry.name.startswith("."))
                names = sorted(f"{e.name}/" if e.is_dir() else e.name for e in shown)
        except FileNotFoundError:
            return
        for name in names:
            if name.endswith("/"):
                yield from self.list(prefix + name)
            elif info := self.stat(prefix + name):
                yield info

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._path(key).unlink(missing_ok=True)

    def load(self, key: str) -> tuple[bytes, str] | None:
        try:
            data = self._path(key).read_bytes()
        except FileNotFoundError:
            return None
        return data, _tag(data)

    def swap(self, key: str, data: bytes, tag: str | None) -> bool:
        with self._draft(key) as draft:
            draft.write_bytes(data)
            _sync(draft)
            with self._renaming():
                current = self.load(key)
                if (current and current[1]) != tag:
                    return False
                if not _take_place(draft, self._path(key), is_free=current is None):
                    return False
            sync_folder(draft.parent)
        return True

    @contextmanager
    def lock(self, name: str) -> Iterator[Callable[[], None]]:
        path = self._path(f"locks/{name}")
        make_folders(path.parent)
        file = try_lock(path)
        if file is None:
            raise BusyError(f"Another process holds the {name} lock of {self.location}")
        with file:
            yield lambda: None

    def sweep(self, prefix: str, before: datetime | None = None) -> None:
        for folder, _, names in os.walk(self._path(prefix)):
            for draft in (Path(folder, name) for name in fnmatch.filter(names, ".*.part")):
                with suppress(FileNotFoundError):
                    # A draft may be a new link to an old file, which only the ctime shows.
                    if before is None or draft.stat().st_ctime < before.timestamp():
                        draft.unlink()

    def table(self, name: str) -> tuple[str, dict[str, str]]:
        return str(self._path(name)), {}

    def sync_table(self, name: str, only: Iterable[str] | None = None) -> None:
        if only is not None:  # their folder is synced with the next entry
            for key in only:
                with suppress(FileNotFoundError):
                    _sync(self._path(key))
            return
        # deltalake syncs nothing. It writes only the log: data files are synced as they are put.
        since, started = self._synced.get(name, time.time() - 3600) - 2, time.time()
        root = self._path(name)
        log = root / "_delta_log"
        with suppress(FileNotFoundError):
            for path in log.iterdir():
                with suppress(FileNotFoundError):
                    if path.is_file() and path.stat().st_mtime >= since:
                        _sync(path)
            sync_folder(log)
        sync_folder(root)
        sync_folder(self.root)
        self._synced[name] = started


def _take_place(draft: Path, path: Path, is_free: bool) -> bool:
    """deltalake does not take our lock, and only a hard link fails if it has come first."""
    if is_free:
        try:
            path.hardlink_to(draft)
        except FileExistsError:
            return False
        except OSError:  # where there are no hard links
            draft.replace(path)
    else:
        draft.replace(path)
    return True


def _tag(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _sync(path: Path) -> None:
    with naming(path), path.open("rb") as file:
        os.fsync(file.fileno())
