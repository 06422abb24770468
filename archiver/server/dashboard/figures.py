"""The overview's figures, which take scans of the whole catalog."""

from dataclasses import dataclass
from datetime import date, datetime

from archiver.capture import Capture
from archiver.catalog.captures import Query
from archiver.catalog.table import literal, one_of
from archiver.config.settings import Settings
from archiver.server.lookup import CAPTURES, Lookup
from archiver.times import now
from archiver.upkeep.report import Chosen, Report, build_report
from archiver.warc.describe import HTML

_SUMS = "count(*), sum(fetched), sum(stored)"


@dataclass
class Amount:
    captures: int = 0
    fetched: float = 0
    stored: float = 0

    def add(self, captures: int, fetched: float, stored: float) -> None:
        self.captures += captures
        self.fetched += fetched
        self.stored += stored


@dataclass(frozen=True)
class Totals:
    edition: str
    made: datetime
    report: Report
    days: dict[date, Amount]
    collections: dict[str, Amount]
    domains: dict[str, Amount]  # the largest
    recent: list[Capture]  # pages; hidden ones are still among them


def count_totals(lookup: Lookup, settings: Settings) -> Totals:
    archive, edition = lookup.archive, lookup.edition
    totals = Totals(edition, now(), build_report(archive, settings, Query(), 0), {}, {}, {}, [])
    chosen = Chosen(archive.catalog, Query())
    for day, name, *sums in chosen.query(f"SELECT day, collection, {_SUMS} FROM c GROUP BY 1, 2"):
        totals.days.setdefault(date.fromisoformat(day), Amount()).add(*sums)
        totals.collections.setdefault(name, Amount()).add(*sums)
    if totals.days:
        largest = f"SELECT domain, {_SUMS} FROM c GROUP BY 1 ORDER BY 4 DESC, 1 LIMIT 30"
        totals.domains.update({name: Amount(*sums) for name, *sums in chosen.query(largest)})
        pages = f"{CAPTURES} AND {one_of('mime', HTML)} AND status IN (200, 304)"
        last = f"day = {literal(max(totals.days).isoformat())}"
        order = "ORDER BY coalesce(kind, '') <> 'seed', \"time\" DESC LIMIT 500"
        totals.recent.extend(archive.catalog.rows(f"{pages} AND {last} {order}"))
    return totals
