"""The crawl log: why each URL that was not captured was left out."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import datetime

from archiver.catalog.table import TEXT, TIME, Table, literal
from archiver.store.base import Store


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

    @property
    def day(self) -> str:
        return self.time.date().isoformat()


_COLUMNS = tuple(field.name for field in fields(LogEntry))


class CrawlLog(Table):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "log", dict.fromkeys(_COLUMNS, TEXT) | {"time": TIME})

    def rows(self, where: str = "true") -> Iterator[LogEntry]:
        return (LogEntry(*values) for values in self.select(_COLUMNS, where))

    def of_crawl(
        self, collection: str, crawl: str, outcome: str | None = None
    ) -> Iterator[LogEntry]:
        """A crawl's entries, or those with one outcome, in no order."""
        where = f"collection = {literal(collection)} AND crawl = {literal(crawl)}"
        if outcome is not None:
            where += f" AND outcome = {literal(outcome)}"
        return self.rows(where)
