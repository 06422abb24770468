"""Commits sealed segments in order, beside the crawl, and waits out a store that is down."""

import itertools
import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.errors import OutageError, StoreError
from archiver.recording.journal import SUFFIX, Journalled, Settlement, read_journal
from archiver.recording.writer import Sealed
from archiver.state.base import UnreachableError
from archiver.state.history import History
from archiver.warc.segment import repair, segment_key

logger = logging.getLogger(__name__)

_ROWS_IN_MEMORY = 25_000  # past this, a waiting segment's rows are read back from its file
_CHORE_INTERVAL = 2.0


def journal_of(segment: Path) -> Path:
    """The path of the journal beside a segment."""
    return segment.with_name(segment.name.partition(".")[0] + SUFFIX)


def read_back(segment: Path) -> tuple[list[Capture], Journalled]:
    """Repairs a segment, and gives its rows and the part of its journal that counts."""
    book = journal_of(segment)
    titled = read_journal(book, segment.stat().st_size).size
    rows, size = repair(segment, segment_key(book.stem), titles_from=titled)
    journalled = read_journal(book, size)
    titles = {offset: texts for offset, *texts in journalled.titles}
    for row in rows:
        row.title, row.description = titles.get(row.offset, (row.title, row.description))
    return rows, journalled


def commit(
    archive: Archive, sealed: Sealed, journalled: Journalled, is_first_try: bool = False
) -> None:
    """Stores a segment, its rows and its log entries. Doing it again adds nothing."""
    if sealed.rows:
        facts = sealed.id, segment_key(sealed.id), sealed.path, sealed.sha256
        archive.commit_segment(*facts, sealed.rows, is_first_try=is_first_try)
    if not is_first_try:
        archive.log.append_once(sealed.id, journalled.log)
    elif journalled.log:
        archive.log.append(journalled.log)


class Committer:
    def __init__(
        self,
        archive: Archive,
        history: History,
        on_committed: Callable[[Path | None, list[Settlement]], None],
        on_failure: Callable[[Exception], None],
        chore: Callable[[], object],
    ) -> None:
        """`on_committed` gets the journal, to delete once its leases are done with.

        `chore` runs now and then, while there is nothing to commit.
        """
        self._archive, self._history, self._chore = archive, history, chore
        self._on_committed, self._on_failure = on_committed, on_failure
        self._waiting: queue.SimpleQueue[tuple[Sealed, int] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._rows = 0
        self._impatient = threading.Event()
        self.backlog = 0  # sealed bytes that are not committed yet
        self.commits = 0
        self.trouble: StoreError | None = None
        self._thread = threading.Thread(target=self._run, name="committer", daemon=True)
        self._thread.start()

    def submit(self, sealed: Sealed | None) -> None:
        """None follows the last segment."""
        if sealed is None:
            self._waiting.put(None)
            return
        count = len(sealed.rows)
        with self._lock:
            if self._rows and self._rows + count > _ROWS_IN_MEMORY:
                sealed = replace(sealed, rows=[])
            self._rows += len(sealed.rows)
            self.backlog += sealed.size
        self._waiting.put((sealed, count))

    def close(self, timeout: float | None) -> bool:
        """Blocks until all is committed. With a timeout, a store that is down is not waited for."""
        if timeout is not None:
            self._impatient.set()
        self._thread.join(timeout)
        return not self._thread.is_alive() and not self.backlog

    def _run(self) -> None:
        try:
            while True:
                try:
                    waiting = self._waiting.get(timeout=_CHORE_INTERVAL)
                except queue.Empty:
                    self._do_chore()
                    continue
                if waiting is None:
                    return
                self._commit(*waiting)
                del waiting
        except Exception as error:
            self._on_failure(error)

    def _do_chore(self) -> None:
        try:
            self._chore()
        except (StoreError, UnreachableError) as error:
            logger.debug("A chore waits: %s", error)

    def _commit(self, sealed: Sealed, count: int) -> None:
        held, book = len(sealed.rows), journal_of(sealed.path)
        if held < count:
            rows, journalled = read_back(sealed.path)
            sealed = replace(sealed, rows=rows)
        else:
            journalled = read_journal(book, sealed.size)
        self._insist(partial(commit, self._archive, sealed, journalled))
        try:
            self._history.remember(sealed.rows)
        except UnreachableError:
            self._on_committed(None, journalled.settled)  # the next run finds the files
        else:
            sealed.path.unlink()
            self._on_committed(book, journalled.settled)
        with self._lock:
            self._rows -= held
            self.backlog -= sealed.size
        self.commits += 1

    def _insist(self, attempt: Callable[[bool], None]) -> None:
        """`attempt` is told whether it is the first."""
        wait = 0.5
        for tries in itertools.count():
            try:
                attempt(tries == 0)
            except OutageError as error:  # a refusal would only be repeated, and ends the crawl
                if self._impatient.is_set():
                    raise
                if self.trouble is None:
                    logger.warning("Segments wait on disk until the store is back: %s", error)
                self.trouble = error
                self._impatient.wait(wait)
                wait = min(wait * 2, 15)
            else:
                self.trouble = None
                return
