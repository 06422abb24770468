"""The opt-outs table: a row for each capture that `extract` has looked at.

An opt-out is a publisher's wish that a page not be indexed, archived or used to train AI. Captures
of one payload can differ in their headers, and in what robots.txt said at the time.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import datetime

from archiver.capture import Capture
from archiver.catalog.captures import Catalog
from archiver.catalog.table import TEXT, TIME, Table, one_of
from archiver.store.base import Store
from archiver.web.opt_outs import TDM_ALLOWED, TDM_RESERVED


def joined(names: Iterable[str]) -> str:
    """Names as a column holds them: sorted, each once, with commas between."""
    return ",".join(sorted(set(names)))


def names_in(column: str | None) -> list[str]:
    """The reverse of `joined`."""
    return column.split(",") if column else []


@dataclass(slots=True)
class OptOutRow:
    """Each list of names is empty if there are none, and null if its source could not be read."""

    record_id: str
    url: str
    domain: str
    time: datetime
    in_header: str | None
    in_page: str | None  # in its `meta` elements
    in_site: str | None  # in the robots.txt and tdmrep.json of that time
    ai_crawlers: str | None  # those that robots.txt kept from the URL

    @property
    def is_complete(self) -> bool:
        """Whether every source was read."""
        return None not in (self.in_header, self.in_page, self.in_site)

    @property
    def opt_outs(self) -> str | None:
        """Those of all sources. It is null if none is known and a source could not be read."""
        found: set[str] = set()
        for source in map(names_in, (self.in_site, self.in_header, self.in_page)):
            if TDM_ALLOWED in source:  # by that standard, the later of these three decides
                found.discard(TDM_RESERVED)
            found.update(source)
        found.discard(TDM_ALLOWED)
        return joined(found) if found or self.is_complete else None

    @property
    def day(self) -> str:
        """The table's partition."""
        return self.time.date().isoformat()


FIELDS = tuple(field.name for field in fields(OptOutRow))


class OptOutTable(Table):
    def __init__(self, store: Store) -> None:
        columns = dict.fromkeys((*FIELDS[:4], "opt_outs", *FIELDS[4:]), TEXT)
        super().__init__(store, "opt_outs", columns | {"time": TIME})

    def rows(self, where: str = "true") -> Iterator[OptOutRow]:
        """The rows that `where` chooses, in no order."""
        return (OptOutRow(*values) for values in self.select(FIELDS, where))

    def of(self, captures: Collection[Capture]) -> dict[str, OptOutRow]:
        """The rows of those captures that have one, by record id. Give some thousands at a time."""
        days = one_of("day", {capture.day for capture in captures})
        ids = one_of("record_id", {capture.record_id for capture in captures})
        return {row.record_id: row for row in self.rows(f"{days} AND {ids}")}


def full_answers(catalog: Catalog, surts: Collection[str]) -> Iterator[Capture]:
    """The captures with these keys whose head a later 304 may confirm, in no order."""
    if not surts:
        return iter(())
    by_get = "coalesce(method, 'GET') = 'GET'"
    return catalog.rows(f"status IN (200, 203) AND {by_get} AND {one_of('surt', surts)}")
