"""The one way in which commands, routes and the Python API find and read captures.

A reader leaves out what is hidden (see `hiding`), unless it was made with `include_hidden=True`.
Given `collections`, it finds and reads nothing of any other (see `published`).
It follows commits and blocks by itself, never writes to the archive, and never starts a restore.
Sums over the catalog count hidden captures too, but whatever names a capture passes through here.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from archiver.archive import revisits
from archiver.archive.blocks import Blocks
from archiver.archive.choice import Choice, SelfRedirects, best, versions
from archiver.archive.core import Archive
from archiver.archive.feed import Increment
from archiver.archive.hiding import Hiding, WatchedBlocks
from archiver.archive.published import Published
from archiver.capture import Capture
from archiver.catalog.addresses import AddressSearch, matching_urls
from archiver.catalog.captures import Brief, Query
from archiver.catalog.crawl_log import LogEntry
from archiver.catalog.references import rendering_holders
from archiver.catalog.text import PageText, text_key
from archiver.catalog.user_sql import run_select
from archiver.errors import ColdError, DamageError, HiddenError, MissingError, UsageError
from archiver.rendering import Rendering
from archiver.web.seeds import parse_seed
from archiver.web.surt_key import keys_with_method, surt_of

if TYPE_CHECKING:  # they load pyarrow, SQLite and the decompressors, which `ls` does without
    from archiver.archive.lookup import Lookup
    from archiver.archive.payloads import Payload, Payloads
    from archiver.catalog.scratch.texts import TextCopy
    from archiver.warc.record import Record
    from archiver.web.head import Head


class ArchiveReader:
    """Any thread may use it. A `lookup` makes finding by URL fast, and changes no answer."""

    def __init__(
        self,
        archive: Archive,
        *,
        include_hidden: bool = False,
        lookup: "Lookup | None" = None,
        collections: Sequence[str] = (),
    ) -> None:
        self.archive = archive
        self.published = Published(tuple(collections))
        self._lookup = lookup
        self._blocks = None if include_hidden else WatchedBlocks(archive.store)
        self._shortcuts: list[revisits.Search] = [lookup.possibly_named] if lookup else []
        self._last_hiding: tuple[str, Hiding] | None = None

    @classmethod
    def for_keeper(cls, archive: Archive) -> "ArchiveReader":
        """For the archive's keeper: it shows what blocks hide, but not what is being erased."""
        reader = cls(archive)
        reader._blocks = WatchedBlocks(archive.store, only_erasures=True)
        return reader

    # Hiding

    def reload_blocks(self) -> None:
        """Makes the next call obey the newest blocks. Otherwise that can take a second."""
        if self._blocks:
            self._blocks.expire()

    def _hiding(self) -> Hiding:
        blocks = self._blocks.current() if self._blocks else Blocks([])
        if self._lookup is None or not blocks.hiding:
            return Hiding(self.archive, blocks, self._shortcuts, self.published)
        # A lookup knows when the catalog changes, so verdicts can be kept until then.
        self._lookup.refresh()
        edition, last = self._lookup.edition, self._last_hiding
        if last is None or last[0] != edition or last[1].blocks is not blocks:
            hiding = Hiding(self.archive, blocks, self._shortcuts, self.published)
            self._last_hiding = last = edition, hiding
        return last[1]

    @property
    def blocks(self) -> Blocks:
        """Those that it obeys now."""
        return self._hiding().blocks

    @property
    def hides_any(self) -> bool:
        """False if every capture is sure to be visible."""
        return self._hiding().blocks.hiding or bool(self.published.names)

    def hides(self, url: str) -> bool:
        """Whether a block hides the URL, whether or not it was captured."""
        return self._hiding().blocks.hides(url)

    def visible(self, rows: Iterable[Capture]) -> Iterator[Capture]:
        """Those of the rows that may be shown, in their order."""
        return self._hiding().visible(rows)

    def visible_entries(self, entries: Iterable[LogEntry]) -> Iterator[LogEntry]:
        """Entries of the crawl log, less those of hidden URLs, and less hidden referrers."""
        hides = self._hiding().blocks.hides
        for entry in entries:
            if hides(entry.url) or entry.collection not in self.published:
                continue
            if entry.referrer and hides(entry.referrer):
                yield replace(entry, referrer=None)
            else:
                yield entry

    def _require_visible(self, capture: Capture) -> Hiding:
        hiding = self._hiding()
        if not any(hiding.visible([capture])):
            raise HiddenError(capture.url)
        return hiding

    # Finding

    def find(
        self,
        query: Query,
        *,
        ordered: bool = True,
        on_hidden: Callable[[Capture], None] | None = None,
        within: Increment | None = None,
    ) -> Iterator[Capture]:
        """The captures that match, by SURT and time. `on_hidden` is given those left out.

        With `within`, only those of that increment of the commit feed.
        """
        found = (within or self.archive.catalog).find(query, ordered=ordered)
        return self._hiding().visible(found, on_hidden)

    def briefs(self, query: Query) -> Iterator[Brief | Capture]:
        """As `find`, for a caller that needs only the fields of `Brief`."""
        return self.find(query) if self.hides_any else self.archive.catalog.briefs(query)

    def _between(self, low: str, high: str, reverse: bool = False) -> Iterator[Capture]:
        found = (self._lookup or self.archive.catalog).between(low, high, reverse=reverse)
        return filter(self.published.has, found)

    def between(self, low: str, high: str, *, reverse: bool = False) -> Iterator[Capture]:
        """The captures with `low <= surt < high`, by SURT and time. Read them in this thread."""
        return self.visible(self._between(low, high, reverse))

    def _at_key(self, url: str) -> list[Capture]:
        key = surt_of(url) if url else ""
        return [*self._between(key, key + "\0")]

    def _not_by_get(self, url: str) -> list[Capture]:
        """The URL's captures by POST and other methods, which have keys of their own."""
        return [row for row in self._between(*keys_with_method(url)) if row.url == url]

    def url_meant(self, text: str, parse: Callable[[str], str] = parse_seed) -> str:
        """The URL that somebody typed. Raises UsageError as `parse` does.

        Other tools store URLs that no crawl would ask for, so one that is held stands as it is.
        """
        with suppress(UsageError):
            if parse(text) == text:
                return text
        with suppress(UnicodeError):  # bytes that are no text
            if any(row.url == text for row in self._at_key(text) + self._not_by_get(text)):
                return text
        return parse(text)

    def history(self, url: str) -> list[Capture]:
        """The captures of a URL and of its other forms, such as with `www.`, oldest first.

        Captures by other methods than GET are given only if the URL has none by GET.
        Raises HiddenError if the URL is hidden, or if it has captures of its own and all are.
        """
        hiding = self._hiding()
        if hiding.blocks.hides(url):
            raise HiddenError(url)
        found = self._at_key(url)
        if not any(row.url == url for row in found):
            found = sorted([*found, *self._not_by_get(url)], key=lambda row: row.time)
        shown = [*hiding.visible(found)]
        if any(row.url == url for row in found) and not any(row.url == url for row in shown):
            raise HiddenError(url)
        return shown

    def choose(
        self, url: str, at: datetime | None = None, redirects: SelfRedirects = SelfRedirects.ANY
    ) -> Choice | None:
        """The best capture for a URL and a time, or the newest. Raises HiddenError as `history`."""
        found = versions(self.history(url), url, redirects)
        capture = best(found, at, self.is_whole)
        return Choice(capture, found) if capture else None

    def is_whole(self, capture: Capture) -> bool:
        """Whether a 206 holds its whole file. False if it cannot be read."""
        return self.is_part(capture) is False

    def is_part(self, capture: Capture) -> bool | None:
        """Whether it is a 206 with less than the whole file. None if its head cannot be read."""
        if capture.status != 206:
            return False
        try:
            head = self.own_head(capture)
        except (ColdError, DamageError, MissingError):
            return None
        return None if head is None else head.is_partial

    def matching_urls(self, search: AddressSearch, most: int) -> list[str]:
        """The first URLs with a published capture that matches. See `browsing.addresses`.

        Hidden ones are among them, so show only what `of_urls` then gives.
        """
        if (query := self.published.narrow(search.query)) is None:
            return []
        search = replace(search, query=query)
        if self._lookup:
            return self._lookup.matching_urls(search, most)
        return matching_urls(self.archive.catalog, search, most)

    def of_urls(self, urls: Sequence[str]) -> Iterator[Capture]:
        """The captures of exactly these URLs, in no order."""
        return self.visible((self._lookup or self.archive.catalog).of_urls(urls) if urls else ())

    def originals(
        self,
        of: Sequence[Capture],
        *,
        known: Sequence[Capture] = (),
        usable: revisits.Usable = lambda row: True,
    ) -> list[revisits.Resolution]:
        """For each revisit, an original that is visible and `usable`. It reads no object.

        `known` are rows that the caller has at hand, which may save a query.
        """
        allows = self._hiding().allows
        shortcuts = [lambda _: known, *self._shortcuts]
        catalog = self.archive.catalog
        return revisits.resolve(catalog, of, lambda row: allows(row) and usable(row), shortcuts)

    def rendering_holders(
        self, pages: Sequence[Capture], usable: revisits.Usable = lambda row: True
    ) -> list[Capture | None]:
        """For each rendered page, a visible and `usable` capture that holds its rendering whole."""
        rows = self.archive.catalog.with_renderings({page.surt for page in pages})
        found = rendering_holders(pages, self.visible(rows))
        return [next(filter(usable, holders), None) for holders in found]

    # Reading

    @cached_property
    def _payloads(self) -> "Payloads":
        from archiver.archive.payloads import Payloads

        return Payloads(self.archive)

    def open(self, capture: Capture) -> "Payload":
        """A capture's payload, which for a revisit comes from a visible original.

        Raises HiddenError, ColdCaptureError, MissingError or DamageError.
        """
        hiding = self._require_visible(capture)
        found = revisits.candidates(self.archive.catalog, capture, self._shortcuts)
        found = (row for row in found if self.published.may_stand_for(capture, row))
        return self._payloads.open(capture, filter(hiding.allows, found), self.published.has)

    def rendering(self, capture: Capture) -> Rendering | None:
        """What a browser showed of the page, or None if it was not rendered. Raises as `open`."""
        from archiver.archive.renderings import read_rendering

        self._require_visible(capture)
        if not capture.rendered:
            return None
        holders = self._rendering_holders(capture)
        return read_rendering(self._payloads.records, capture, holders)

    def _rendering_holders(self, capture: Capture) -> Iterator[Capture]:
        if not capture.rendering_refers_to:
            yield capture
        same_key = (self._lookup or self.archive.catalog).between(capture.surt, capture.surt + "\0")
        yield from rendering_holders([capture], same_key)[0]

    def head(self, payload: "Payload") -> "Head | None":
        """The payload's head. After a 304, that answer's fields update it, as in a cache."""
        return self._payloads.head(payload)

    def request(self, capture: Capture) -> bytes | None:
        """The request that the capture answered, as sent, if it is stored. Raises as `open`."""
        self._require_visible(capture)
        for record in self._payloads.records.exchange(capture):
            if record.type == "request" and record.url == capture.url:
                return record.block.read()
        return None

    def reading_ahead(self, rows: Iterable[Capture]) -> AbstractContextManager[None]:
        """Within it, reading these rows from S3 takes few requests. See `Records.ahead`."""
        return self._payloads.records.ahead(rows)

    def own_head(self, capture: Capture) -> "Head | None":
        """The head of this very answer, also of a 304. It needs no original. Raises as `open`."""
        from archiver.archive.heads import own_head

        self._require_visible(capture)
        return own_head(self.archive.store, self._payloads.records, capture)

    def gzip_members(
        self, rows: Iterable[Capture], level: int
    ) -> Iterator[tuple[Capture, Iterable[bytes]]]:
        """Each row's records as gzip members. Raises HiddenError at a row whose URL is hidden."""
        hiding = self._hiding()
        for row, pieces in self._payloads.records.gzip_members(rows, level):
            if not (hiding.allows(row) and self.published.has(row)):
                raise HiddenError(row.url)
            yield row, pieces

    def record_at(self, key: str, offset: int, length: int) -> "Record | None":
        """The record that starts a range of an object, if it is a visible capture's main record."""
        with suppress(DamageError, HiddenError):
            record = next(self._payloads.records.in_range(key, offset, length), None)
            if record and record.url:
                for find in (self.history, lambda url: self.visible(self._not_by_get(url))):
                    for row in find(record.url):
                        if record.answers_to(row.record_id):
                            return None if self._names_unpublished(row) else record
        return None

    def _names_unpublished(self, row: Capture) -> bool:
        """Whether it is a revisit whose record gives away the URL of an unpublished original."""
        if not self.published.names or row.refers_to_url in (None, row.url):
            return False
        return all(other.url != row.refers_to_url for other in self._at_key(row.refers_to_url))

    def text(self, capture: Capture) -> PageText | None:
        """The text that `extract` wrote for a capture's payload, if any. Raises HiddenError."""
        self._require_visible(capture)
        return self.archive.text.get(text_key(capture))

    @contextmanager
    def texts(self, captures: Iterable[Capture]) -> Iterator["TextCopy"]:
        """The extracted texts of those captures that are visible, fetched in one pass."""
        from archiver.catalog.scratch.database import scratch_database
        from archiver.catalog.scratch.texts import TextCopy

        with scratch_database() as db:
            yield TextCopy(db, self.archive.text, map(text_key, self.visible(captures)))

    def sql(self, query: str) -> Any:
        """Runs a user's query on the whole tables, so the reader must include what is hidden."""
        if self._blocks is not None or self.published.names:
            raise UsageError("SQL cannot leave hidden captures out.")
        archive = self.archive
        tables = {"captures": archive.catalog, "log": archive.log, "text": archive.text}
        tables |= {"links": archive.links, "opt_outs": archive.opt_outs}
        return run_select(query, tables)
