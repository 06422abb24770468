"""Keeps an index of the catalog up to date, with which a reader finds captures by URL.

The index answers when it holds the catalog's newest version. While it catches up, or if it cannot
be kept, the catalog itself answers: more slowly, and with the same rows.
"""

import hashlib
import logging
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from archiver.archive.core import Archive
from archiver.archive.hiding import next_check
from archiver.archive.pending import has_committed_objects
from archiver.capture import Capture
from archiver.catalog.addresses import AddressSearch, matching_urls
from archiver.catalog.captures import Catalog
from archiver.catalog.index import LAYOUT, Index, edition_of
from archiver.catalog.references import named_second, named_surt
from archiver.config.settings import Settings
from archiver.errors import ArchiverError, StoreError
from archiver.files import try_lock
from archiver.web.surt_key import keys_with_method, surt_of

T = TypeVar("T")
logger = logging.getLogger(__name__)

LAST = "\U0010ffff"  # sorts after anything that can follow a prefix
_PATIENCE = 0.2  # a small commit is indexed sooner than the catalog would answer
_RETRY = 5.0


def index_path(archive: Archive, settings: Settings) -> Path:
    """The file in which this machine keeps the archive's index."""
    folder = Path(settings.lookup_folder or user_cache_path("scrapy-archiver")).expanduser()
    # A copy of an archive has the same id.
    place = f"{archive.id} {archive.store.table('catalog')[0]}"
    return folder / f"{hashlib.sha256(place.encode()).hexdigest()[:16]}-{LAYOUT}.sqlite"


def delete_indexes(archive: Archive, settings: Settings) -> None:
    """Deletes this machine's index, in any release's layout: it keeps dropped rows on the disk."""
    path = index_path(archive, settings)
    for file in path.parent.glob(f"{path.name.partition('-')[0]}-*.sqlite*"):
        file.unlink(missing_ok=True)


class Lookup:
    """It hides nothing: give it to an `ArchiveReader`, and ask that for captures."""

    def __init__(self, archive: Archive, settings: Settings) -> None:
        self.archive = archive
        self.edition = ""  # changes whenever the catalog does
        # Its own, so that nobody else moves its version.
        self._catalog = Catalog(archive.store, has_committed_objects)
        self._version: object = None
        self._keys: list[str] = []
        self._next_check = self._next_update = 0.0
        self._lock = threading.Lock()
        self._updater: threading.Thread | None = None
        self._index = _open(index_path(archive, settings)) if settings.lookup_index else None

    def refresh(self) -> None:
        """Notices commits: at once in a folder, and within a second on S3."""
        with self._lock:
            if (started := time.monotonic()) < self._next_check:
                return
            if self._index and self._index.is_deleted and not self._is_updating:
                self._index = _open(self._index.path)
            before = self.edition
            self._read_catalog()
            if self.edition == before:
                self._next_check = next_check(self.archive.store, started)
            if self._start_update() and self._updater:
                self._updater.join(_PATIENCE)

    def _read_catalog(self) -> None:
        delta = self._catalog.delta()
        version = (delta.metadata().id, delta.version()) if delta else ()
        if version != self._version:
            uris = delta.file_uris() if delta else []
            self._keys = ["/".join(["catalog", *uri.split("/")[-2:]]) for uri in uris]
            self._version, self.edition = version, edition_of(self._keys)

    @property
    def indexed(self) -> bool:
        """Whether the index holds the catalog as `refresh` last saw it."""
        try:
            return self._index is not None and self._index.edition() == self.edition
        except sqlite3.Error as error:
            self._discard(error)
            return False

    @property
    def indexing(self) -> bool:
        """Whether there is an index, and it is still catching up."""
        return self._index is not None and not self.indexed

    @property
    def _is_updating(self) -> bool:
        return self._updater is not None and self._updater.is_alive()

    def _start_update(self) -> bool:
        if self._is_updating or time.monotonic() < self._next_update or not self.indexing:
            return False
        self._updater = threading.Thread(target=self._update, name="index", daemon=True)
        self._updater.start()
        return True

    def _update(self) -> None:
        try:
            if (index := self._index) and (lock := try_lock(index.path.with_suffix(".lock"))):
                with lock:
                    index.update(self.archive.store, self._keys)
                return
        except ArchiverError as error:
            logger.warning("The lookup index is behind, and will be tried again: %s", error)
        except (sqlite3.Error, OSError, ValueError) as error:
            self._discard(error)
        self._next_update = time.monotonic() + _RETRY

    def _discard(self, error: Exception) -> None:
        if self._index and self._index.is_deleted:  # `refresh` begins a new one
            return
        index, self._index = self._index, None
        if index is not None:
            logger.warning("The lookup index failed (%s): lookups are slow until a restart", error)
            _delete(index.path)

    def _from_index(self, rows: Iterator[T]) -> Iterator[T]:
        try:
            yield from rows
        except sqlite3.Error as error:
            self._discard(error)
            raise StoreError(f"The lookup index failed ({error}): try again") from None

    def between(self, low: str, high: str, *, reverse: bool = False) -> Iterator[Capture]:
        """As `Catalog.between`. Read the rows in this thread."""
        self.refresh()
        index = self._index
        if index and self.indexed:
            return self._from_index(index.between(low, high, reverse=reverse))
        return self.archive.catalog.between(low, high, reverse=reverse)

    def of_urls(self, urls: Iterable[str]) -> Iterator[Capture]:
        """As `Catalog.of_urls`."""
        self.refresh()
        index = self._index
        if not (index and self.indexed):
            yield from self.archive.catalog.of_urls(urls)
            return
        for url in urls:
            yield from self._from_index(index.of_url(url, surt_of(url), *keys_with_method(url)))

    def matching_urls(self, search: AddressSearch, most: int) -> list[str]:
        """As `addresses.matching_urls`."""
        self.refresh()
        index = self._index
        if not (index and self.indexed):
            return matching_urls(self.archive.catalog, search, most)
        found: dict[str, None] = {}  # a URL's POSTs have keys of their own
        for url in self._from_index(index.matching_urls(search)):
            found[url] = None
            if len(found) == most:
                break
        return [*found]

    def possibly_named(self, revisits: Sequence[Capture]) -> Iterator[Capture]:
        """The rows at the URLs and times that these revisits give, if the index is up to date."""
        index = self._index
        if index and self.indexed:
            for surt, second in {named_second(r) or (named_surt(r), None) for r in revisits}:
                yield from self._from_index(index.originals_at(surt, second))


def _open(path: Path) -> Index | None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            return Index(path)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:  # damaged
            _delete(path)
            return Index(path)
    except (OSError, sqlite3.Error) as error:
        logger.warning("No lookup index can be kept at %s (%s): lookups are slow", path, error)
        return None


def _delete(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
