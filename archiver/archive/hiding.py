"""Decides which captures a reader may show.

A capture is hidden if a block hides its URL. A revisit is also hidden if the catalog has originals
for it and all of them are hidden, because its payload would be theirs.

A capture that waits to be erased is hidden too, but still serves the revisits that are to stay.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from archiver.archive.blocks import Blocks
from archiver.archive.core import Archive
from archiver.archive.erasures import with_erasures
from archiver.archive.published import EVERYTHING, Published
from archiver.archive.revisits import BATCH, Search, resolve
from archiver.capture import Capture
from archiver.catalog.references import reference_of
from archiver.store.base import Store

_FIRST_BATCH = 100  # small, since the caller may want only a few rows
_MOST_REMEMBERED = 50_000


def next_check(store: Store, started: float) -> float:
    """When to repeat a check of the store that began at `started`, by `time.monotonic`.

    Checking takes at most a tenth of the time, but a change shows within 20 ms, or a second on S3.
    """
    longest = 1.0 if store.billed else 0.02
    return started + min(10 * (time.monotonic() - started), longest)


class WatchedBlocks:
    """The archive's blocks, read again when they may have changed. Any thread may use it."""

    def __init__(self, store: Store, *, only_erasures: bool = False) -> None:
        self._store, self._only_erasures = store, only_erasures
        self._blocks = Blocks([])
        self._next_check = 0.0
        self._lock = threading.Lock()

    def expire(self) -> None:
        """Makes the next call of `current` read the store."""
        with self._lock:
            self._next_check = 0.0

    def current(self) -> Blocks:
        """The same object for as long as the blocks stay the same."""
        with self._lock:
            started = time.monotonic()
            if started >= self._next_check:
                loaded = Blocks.load(self._store)
                if self._only_erasures:
                    loaded = Blocks([block for block in loaded.entries if block.erasure])
                if loaded.entries != self._blocks.entries:
                    self._blocks = with_erasures(loaded, self._store)
                self._next_check = next_check(self._store, started)
            return self._blocks


class Hiding:
    """The rule for one set of blocks. It remembers verdicts, so make a new one after a commit."""

    def __init__(
        self,
        archive: Archive,
        blocks: Blocks,
        shortcuts: Sequence[Search],
        published: Published = EVERYTHING,
    ) -> None:
        self.blocks = blocks
        self._published = published
        self._catalog = archive.catalog
        self._shortcuts = shortcuts
        # Whether a revisit is hidden, by its `reference_of`.
        self._verdicts: dict[str | None, bool] = {}

    def allows(self, row: Capture) -> bool:
        """Whether the row's own record may be read. A revisit also needs an original that may."""
        return not self.blocks.hides(row.url)

    def visible(
        self, rows: Iterable[Capture], on_hidden: Callable[[Capture], None] | None = None
    ) -> Iterator[Capture]:
        """The rows that may be shown, in their order. `on_hidden` is given those a block hides."""
        if self._published.names:
            rows = filter(self._published.has, rows)
        if not self.blocks.hiding:
            yield from rows
            return
        rest, size = iter(rows), _FIRST_BATCH
        while batch := [*islice(rest, size)]:
            for row, hidden in zip(batch, self._judge(batch), strict=True):
                if not hidden:
                    names_hidden = row.caused_by and self.blocks.hides(row.caused_by)
                    yield replace(row, caused_by=None) if names_hidden else row
                elif on_hidden:
                    on_hidden(row)
            size = min(size * 4, 4 * BATCH)

    def _judge(self, rows: list[Capture]) -> list[bool]:
        """Whether each row is hidden."""
        if len(self._verdicts) > _MOST_REMEMBERED:
            self._verdicts = {}
        verdicts = self._verdicts
        blocked = [not self.allows(row) or self.blocks.is_being_erased(row) for row in rows]
        references = [reference_of(row) for row in rows]
        unjudged = {
            reference: row
            for row, reference, is_blocked in zip(rows, references, blocked, strict=True)
            if reference and not is_blocked and reference not in verdicts
        }
        # A URL's history mostly holds the originals of its own revisits.
        shortcuts = [lambda _: rows, *self._shortcuts]
        found = resolve(self._catalog, [*unjudged.values()], self.allows, shortcuts)
        for reference, resolution in zip(unjudged, found, strict=True):
            verdicts[reference] = resolution.catalogued and resolution.original is None
        return [
            is_blocked or verdicts.get(reference, False)
            for reference, is_blocked in zip(references, blocked, strict=True)
        ]
