"""Searches the text of an archive, with an index that it builds and keeps up to date by itself.

A search first brings the index up to date with the archive and its blocks, so it never gives what
is hidden. It writes nothing to the archive, and starts no restore. One process of a machine updates
an index at a time, and the others wait for it.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.config.settings import Settings
from archiver.errors import UsageError, sentence
from archiver.files import try_lock
from archiver.search.fulltext.backend import (
    MOST_RESULTS,
    Backend,
    BrokenIndexError,
    Match,
    Matches,
    NoIndexFolderError,
    entry_id,
)
from archiver.search.fulltext.query import Search, parse_search
from archiver.search.fulltext.results import Hit, Results
from archiver.search.fulltext.snippets import snippet
from archiver.search.fulltext.update import Progress, Sources, outdate_indexes, update

T = TypeVar("T")


def _silent(task: str, done: int, total: int) -> None:
    pass


def _hit(match: Match, search: Search) -> Hit:
    entry, text = match
    shown = snippet(text.text, [term.words for term in search.wanted])
    about = entry.status, entry.type, text.language, entry.collection, entry.crawl
    return Hit(entry.url, entry.time, text.title, shown.text, shown.highlights, *about)


class Searcher:
    """Any thread may use it. `progress` is told of the work on the index."""

    def __init__(self, archive: Archive, settings: Settings, progress: Progress = _silent) -> None:
        self._archive, self._progress = archive, progress
        # A copy of an archive has the same id.
        place = f"{archive.id} {archive.store.table('catalog')[0]}"
        name = f"search-{hashlib.sha256(place.encode(errors='replace')).hexdigest()[:16]}"
        cache = (
            settings.search_folder or settings.lookup_folder or user_cache_path("scrapy-archiver")
        )
        folder = Path(cache).expanduser().absolute() / name
        self._lock_file = folder.with_suffix(".lock")
        self._backend: Backend
        if settings.opensearch:
            from archiver.search.fulltext.cluster import Cluster

            self._backend = Cluster(settings.opensearch, f"archiver-{name}")
        else:
            from archiver.search.fulltext.local.index import LocalIndex

            self._backend = LocalIndex(folder)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        while True:
            try:
                self._lock_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = try_lock(self._lock_file)
            except OSError as error:
                raise NoIndexFolderError(
                    f"Cannot keep a search index in {self._lock_file.parent} ({sentence(error)}): "
                    "name another folder with the setting search_folder"
                ) from None
            if lock:
                break
            self._progress("Waiting for another process to update the index", 0, 0)
            time.sleep(0.1)
        with lock:
            yield

    def exists(self) -> bool:
        """Whether an index has been begun."""
        try:
            return bool(self._backend.state())
        except BrokenIndexError:
            return True

    def discard(self) -> None:
        """Removes every trace of whatever has been taken out of the archive. Call it afterwards.

        An engine only marks a deleted document, and keeps its words until some later merge. So
        this index is deleted whole, and the next search builds it again. A mark in the archive has
        any other machine do the same at its next search or tick, before it shows anything.
        """
        outdate_indexes(self._archive)
        with self._locked():
            self._backend.delete()

    def _current(self, read: Callable[[], T]) -> T:
        """Reads the index once it is up to date. A broken one is built again."""
        try:
            if self._backend.state().get("whole") == Sources.of(self._archive).mark:
                return read()
        except BrokenIndexError:
            pass  # perhaps only because another process is starting it anew
        with self._locked():
            try:
                return self._read_updated(read)
            except BrokenIndexError:
                self._backend.delete()
                return self._read_updated(read)

    def _read_updated(self, read: Callable[[], T]) -> T:
        update(self._archive, self._backend, self._progress)
        while not Sources.of(self._archive).may_show(self._backend.state()):  # a block came since
            update(self._archive, self._backend, self._progress)
        return read()

    def update(self) -> None:
        """Indexes all that has been committed."""
        self._current(lambda: None)

    def _page(self, search: Search, limit: int, page: int) -> Results:
        found = (
            Matches()
            if search.is_empty
            else self._backend.search(search, (page - 1) * limit, limit)
        )
        hits = [_hit(match, search) for match in found.page]
        return Results(hits, found.total, found.exact, found.facets, found.unread)

    def search(self, search: Search, limit: int = 20, page: int = 1) -> Results:
        """One page of results, from all that has been committed. Raises as `check_page`."""
        check_page(limit, page)
        return self._current(lambda: self._page(search, limit, page))

    def search_so_far(self, search: Search, limit: int, page: int) -> Results | None:
        """As `search`, in what is indexed already. None if the index cannot be shown as it is."""
        check_page(limit, page)
        try:
            if Sources.of(self._archive).may_show(self._backend.state()):
                return self._page(search, limit, page)
        except BrokenIndexError:
            pass  # `search` mends it
        return None

    def matcher(self, query: str) -> Callable[[Capture], bool]:
        """A test of whether a capture matches a query, as the archive is now.

        It passes every version, and error pages and hidden captures too, so give it only captures
        that came from a reader. It holds 8 bytes for each capture that matches.
        """
        import numpy

        search = parse_search(query, errors=True)
        if search.is_empty:
            raise UsageError(f"The query {query!r} has no words")
        ids = self._current(lambda: numpy.fromiter(self._backend.entry_ids(search), numpy.int64))
        ids.sort()

        def matches(capture: Capture) -> bool:
            place = ids.searchsorted(wanted := entry_id(capture))
            return bool(place < len(ids) and ids[place] == wanted)

        return matches


def check_page(limit: int, page: int) -> None:
    """Raises UsageError unless this is a page that a search can give."""
    if limit < 0 or page < 1:
        raise UsageError("The limit must be 0 or more, and pages are numbered from 1")
    if limit * page > MOST_RESULTS:
        raise UsageError(
            f"Paging reaches only the first {MOST_RESULTS:,} results: narrow the search, or list "
            "every capture that matches with `archiver ls --query`"
        )
