"""Reads an archive from Python. Nothing here writes to it, or starts a restore."""

import os
from collections.abc import Iterator
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from archiver.archive.core import Archive
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.filters import Given, build_query
from archiver.errors import MissingError
from archiver.rendering import Rendering
from archiver.times import parse_time
from archiver.transfer.dataset.filters import Statuses, build_filters

if TYPE_CHECKING:
    from archiver.search.fulltext.results import Results
    from archiver.search.fulltext.searcher import Searcher

Time = str | date | datetime | None


def open_archive(location: str | os.PathLike[str] = "./archive") -> "Reader":
    """Opens a folder or `s3://bucket/prefix`. Raises UsageError if there is no archive."""
    return Reader(Archive.open(os.fspath(location)))


def _text(time: Time) -> str | None:
    return time.isoformat() if isinstance(time, date) else time


class Reader:
    """An open archive. It sees new commits, and leaves out captures that a block hides.

    A time is a date, a datetime (UTC if it has no zone), or text as on the command line.
    """

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._reader = ArchiveReader(archive)

    def __repr__(self) -> str:
        return f"<archiver.Reader {self._archive.store.location!r}>"

    def captures(
        self,
        url: str | None = None,
        *,
        domain: Given = None,
        start: Time = None,
        end: Time = None,
        match: Given = None,
        collection: Given = None,
        crawl: Given = None,
        mime: Given = None,
        status: Statuses = None,
        latest: bool = False,
        language: Given = None,
        query: str | None = None,
        skip_opt_outs: bool = False,
        unique: str | None = None,
    ) -> Iterator[Capture]:
        """The captures that pass every filter, by URL and then time, as in `archiver ls`.

        A filter that takes text also takes a list, and then any of its values will do.
        """
        reader = self._current()
        filters = domain, _text(start), _text(end), match, collection, crawl, mime
        wanted = build_query(url, *filters, reader.url_meant)
        chosen = build_filters(
            status=status,
            latest=latest,
            language=language,
            words=query,
            skip_opt_outs=skip_opt_outs,
            unique=unique,
            matcher=lambda words: self._searcher.matcher(words),
        )
        if not chosen:
            return reader.find(wanted)
        from archiver.transfer.dataset.listing import Listing

        return iter(Listing(reader, wanted, chosen))

    def capture(self, url: str, at: Time = None) -> Capture:
        """The capture of a URL that is nearest to `at`, or the newest. Raises MissingError."""
        url, when = self._reader.url_meant(url), _text(at)
        choice = self._current().choose(url, parse_time(when) if when else None)
        if choice is None:
            raise MissingError(f"There is no capture of {url}")
        return choice.capture

    def read(self, capture: Capture, *, raw: bool = False) -> bytes:
        """The payload, with its content coding removed unless `raw`."""
        return b"".join(self.stream(capture, raw=raw))

    def stream(self, capture: Capture, *, raw: bool = False) -> Iterator[bytes]:
        """As `read`, in pieces of bounded size."""
        payload = self._current().open(capture)
        return payload.raw() if raw else payload.decoded()

    def headers(self, capture: Capture) -> list[tuple[str, str]]:
        """The HTTP response headers, in the order and case in which they were sent."""
        reader = self._current()
        head = reader.head(reader.open(capture))
        return [*head.fields] if head else []

    def rendering(self, capture: Capture) -> Rendering | None:
        """What a browser showed of the page, or None if the capture is not `rendered`."""
        return self._current().rendering(capture)

    def search(
        self,
        query: str = "",
        *,
        site: Given = None,
        domain: Given = None,
        collection: Given = None,
        crawl: Given = None,
        start: Time = None,
        end: Time = None,
        language: Given = None,
        mime: Given = None,
        errors: bool = False,
        limit: int = 20,
        page: int = 1,
    ) -> "Results":
        """One page of the URLs whose text matches, the best first, as in `archiver search`.

        `domain` is another name for `site`. The first search builds an index, where the
        environment or `./archiver.toml` says, and each later one brings it up to date.
        """
        from archiver.search.fulltext.query import parse_search

        filters = {"site": site or domain, "collection": collection, "crawl": crawl}
        filters |= {"language": language, "type": mime}
        search = parse_search(query, filters, _text(start), _text(end), errors)
        return self._searcher.search(search, limit, page)

    @cached_property
    def _searcher(self) -> "Searcher":
        from archiver.config.load import load
        from archiver.search.fulltext.searcher import Searcher

        return Searcher(self._archive, load({}).settings)

    def sql(self, query: str) -> Any:
        """Runs a SELECT over `captures`, `log` and `text`, and gives a `pyarrow.Table`.

        The tables hold hidden captures too. One that was never written to does not exist.
        """
        return ArchiveReader(self._archive, include_hidden=True).sql(query)

    def _current(self) -> ArchiveReader:
        """The reader, which will obey even a block that was made a moment ago."""
        self._reader.reload_blocks()
        return self._reader
