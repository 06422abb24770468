"""A WARC file being written on the local disk, and its repair after a crash."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from archiver.capture import Capture
from archiver.errors import DamageError
from archiver.exchange import CHUNK, Exchange
from archiver.files import naming
from archiver.warc.compose import Original, compose, warcinfo
from archiver.warc.describe import (
    describe,
    describe_group,
    describe_request,
    group_records,
    main_record,
)
from archiver.warc.reader import read_records
from archiver.warc.record import NOT_MODIFIED, Record
from archiver.warc.rendering import RENDERED, RenderingBlock, rendering_among

SUFFIX = ".warc.gz"
PIECE = 1 << 18  # written at a time; it stays in the processor's cache for the checksum
_SYNCED_EACH = 8 << 20
_SMALL = 64 << 10  # up to here, compressing costs less than handing the GIL to another thread
_COMPRESSED = (
    *("image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "video/", "font/woff"),
    *("audio/mp", "audio/ogg", "application/zip", "application/gzip", "application/x-gzip"),
)


def segment_key(object_id: str) -> str:
    """Where a segment is stored: under the day on which it was begun."""
    return f"raw/{object_id[:4]}/{object_id[4:6]}/{object_id[6:8]}/{object_id}{SUFFIX}"


class WarcFile:
    """Appends compressed bytes, and keeps their size and checksum."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self._digest = hashlib.sha256()
        self._file = path.open("xb")
        self._pending: list[bytes] = []
        self._flushed = 0

    def append(self, pieces: Iterable[bytes]) -> tuple[int, int]:
        """The offset and length of what was written."""
        offset = self.size
        for piece in pieces:
            self._pending.append(piece)
            self.size += len(piece)
            if self.size - self._flushed >= PIECE:
                self.flush()
        return offset, self.size - offset

    def flush(self) -> None:
        """Hands what was appended to the system. Only `seal` makes it durable."""
        # In large pieces, since hashing and writing each give up the GIL.
        data, self._pending, self._flushed = b"".join(self._pending), [], self.size
        self._digest.update(data)
        with naming(self.path):
            self._file.write(data)
            self._file.flush()

    def seal(self) -> str:
        """Makes the file durable, and gives its SHA-256."""
        with naming(self.path), self._file:
            self.flush()
            os.fsync(self._file.fileno())
        return self._digest.hexdigest()

    def abandon(self) -> None:
        """Closes the file with no more writing, even on a full disk."""
        with suppress(OSError):
            self._file.close()


class Packed(NamedTuple):
    """An exchange that is ready to be added to a segment."""

    row: Capture  # with no place yet
    members: list[Iterable[bytes]]  # a large record is compressed only as it is read
    main: int  # which of them is the capture


def pack(
    exchange: Exchange,
    digest: str,
    extra: dict[str, str],
    original: Original | None,
    level: int,
    domain: str = "",
    rendering: RenderingBlock | None = None,
) -> Packed:
    """As a revisit of `original` if there is one. `extra` holds more WARC fields."""
    block = rendering.data if rendering else None
    drafts, main = compose(exchange, digest, extra, original, block)
    fields = {name.lower(): value for name, value in main.fields.items()}
    row = describe(fields, exchange.head, exchange.body.size, domain)
    describe_request(row, exchange.request)
    if rendering:
        rendering.describe(row)
    usual = 0 if _compressed_already(exchange) else level
    members: list[Iterable[bytes]] = []
    for draft in drafts:
        pieces = draft.members(level if draft.start is block else usual)
        members.append([*pieces] if draft.size <= _SMALL else pieces)
    return Packed(row, members, drafts.index(main))


class Segment(WarcFile):
    """A crawl's WARC file, with the catalog row of each exchange in it."""

    def __init__(self, folder: Path, object_id: str, about: dict[str, str], level: int) -> None:
        super().__init__(folder / f"{object_id}{SUFFIX}")
        self.id = object_id
        self.key = segment_key(object_id)
        self.rows: list[Capture] = []
        self._level = level
        self._synced = 0
        self.append(warcinfo(self.path.name, about).members(level))

    def write(
        self,
        exchange: Exchange,
        digest: str,
        extra: dict[str, str],
        original: Original | None,
        domain: str = "",
        rendering: RenderingBlock | None = None,
    ) -> Capture:
        """`pack` and `add` in one step."""
        return self.add(pack(exchange, digest, extra, original, self._level, domain, rendering))

    def add(self, packed: Packed) -> Capture:
        """Gives the exchange's row."""
        row = packed.row
        row.object, row.span_offset = self.key, self.size
        row.offset, row.length = [*map(self.append, packed.members)][packed.main]
        row.span_length = self.size - row.span_offset
        self.rows.append(row)
        if self.size - self._synced >= _SYNCED_EACH:
            self._sync()
        return row

    def _sync(self) -> None:
        """Has the disk catch up while the crawl goes on, so that `seal` has little to wait for."""
        self._synced = self.size
        with naming(self.path):
            os.fsync(self._file.fileno())


def _compressed_already(exchange: Exchange) -> bool:
    if exchange.head is not None and exchange.head.get("content-encoding"):
        return True
    return (exchange.mime or "").startswith(_COMPRESSED)


def file_chunks(path: Path) -> Iterator[bytes]:
    """A file's bytes, in pieces."""
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(CHUNK):
            yield chunk


def _complete(group: list[Record]) -> bool:
    main = main_record(group)
    if RENDERED.lower() in main.fields and rendering_among(group) is None:
        return False
    if main.fields.get("warc-profile") == NOT_MODIFIED:
        return group[-1].last_head() is not None
    return main.type != "request"


def repair(path: Path, key: str, titles_from: int = 0) -> tuple[list[Capture], int]:
    """Cuts a crawl's segment after its last whole exchange. Gives its rows and its new size.

    Pages before the offset `titles_from` are not parsed for their titles, which is the slow part.
    """
    rows, end = [], 0
    with suppress(DamageError):
        for group in group_records(read_records(file_chunks(path), path.name)):
            if not _complete(group):
                break
            if group[0].type != "warcinfo":
                rows.append(describe_group(group, key, titles=end >= titles_from))
            end = group[-1].offset + group[-1].length
    with path.open("r+b") as file:
        # A second link is the stored object itself, which is never changed.
        if end < path.stat().st_size and path.stat().st_nlink == 1:
            file.truncate(end)
        os.fsync(file.fileno())
    return rows, end
