"""Finds the record that a 304 would point at, before the request is made conditional."""

import logging
import time
from collections.abc import Callable

from archiver.archive.core import Archive
from archiver.archive.payloads import Payload, open_payload
from archiver.capture import Capture
from archiver.errors import ArchiverError, DamageError, MissingError
from archiver.recording.dedup import DedupPolicy
from archiver.state.history import History, Past, media_key
from archiver.store.base import ObjectInfo
from archiver.times import from_micros
from archiver.warc.compose import Original
from archiver.web.document import has_links
from archiver.web.links import Kind
from archiver.web.surt_key import surt_of

logger = logging.getLogger(__name__)

_STAT_TTL = 300


def original_of(row: Capture) -> Original:
    return Original(row.record_id, row.url, row.time, row.digest or "")


class Originals:
    """Blocking. A failure only costs a full download, so none is raised."""

    def __init__(
        self,
        archive: Archive,
        history: History,
        dedup: DedupPolicy,
        parsed: set[str],
        spider_reads: Callable[[Kind], bool],
    ) -> None:
        """`parsed` holds the media types that have an extractor of the user's."""
        self._archive, self._history, self._dedup, self._parsed = archive, history, dedup, parsed
        self._spider_reads = spider_reads
        self._objects: dict[str, ObjectInfo | None] = {}
        self._expiry = 0.0

    def is_read_again(self, row: Capture, kind: Kind) -> bool:
        """Whether an unchanged copy still has to be read, for its links or for the spider."""
        if self._spider_reads(kind) or row.mime in self._parsed:
            return True
        return has_links(row.mime, row.url, kind)

    def find(self, pasts: list[Past]) -> list[Capture | None]:
        """For each URL's last capture, the record that a 304 may point at, if there is one."""
        try:
            return self._find(pasts)
        except (ArchiverError, OSError) as error:
            logger.debug("No conditional requests for now: %s", error)
            return [None] * len(pasts)

    def _find(self, pasts: list[Past]) -> list[Capture | None]:
        entries = self._history.stored([past.version for past in pasts])
        days = {from_micros(entry.time).date().isoformat() for entry in entries if entry}
        ids = {entry.record_id for entry in entries if entry}
        urls = self._history.urls_of(entries)
        surts = {*map(surt_of, urls.values()), *(surt_of(past.url) for past in pasts)}
        rows = {row.record_id: row for row in self._archive.catalog.records(ids, days, surts)}
        found = (rows.get(entry.record_id) if entry else None for entry in entries)
        return [r if r and self._serves(r, p) else None for r, p in zip(found, pasts, strict=True)]

    def _serves(self, row: Capture, past: Past) -> bool:
        # A 304 borrows its original's status and headers, and that may be another URL's.
        if row.status != 200 or media_key(row.mime) != past.media:
            return False
        if row.time < self._dedup.since or not self._dedup.takes_type(row.mime):
            return False
        if time.monotonic() > self._expiry:
            self._objects, self._expiry = {}, time.monotonic() + _STAT_TTL
        if row.object not in self._objects:
            self._objects[row.object] = self._archive.store.stat(row.object)
        info = self._objects[row.object]
        if info is None:
            self._history.forget([row])
        return info is not None and (info.readable or not self.is_read_again(row, past.kind))

    def read(self, row: Capture) -> Payload | None:
        """A record that turns out to be lost is never referred to again."""
        try:
            return open_payload(self._archive, row)
        except (DamageError, MissingError) as error:
            logger.warning("%s. Run `archiver verify --repair`.", error)
            self._history.forget([row])
        except (ArchiverError, OSError) as error:
            logger.debug("Cannot read an original for now: %s", error)
        return None
