"""Searches text for the dashboard, whose pages cannot wait for a large index to be built."""

from concurrent.futures import wait
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from archiver.archive.core import Archive
from archiver.config.settings import Settings
from archiver.search.fulltext.query import Filter, Search
from archiver.search.fulltext.results import Results
from archiver.server.background import Refreshed

if TYPE_CHECKING:
    from archiver.search.fulltext.searcher import Searcher

_PATIENCE = 5.0


class Indexing(NamedTuple):
    task: str
    done: int
    total: int  # 0 if unknown


class LiveSearch:
    """It does nothing until the first search. The index is updated in the background."""

    def __init__(self, archive: Archive, settings: Settings) -> None:
        self._archive, self._settings = archive, settings
        self._indexing = Indexing("Indexing", 0, 0)
        self._updates = Refreshed(lambda: self._searcher.update(), life=0)

    @cached_property
    def _searcher(self) -> "Searcher":
        from archiver.search.fulltext.searcher import Searcher  # it loads the engine

        return Searcher(self._archive, self._settings, self._note)

    def _note(self, task: str, done: int, total: int) -> None:
        self._indexing = Indexing(task, done, total)

    def search(
        self, search: Search, limit: int, page: int
    ) -> tuple[Results | None, Indexing | None]:
        """The results so far, if any may be shown, and the work that is still under way."""
        if (names := self._settings.serve_collections) and not search.is_empty:
            search = replace(search, filters=(*search.filters, Filter("collection", names)))
        searcher, update = self._searcher, self._updates.start()
        is_done = bool(wait([update], _PATIENCE).done)
        if is_done:
            update.result()  # raises what it failed with
        results = searcher.search_so_far(search, limit, page)
        if results is None and is_done:  # the index is broken, or a block has just come
            results = searcher.search(search, limit, page)
        return results, None if is_done else self._indexing
