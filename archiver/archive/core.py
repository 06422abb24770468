"""Opens an archive, and commits objects to it."""

from collections.abc import Callable
from pathlib import Path

from archiver.archive.pending import clear_pending, has_committed_objects, mark_pending
from archiver.capture import Capture
from archiver.catalog.captures import Catalog
from archiver.catalog.crawl_log import CrawlLog
from archiver.catalog.links import LinkTable
from archiver.catalog.opt_outs import OptOutTable
from archiver.catalog.sidecar import Sidecar, sidecar_key, write_sidecar
from archiver.catalog.text import TextTable
from archiver.errors import NoArchiveError, UsageError
from archiver.store.base import Store
from archiver.store.documents import read_document, update_document
from archiver.store.locate import open_store
from archiver.store.marker import MARKER, new_marker, raise_format, refuse_newer


class Archive:
    """A store and its tables. `ArchiveReader` finds and reads the captures in it."""

    def __init__(self, store: Store, archive_id: str) -> None:
        self.store = store
        self.id = archive_id
        self.catalog = Catalog(store, has_committed_objects)
        self.log = CrawlLog(store)
        self.text = TextTable(store)
        self.links = LinkTable(store)
        self.opt_outs = OptOutTable(store)
        self._is_raised = False

    @classmethod
    def open(cls, location: str, *, create: bool = False) -> "Archive":
        """Raises NoArchiveError if there is none, and UsageError if it cannot be used."""
        try:
            store = open_store(location)
            marker = read_document(store, MARKER)
            if marker is None and create:
                marker = update_document(store, MARKER, lambda found: found or new_marker())
        except OSError as error:
            raise UsageError(f"Cannot use {location} as an archive: {error.strerror}") from None
        if marker is None:
            raise NoArchiveError(
                f"There is no archive at {location}: name one with --archive, or start one "
                "with `archiver crawl URL`"
            )
        if not (isinstance(marker, dict) and type(marker.get("format")) is int and "id" in marker):
            raise UsageError(f"{location}/{MARKER} is not the marker of an archive")
        refuse_newer(marker, location)
        return cls(store, marker["id"])

    def raise_format(self) -> None:
        """Shuts release 0.1.0 out. Call it before a write that it would misread, fail on or undo.

        The marker is durable when this returns, so no kill leaves such a write in an archive of
        format 1. Any number of processes may call it at once, and only the first call costs a read.
        """
        if not self._is_raised:
            raise_format(self.store)
            self._is_raised = True

    def commit_segment(
        self,
        segment: str,
        key: str,
        path: Path,
        sha256: str,
        rows: list[Capture],
        confirm: Callable[[], None] = lambda: None,
        *,
        is_first_try: bool = False,
    ) -> None:
        """Stores a sealed segment, its sidecar and its rows. Doing it again adds nothing.

        Its maker knows when it `is_first_try`, which saves a search of the day's files.
        """
        for row in rows:
            row.segment = segment
        if not is_first_try and self.catalog.has_segment(segment, rows):
            clear_pending(self.store, key)
            return
        if any(row.needs_format_2 for row in rows):
            self.raise_format()
        self.catalog.prepare()  # first, so that objects with no catalog always mean a loss
        mark_pending(self.store, key)
        self.store.put_file(key, path, sha256)
        # A sidecar from an earlier try has the titles of revisits, which a repair cannot find.
        had_sidecar = self.store.stat(sidecar_key(key)) is not None
        if not had_sidecar:
            write_sidecar(self.store, Sidecar(key, path.stat().st_size, sha256, rows))
        confirm()  # that the caller still holds its lock, if it needs one
        if had_sidecar:  # `reindex` may have adopted the earlier try since the check above
            self.catalog.append_once(segment, rows)
        elif rows:
            self.catalog.append(rows)
        clear_pending(self.store, key)
