"""The search index in a local folder. It is a cache: deleting it loses nothing."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy

from archiver.catalog.search_store import SearchStore
from archiver.errors import ArchiverError
from archiver.search.fulltext.backend import (
    FACET_VALUES,
    FACETS,
    BrokenIndexError,
    Entry,
    Match,
    Matches,
    Text,
)
from archiver.search.fulltext.local.columns import Array, distinct
from archiver.search.fulltext.local.matching import Matching, Snapshot
from archiver.search.fulltext.local.writer import LocalWriter, unpack
from archiver.search.fulltext.query import Search
from archiver.times import from_micros

_NO_ROOM = ("disk is full", "No space left", "quota exceeded")


class LocalIndex:
    """See `backend.Backend`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / "index.sqlite"
        self._last: tuple[object, Snapshot] | None = None
        self._loading = threading.Lock()

    @contextmanager
    def _store(self, *, write: bool = False) -> Iterator[SearchStore]:
        try:
            with closing(SearchStore(self._file, write=write)) as store:
                yield store
        except BaseException as error:
            panicked = type(error).__name__ == "PanicException"  # tantivy exports no such class
            if not (panicked or isinstance(error, sqlite3.Error | ValueError)):
                raise
            if any(sign in str(error) for sign in _NO_ROOM):
                raise ArchiverError(
                    f"There is no room for the search index in {self.folder}: make some, or name "
                    "another folder with the setting search_folder"
                ) from error
            raise BrokenIndexError(f"The search index in {self.folder} failed: {error}") from error

    def state(self) -> dict[str, Any]:
        if not self._file.exists():
            return {}
        with self._store() as store:
            return store.document("state") or {}

    @contextmanager
    def writer(self) -> Iterator[LocalWriter]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._store(write=True) as store:
            writer = LocalWriter(store, self.folder)
            try:
                yield writer
            except BaseException:
                writer.close(failed=True)
                raise
            writer.close(failed=False)

    def delete(self) -> None:
        self._file.unlink(missing_ok=True)  # first, so that a kill leaves no index that seems whole
        shutil.rmtree(self.folder, ignore_errors=True)

    def _snapshot(self, store: SearchStore) -> Snapshot:
        version = store.document("version")
        if version is None:
            raise ValueError("it was deleted")
        with self._loading:
            if self._last is None or self._last[0] != version:
                self._last = version, Snapshot(store, self.folder / version["folder"])
            return self._last[1]

    def search(self, search: Search, offset: int, limit: int) -> Matches:
        with self._store() as store:
            snapshot = self._snapshot(store)
            best, rows, scale = Matching(snapshot, store, search).rank(offset, limit)
            urls = snapshot.column("url")[rows].astype(numpy.int64)
            return Matches(
                [_match(snapshot, store, row) for row in best.tolist()],
                round(len(distinct(urls)) * scale),
                scale == 1,
                {
                    name: _facet(store, name, snapshot.column(name)[rows], urls, scale)
                    for name in FACETS
                },
                snapshot.unread,
            )

    def entry_ids(self, search: Search) -> Iterator[int]:
        with self._store() as store:
            snapshot = self._snapshot(store)
            rows = Matching(snapshot, store, search, hidden=True).every().rows
        return map(int, snapshot.column("id")[rows])


def _facet(
    store: SearchStore, name: str, values: Array, urls: Array, scale: float
) -> dict[str, int]:
    """The commonest values. A URL counts once for each value that any of its rows has."""
    counts = numpy.bincount(distinct(urls << 32 | values) & 0xFFFFFFFF)
    used = numpy.flatnonzero(counts)
    commonest = used[numpy.argsort(-counts[used], kind="stable")][: FACET_VALUES + 1].tolist()
    names = (
        {year: str(year) for year in commonest} if name == "year" else store.names(name, commonest)
    )
    found = sorted((-counts[number], names[number]) for number in commonest if names[number])
    return {value: round(-count * scale) for count, value in found[:FACET_VALUES]}


def _match(snapshot: Snapshot, store: SearchStore, row: int) -> Match:
    def number(column: str) -> int:
        return int(snapshot.column(column)[row])

    def name(column: str) -> str:
        return store.names(column, [number(column)])[number(column)]

    key, url = name("text"), name("url")
    title, body = store.text(number("text"))
    entry = Entry(
        number("id"),
        key,
        url,
        from_micros(number("time")),
        number("status"),
        name("type"),
        name("collection"),
        name("crawl"),
        hidden=False,
    )
    return Match(entry, Text(key, url, title, name("language") or None, unpack(body)))
