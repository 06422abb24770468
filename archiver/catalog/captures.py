"""The catalog: a row for each capture, and the filters that commands share."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from archiver.capture import CAPTURE_TYPES, COLUMNS, Capture
from archiver.catalog.table import FLAG, INTEGER, TEXT, TIME, Table, literal, one_of
from archiver.store.base import Store
from archiver.web.urls import surt_of

_INTEGERS = ("offset", "length", "span_offset", "span_length", "inner_offset", "inner_length")
_TYPES = dict.fromkeys((*_INTEGERS, "status", "size", "depth"), INTEGER)
_TYPES |= {"time": TIME, "refers_to_time": TIME, "reconstructed": FLAG}


@dataclass(frozen=True)
class Query:
    url: str | None = None  # normalised; with a closing *, a prefix
    domain: str | None = None  # registered
    start: datetime | None = None
    end: datetime | None = None  # included
    match: str | None = None  # a regular expression, searched in the URL
    collection: str | None = None
    crawl: str | None = None
    mime: str | None = None  # may end in *
    host: str | None = None  # narrows a domain to this host and those below it

    def where(self) -> str:
        """SQL for all but `match`, whose dialect is Python's."""
        terms = [one_of("type", CAPTURE_TYPES)]
        if self.url and self.url.endswith("*"):
            terms.append(f"starts_with(url, {literal(self.url[:-1])})")
        elif self.url:
            terms.append(f"surt = {literal(surt_of(self.url))}")
        for column in ("domain", "collection", "crawl"):
            if (value := getattr(self, column)) is not None:
                terms.append(f'"{column}" = {literal(value)}')
        if self.host:
            on_host = rf"^[a-z]+://([^/]*\.)?{re.escape(self.host)}(:\d+)?(/|$)"
            terms.append(f"regexp_like(url, {literal(on_host)})")
        if self.mime and self.mime.endswith("*"):
            terms.append(f"starts_with(mime, {literal(self.mime[:-1])})")
        elif self.mime:
            terms.append(f"mime = {literal(self.mime)}")
        for sign, time in ((">=", self.start), ("<=", self.end)):
            if time is not None:
                terms.append(f'"day" {sign} {literal(time.date().isoformat())}')
                terms.append(f'"time" {sign} {literal(time)}')
        return " AND ".join(terms)


class Catalog(Table):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "catalog", {name: _TYPES.get(name, TEXT) for name in COLUMNS})

    def rows(self, where: str = "true") -> Iterator[Capture]:
        """Rows of any type, in no order unless `where` ends in one."""
        return (Capture(*values) for values in self.select(COLUMNS, where))

    def records(self, ids: Iterable[str], days: Iterable[str]) -> Iterator[Capture]:
        """The rows with these record ids on these days (as `Capture.day`), in no order."""
        ids = set(ids)
        if not ids:
            return iter(())
        return self.rows(f"{one_of('day', set(days))} AND {one_of('record_id', ids)}")

    def find(self, query: Query, *, ordered: bool = True) -> Iterator[Capture]:
        """Captures, by SURT and then time."""
        found = self.rows(query.where() + ' ORDER BY surt, "time"' * ordered)
        if query.match is not None:
            search = re.compile(query.match).search
            found = (row for row in found if search(row.url))
        if query.url and not query.url.endswith("*"):
            # A SURT joins URLs that may differ, so its other forms count only as a fallback.
            alike = list(found)
            return iter([row for row in alike if row.url == query.url] or alike)
        return found
