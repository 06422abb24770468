"""The commit feed: what was committed to an archive after a cursor.

    new = committed_after(archive, cursor)      # None, the first time, for everything
    for capture in reader.visible(new.captures()):
        ...
    cursor = new.cursor                         # store it with the result of the work

Increments that follow one another hold each capture exactly once, whatever its capture time, and
whether or not a crawl, an import, a rearrange, a vacuum or a reindex ran between or beside them.
The feed hides nothing and tells of no removal: pass what it gives through an `ArchiveReader`.
It only reads, except in `keep_cursors`. `catalog/commits.py` says how it works.
"""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain

from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.catalog import commits
from archiver.catalog.captures import Catalog, Query
from archiver.catalog.commits import START, Arrival, Commit, Position
from archiver.errors import StoreError, UsageError

_ROWS = 100_000  # that are sorted in memory at a time
_SEGMENTS = 2000  # that one query names
_CURSOR_LENGTH = 32


class CursorError(UsageError):
    """A cursor is mistyped, is another archive's, or names a moment that cannot be placed."""


class Increment:
    """The captures that were committed between two cursors. Later commits do not change it.

    It reads the catalog as it was when `committed_after` was called, so use it up within the
    archive's `grace` period, as any query.
    """

    def __init__(
        self,
        archive: Archive,
        held: Catalog | None,
        end: Position,
        brought: list[Commit] | None,
    ) -> None:
        """`brought` is None for all of the catalog."""
        self._archive, self._held, self._end, self._brought = archive, held, end, brought
        #: What to pass to `committed_after` next: 32 letters and digits.
        self.cursor = _encode(archive, end)

    @cached_property
    def _commits(self) -> list[Commit]:
        if self._brought is not None or self._held is None:
            return self._brought or []
        saved = commits.saved_commits(self._archive.store)
        positions = [commit.position for commit in saved]
        if self._end in positions:  # more may have been saved since the catalog was pinned
            return saved[: positions.index(self._end) + 1]
        return saved + commits.unsaved_commits(self._held, saved)

    @cached_property
    def _arrivals(self) -> list[Arrival]:
        return [arrival for commit in self._commits for arrival in commit.arrivals or ()]

    @cached_property
    def _order(self) -> dict[str | None, int]:
        return {None if a.is_unknown else a.segment: n for n, a in enumerate(self._arrivals)}

    @property
    def rows(self) -> int:
        """How many rows were committed, for a progress bar. It is 0 only if nothing is new."""
        return sum(arrival.rows for arrival in self._arrivals)

    def includes(self, capture: Capture) -> bool:
        """Whether a capture, found in any way and at any time, belongs to this increment."""
        return capture.segment in self._order

    def position(self, capture: Capture) -> int:
        """A number that rises with the commit of one of its captures."""
        return self._order[capture.segment]

    def from_start(self) -> "Increment":
        """All that was committed up to this increment's cursor."""
        return Increment(self._archive, self._held, self._end, None)

    def find(self, query: Query, *, ordered: bool = True) -> Iterator[Capture]:
        """Those of its captures that match, by SURT and time unless `ordered` is false.

        `ArchiveReader.find(query, within=increment)` calls this, and leaves out what is hidden.
        """
        if self._held is None:
            return iter(())
        catalog, among = self.selection()
        return catalog.find(query, ordered=ordered, among=among)

    def all_rows(self) -> Iterator[Capture]:
        """Its rows of every type, also those that are no captures, in no order."""
        catalog, among = self.selection()
        return iter(()) if self._held is None else catalog.of_increment(among)

    def selection(self) -> tuple[Catalog, str]:
        """For queries in `catalog/`: the catalog as it was, and what holds for just these rows."""
        among = "true" if self._brought is None else commits.rows_of(self._arrivals)
        return self._held or self._archive.catalog, among

    def captures(self, query: Query | None = None) -> Iterator[Capture]:
        """Its captures, or those that match, in the order of their commits and then of time.

        They are as the catalog has them now, so a rearranged one names its new place.
        """
        if self._held is None:
            return
        latest = self._order
        arrivals = [
            arrival
            for number, arrival in enumerate(self._arrivals)
            if not arrival.is_unknown or latest[None] == number
        ]
        for some in _groups([[arrival] for arrival in arrivals], _ROWS):
            among = commits.rows_of(arrivals[some])
            found = self._held.find(query or Query(), ordered=False, among=among)
            yield from sorted(found, key=lambda row: (latest[row.segment], row.time, row.record_id))

    def parts(self, rows: int = _ROWS) -> Iterator["Increment"]:
        """The same captures as a series of increments, each with its own cursor.

        A long job can store each part's cursor, and carry on from there after a kill. A part has
        at most `rows` rows unless one commit has more. The last has this increment's cursor.
        """
        found = self._commits
        if not found:
            yield self
        for some in _groups([[*(commit.arrivals or ())] for commit in found], rows):
            end = self._end if some.stop == len(found) else found[some][-1].position
            yield Increment(self._archive, self._held, end, found[some])


def _groups(items: list[list[Arrival]], most_rows: int) -> Iterator[slice]:
    start = rows = segments = 0
    for number, arrivals in enumerate(items):
        more = sum(arrival.rows for arrival in arrivals)
        if rows and more and (rows + more > most_rows or segments >= _SEGMENTS):
            yield slice(start, number)
            start, rows, segments = number, 0, 0
        rows, segments = rows + more, segments + len(arrivals)
    if items:
        yield slice(start, len(items))


def committed_after(archive: Archive, cursor: str | None) -> Increment:
    """What has been committed since an increment gave `cursor`, or with None, everything.

    It reads one small file for each commit since the cursor, unless Delta's log no longer reaches
    back that far. Raises CursorError, after which the way on is to start again with None.
    """
    after = None if cursor is None else _decode(archive, cursor)
    if archive.catalog.delta() is None:
        if after not in (None, START):
            raise _cannot_place(archive)
        return Increment(archive, None, START, [])
    held = archive.catalog.pinned()
    whole = Increment(archive, held, commits.newest_position(held), None)
    if after is None or after == START:
        return whole
    brought = commits.commits_in_log(held, after)
    if brought is None:
        positions = [commit.position for commit in whole._commits]
        if after not in positions:
            raise _cannot_place(archive)
        brought = whole._commits[positions.index(after) + 1 :]
    if any(a.is_unknown for a in chain.from_iterable(commit.arrivals or () for commit in brought)):
        raise CursorError(
            "Since this cursor, the catalog was rebuilt from packs that had lost their sidecars, "
            "so it cannot tell what is new: start again without a cursor"
        )
    return Increment(archive, held, whole._end, brought)


def keep_cursors(archive: Archive) -> None:
    """Makes the cursors given so far outlive even the loss of the catalog.

    Call it after giving a cursor to somebody who cannot cheaply start again. It writes a little
    to `feed/`, and does nothing if the archive may only be read.
    """
    with suppress(OSError, StoreError):
        commits.save_commits(archive.catalog)


def _cannot_place(archive: Archive) -> CursorError:
    return CursorError(
        f"The archive at {archive.store.location} does not know the moment of this cursor. It may "
        "be an older copy, or its catalog was lost since: start again without a cursor"
    )


def _hash(data: bytes) -> bytes:
    return hashlib.sha256(b"cursor 1 " + data).digest()[:4]


def _encode(archive: Archive, position: Position) -> str:
    version = (position.version + 1).to_bytes(6)
    body = _hash(str(archive.id).encode()) + version + bytes.fromhex(position.mark)
    return base64.b32encode(body + _hash(body)).decode().lower()


def _decode(archive: Archive, cursor: str) -> Position:
    text, data = cursor.strip().strip("\ufeff\"'"), b""
    with suppress(ValueError):
        data = base64.b32decode(text, casefold=True)
    body, check = data[:-4], data[-4:]
    if len(text) != _CURSOR_LENGTH or check != _hash(body):
        raise CursorError(
            f"{cursor[:80]!r} is not a cursor, or is mistyped: a cursor is the "
            f"{_CURSOR_LENGTH} letters and digits that an export prints"
        )
    if body[:4] != _hash(str(archive.id).encode()):
        raise CursorError(
            f"The cursor {text} is from another archive than {archive.store.location}"
        )
    return Position(int.from_bytes(body[4:10]) - 1, body[10:].hex())
