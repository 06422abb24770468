"""Writes items to the open segment, and seals it by size, by age and on request."""

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from archiver.capture import Capture
from archiver.config.settings import Settings
from archiver.exchange import CHUNK
from archiver.recording import journal
from archiver.recording.dedup import DedupPolicy
from archiver.recording.item import Fetched
from archiver.state.history import can_be_original
from archiver.warc.compose import Original
from archiver.warc.ids import new_object_id
from archiver.warc.rendering import CAUSED_BY, encode
from archiver.warc.segment import Packed, Segment, pack

_MOST_ROWS = 20_000  # a segment's rows wait in memory until its commit
_MOST_SKIPS = 50_000
_MOST_WAITING = 12 << 20
_ITEM_COST = 4096
_GATHER = 0.02  # seconds; waking for each item would interrupt the event loop each time


@dataclass(frozen=True)
class Sealed:
    id: str
    path: Path
    size: int
    sha256: str
    rows: list[Capture]


class SegmentWriter:
    """Its methods never wait for the disk. That work is done in order on one thread.

    After a failure nothing more is written, so the journal never runs ahead of the segment.
    """

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        crawl: str,
        about: dict[str, str],
        dedup: DedupPolicy,
        on_sealed: Callable[[Sealed | None], None],
        on_failure: Callable[[Exception], None],
        clock: Callable[[], float],
    ) -> None:
        """`on_sealed` gets each segment, and then None. Both are called on the writer's thread."""
        self._clock = clock
        self._folder, self._settings, self._crawl, self._about = folder, settings, crawl, about
        self._dedup, self._on_sealed, self._on_failure = dedup, on_sealed, on_failure
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._giving = threading.Lock()
        self._given = 0  # the weight of all items so far
        self._written = 0  # changed by the writer's thread only
        self._open: tuple[Segment, journal.Journal] | None = None
        self._originals: dict[tuple[str, str], Capture] = {}
        self._titles: list[journal.Title] = []
        self._skips = 0
        self._deadline = 0.0
        self._last_id = ""
        self._failed = self._settles = False
        self.revisits = 0
        self.stored = 0
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    @property
    def congested(self) -> bool:
        """Too many bytes wait for the writer's thread."""
        return self._given - self._written > _MOST_WAITING and not self._failed

    def wait_for_room(self) -> None:
        """Blocks while the writer is congested."""
        while self.congested:
            time.sleep(0.01)

    def write(self, item: Fetched) -> None:
        """Appends the item to the open segment, as a revisit if it can be one.

        Small records are compressed here, in the caller's thread.
        """
        packed = self._pack(item, item.original)
        with self._giving:
            self._given += _weight(item)
        self._tasks.put(partial(self._write, item, packed))

    def settle(self, settled: journal.Settlement | None, skips: list[journal.Skip]) -> None:
        """Notes in the journal what holds once all that was written so far is committed."""
        self._settles = True
        self._tasks.put(partial(self._settle, settled, skips))

    def seal(self) -> None:
        """Ends the open segment, if there is one, and sends it on to be committed."""
        self._tasks.put(self._seal)

    def close(self) -> None:
        """Blocks until everything is sealed."""
        self.seal()
        self._tasks.put(None)
        self._thread.join()

    def _run(self) -> None:
        while True:
            try:
                wait = max(0.0, self._deadline - self._clock()) if self._open else None
                task = self._tasks.get(timeout=wait)
            except queue.Empty:
                task = self._seal
            if task is None:
                self._on_sealed(None)
                return
            if not self._failed:
                self._do(task)
            if self._open and self._tasks.empty():
                time.sleep(_GATHER)

    def _do(self, task: Callable[[], None]) -> None:
        try:
            task()
            if self._open and self._is_due(self._open[0]):
                self._seal()
            elif self._open and self._tasks.empty() and not self._settles:
                self._settle(None, [])  # nobody else will, and a kill should find these on disk
        except Exception as error:
            self._failed = True
            if self._open:
                self._open[0].abandon()
                self._open[1].close()
                self._open = None
            self._on_failure(error)

    def _is_due(self, segment: Segment) -> bool:
        full = len(segment.rows) >= _MOST_ROWS or self._skips >= _MOST_SKIPS
        large = segment.size >= self._settings.segment_size and bool(segment.rows)
        return full or large or self._clock() >= self._deadline

    def _current(self) -> tuple[Segment, journal.Journal]:
        if self._open is None:
            name = self._last_id = new_object_id(after=self._last_id)
            path = self._folder / f"{name}{journal.SUFFIX}"
            segment = Segment(self._folder, name, self._about, self._settings.compression)
            self._open = segment, journal.Journal(path, self._settings.collection, self._crawl)
            self._deadline = self._clock() + self._settings.segment_age
        return self._open

    def _pack(self, item: Fetched, original: Original | None) -> Packed:
        extra = {
            "Archiver-Collection": self._settings.collection,
            "Archiver-Crawl": self._crawl,
            "Archiver-Hop": item.hop,
        }
        if item.unchanged:
            mime, size = item.unchanged
            extra["Archiver-Payload-Length"] = str(size)
            extra |= {"Archiver-Payload-Type": mime} if mime else {}
        if item.caused_by:
            extra[CAUSED_BY] = item.caused_by
        rendering = encode(item.rendering) if item.rendering else None
        if rendering and item.rendering_holder:
            rendering = rendering.as_reference(item.rendering_holder)
        level = self._settings.compression
        return pack(item.exchange, item.digest, extra, original, level, item.domain, rendering)

    def _write(self, item: Fetched, packed: Packed) -> None:
        segment = self._current()[0]
        exchange, original = item.exchange, item.original
        key = ("" if self._dedup.wide else item.domain, item.digest)
        if original is None and item.may_repeat and (first := self._originals.get(key)):
            earlier = Original(first.record_id, first.url, first.time, item.digest)
            if self._dedup.accepts(earlier, exchange.body.size):
                original, packed = earlier, self._pack(item, earlier)
        row = segment.add(packed)
        exchange.body.close()
        if item.title or item.description:
            # A rendered page has the title that its scripts gave it.
            row.title, row.description = row.title or item.title, item.description
            self._titles.append((row.offset, row.title, row.description))
        if item.may_repeat and can_be_original(row):
            self._originals.setdefault(key, row)
        if original is not None:
            self.revisits += 1
        self.stored += row.span_length
        self._written += _weight(item)

    def _settle(self, settled: journal.Settlement | None, skips: list[journal.Skip]) -> None:
        segment, book = self._current()
        segment.flush()
        book.add(segment.size, settled, skips, self._titles)
        self._titles = []
        self._skips += len(skips)

    def _seal(self) -> None:
        if self._open is None:
            return
        self._settle(None, [])
        segment, book = self._open
        sha256 = segment.seal()
        book.close()
        self._open, self._originals, self._skips = None, {}, 0
        self._on_sealed(Sealed(segment.id, segment.path, segment.size, sha256, segment.rows))


def _weight(item: Fetched) -> int:
    weight = _ITEM_COST + min(item.exchange.body.size, CHUNK)
    if item.exchange.method != "GET":
        weight += len(item.exchange.request)
    if item.rendering:
        weight += len(item.rendering.text) + len(item.rendering.screenshot or b"")
    return weight
