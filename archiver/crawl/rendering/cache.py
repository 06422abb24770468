"""The latest replies of this worker, on disk, so that no page has a file fetched again."""

import os
import tempfile
from pathlib import Path

from archiver.crawl.rendering.subrequest import Reply
from archiver.files import naming
from archiver.state.ring import hash64

_MOST_BYTES = 512 << 20
_MOST_REPLIES = 50_000


class _Shelf:
    """A file with no name, so nothing is left of it after a kill."""

    def __init__(self, folder: Path) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.places: dict[int, tuple[int, int]] = {}  # offset and length
        self.size = 0

    def read(self, key: int) -> bytes | None:
        place = self.places.get(key)
        return os.pread(self.file.fileno(), place[1], place[0]) if place else None

    def write(self, key: int, data: bytes) -> None:
        self.file.write(data)
        self.file.flush()
        self.places[key] = self.size, len(data)
        self.size += len(data)


class ReplyCache:
    """It has two shelves. When the newer is full, the older goes, with all that nobody used."""

    def __init__(
        self, folder: Path, most_bytes: int = _MOST_BYTES, most_replies: int = _MOST_REPLIES
    ) -> None:
        """The limits are those of one shelf."""
        self._folder, self._most_bytes, self._most_replies = folder, most_bytes, most_replies
        self._older, self._newer = _Shelf(folder), _Shelf(folder)

    def get(self, name: str) -> Reply | None:
        """The last reply that was put under this name, unless it has been dropped."""
        key = hash64(name)
        data = self._newer.read(key)
        if data is None and (data := self._older.read(key)) is not None:
            self._write(key, data)
        return None if data is None else Reply.unpack(data)

    def put(self, name: str, reply: Reply) -> None:
        """Raises OSError when the disk is full."""
        self._write(hash64(name), reply.pack())

    def _write(self, key: int, data: bytes) -> None:
        with naming(self._folder):
            newer = self._newer
            if newer.size >= self._most_bytes or len(newer.places) >= self._most_replies:
                self._older.file.close()
                self._older, self._newer = newer, _Shelf(self._folder)
            self._newer.write(key, data)

    def clear(self) -> None:
        """Drops every reply. Their disk space is freed as the shelves fill."""
        self._older.places.clear()
        self._newer.places.clear()

    def close(self) -> None:
        """Frees its disk space."""
        self._older.file.close()
        self._newer.file.close()
