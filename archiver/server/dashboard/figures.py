"""The overview's figures, which take scans of the whole catalog."""

from dataclasses import dataclass
from datetime import date, datetime

from archiver.archive.lookup import Lookup
from archiver.catalog.captures import Query
from archiver.catalog.sums import CaptureSums
from archiver.config.settings import Settings
from archiver.times import now
from archiver.upkeep.report import StorageReport, build_report

# More than the overview lists, since some may be hidden.
_DOMAINS = 30


@dataclass
class Amount:
    captures: int = 0
    fetched: float = 0
    stored: float = 0

    def add(self, captures: int, fetched: float, stored: float) -> None:
        """Counts more captures and their bytes."""
        self.captures += captures
        self.fetched += fetched
        self.stored += stored


@dataclass(frozen=True)
class Totals:
    edition: str
    made: datetime
    report: StorageReport
    days: dict[date, Amount]
    collections: dict[str, Amount]
    domains: dict[str, Amount]  # the largest


def count_totals(lookup: Lookup, settings: Settings) -> Totals:
    """Counts every capture of the published collections, hidden or not."""
    archive, edition = lookup.archive, lookup.edition
    query = Query(collection=settings.serve_collections or None)
    totals = Totals(edition, now(), build_report(archive, settings, query, 0), {}, {}, {})
    captures = CaptureSums(archive.catalog, query)
    for day, name, sums in captures.by_day_and_collection():
        totals.days.setdefault(date.fromisoformat(day), Amount()).add(*sums)
        totals.collections.setdefault(name, Amount()).add(*sums)
    if totals.days:
        for domain, sums in captures.largest_domains(_DOMAINS).items():
            totals.domains[domain] = Amount(*sums)
    return totals
