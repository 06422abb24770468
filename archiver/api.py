"""Reads an archive from Python. Nothing here writes to it, or starts a restore."""

import os
import re
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from deltalake import QueryBuilder

from archiver.archive.blocks import Blocks
from archiver.archive.core import Archive
from archiver.archive.payloads import Payload, nearest, open_payload, own_head
from archiver.capture import Capture
from archiver.catalog.captures import Query
from archiver.catalog.filters import build_query
from archiver.catalog.text import TextTable
from archiver.errors import MissingError, UsageError
from archiver.times import parse_time
from archiver.web.seeds import parse_seed

_READS = re.compile(r"(?>\s|\(|--.*)*+(?:SELECT|WITH|SHOW|DESCRIBE)\b", re.I)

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

    def __repr__(self) -> str:
        return f"<archiver.Reader {self._archive.store.location!r}>"

    def captures(
        self,
        url: str | None = None,
        *,
        domain: str | None = None,
        start: Time = None,
        end: Time = None,
        match: str | None = None,
        collection: str | None = None,
        crawl: str | None = None,
        mime: str | None = None,
    ) -> Iterator[Capture]:
        """The captures that pass every filter, by URL and then time, as in `archiver ls`."""
        query = build_query(url, domain, _text(start), _text(end), match, collection, crawl, mime)
        hides = Blocks.load(self._archive.store).hides
        return (row for row in self._archive.catalog.find(query) if not hides(row.url))

    def capture(self, url: str, at: Time = None) -> Capture:
        """The capture of a URL that is nearest to `at`, or the newest. Raises MissingError."""
        url, when = parse_seed(url), _text(at)
        found = [*self._archive.catalog.find(Query(url))]
        if url.endswith("*"):  # part of the URL here, and no wildcard
            found = [row for row in found if row.url == url]
        capture = nearest(found, parse_time(when) if when else None)
        if capture is None:
            raise MissingError(f"There is no capture of {url}")
        return self._shown(capture)

    def read(self, capture: Capture, *, raw: bool = False) -> bytes:
        """The payload, with its content coding removed unless `raw`."""
        return b"".join(self.stream(capture, raw=raw))

    def stream(self, capture: Capture, *, raw: bool = False) -> Iterator[bytes]:
        """As `read`, in pieces of bounded size."""
        payload = self._open(capture)
        return payload.raw() if raw else payload.decoded()

    def headers(self, capture: Capture) -> list[tuple[str, str]]:
        """The HTTP response headers, in the order and case in which they were sent."""
        head = own_head(self._archive, self._open(capture))
        return head.fields if head else []

    def sql(self, query: str) -> Any:
        """Runs a SELECT over `captures`, `log` and `text`, and gives a `pyarrow.Table`.

        The tables hold hidden captures too. One that was never written to does not exist.
        """
        import pyarrow

        if not _READS.match(query):
            raise UsageError("Only a SELECT can be run on an archive.")
        archive, builder = self._archive, QueryBuilder()
        tables = {"captures": archive.catalog, "log": archive.log, "text": TextTable(archive.store)}
        for name, table in tables.items():
            if (delta := table.delta()) is not None:
                builder = builder.register(name, delta)
        try:
            return pyarrow.table(builder.execute(query).read_all())
        except Exception as error:  # deltalake has no one type for them
            raise UsageError(f"The query failed: {error}") from None

    def _shown(self, capture: Capture) -> Capture:
        if Blocks.load(self._archive.store).hides(capture.url):
            raise MissingError(f"{capture.url} is hidden by a block")
        return capture

    def _open(self, capture: Capture) -> Payload:
        return open_payload(self._archive, self._shown(capture))
