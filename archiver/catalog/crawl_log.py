"""The crawl log: why each URL that was not captured was left out.

It also holds notes for the quality report. Those are given only where a method says so.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import datetime

from archiver.catalog.table import TEXT, TIME, Table, literal, one_of
from archiver.store.base import Store

NOTED = "noted"  # the outcome of a note
_NO_NOTE = f"outcome <> '{NOTED}'"


@dataclass(slots=True)
class LogEntry:
    url: str
    domain: str
    time: datetime
    outcome: str  # skipped, failed, or partial (captured, but not all of its links were read)
    reason: str
    detail: str | None
    referrer: str | None
    collection: str
    crawl: str
    segment: str
    kind: str | None = None  # how the crawl came to it, as in the catalog, if that is known

    @property
    def day(self) -> str:
        """The table's partition."""
        return self.time.date().isoformat()


_COLUMNS = tuple(field.name for field in fields(LogEntry))


class CrawlLog(Table):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "log", dict.fromkeys(_COLUMNS, TEXT) | {"time": TIME}, ["kind"])

    def rows(self, where: str = "true") -> Iterator[LogEntry]:
        """Entries, in no order unless `where` ends in one."""
        return (LogEntry(*values) for values in self.select(_COLUMNS, where))

    def of_crawl(
        self, collection: str, crawl: str, outcome: str | None = None, *, with_notes: bool = False
    ) -> Iterator[LogEntry]:
        """A crawl's entries, or those with one outcome, in no order."""
        where = _in_crawl(collection, crawl, with_notes=with_notes)
        if outcome is not None:
            where += f" AND outcome = {literal(outcome)}"
        return self.rows(where)

    def of_urls(self, urls: Iterable[str]) -> Iterator[LogEntry]:
        """The entries of exactly these URLs, in no order."""
        return self.rows(f"{one_of('url', urls)} AND {_NO_NOTE}")

    def of_segments(self, segments: Iterable[str]) -> Iterator[LogEntry]:
        """The entries and notes that came with these segments, in no order."""
        return self.rows(one_of("segment", segments))

    def segment_sizes(self) -> dict[str, int]:
        """How many entries and notes came with each segment."""
        return dict(self.select("segment, count(*)", "true GROUP BY 1"))

    def last_of(self, urls: Iterable[str], collections: tuple[str, ...] = ()) -> list[LogEntry]:
        """The newest entries of these URLs, newest first, in these collections if any are given."""
        among = one_of("collection", collections) if collections else "true"
        where = f"{one_of('url', urls)} AND {among} AND {_NO_NOTE}"
        return [*self.rows(f'{where} ORDER BY "time" DESC LIMIT 100')]


def _in_crawl(collection: str, crawl: str, *, with_notes: bool = False) -> str:
    where = f"collection = {literal(collection)} AND crawl = {literal(crawl)}"
    return where if with_notes else f"{where} AND {_NO_NOTE}"
