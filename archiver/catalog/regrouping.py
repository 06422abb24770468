"""What `rearrange` asks of the catalog: which rows lie where, and how much they weigh.

Work is cut by weight, not by bytes. A row weighs its span's length, or `least_weight` if that is
more, which bounds the number of rows in a piece of work.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from archiver.catalog.captures import Catalog
from archiver.catalog.days import DayReader, joined
from archiver.catalog.table import literal, one_of


@dataclass(frozen=True, slots=True)
class Source:
    """The chosen rows of one object."""

    key: str
    size: int  # of their spans
    weight: int
    rows: int
    first_day: str
    last_day: str


@dataclass(frozen=True, slots=True)
class Rows:
    """A set of the catalog's rows. Combine sets with `&`, `|` and `~`."""

    _where: str

    def __and__(self, other: "Rows") -> "Rows":
        return Rows(f"({self._where} AND {other._where})")

    def __or__(self, other: "Rows") -> "Rows":
        return Rows(f"({self._where} OR {other._where})")

    def __invert__(self) -> "Rows":
        return Rows(f"(NOT {self._where})")


def under(prefix: str) -> Rows:
    """The rows in the objects below a folder."""
    # As a range, so that the statistics of files rule most of the catalog out.
    return Rows(f'("object" >= {literal(prefix)} AND "object" < {literal(prefix[:-1] + "0")})')


def in_objects(keys: Iterable[str]) -> Rows:
    """The rows in these objects."""
    return Rows(one_of("object", keys))


def in_sources(sources: list[Source]) -> Rows:
    """The rows in these sources' objects, sought only on the sources' days."""
    if not sources:
        return in_objects([])
    first, last = min(s.first_day for s in sources), max(s.last_day for s in sources)
    days = Rows(f'("day" >= {literal(first)} AND "day" <= {literal(last)})')
    return days & in_objects(source.key for source in sources)


def of_domains(domains: Iterable[str]) -> Rows:
    """The rows of these domains."""
    return Rows(one_of("domain", domains))


def of_domains_up_to(last: str) -> Rows:
    """The rows of this domain, and of those that sort before it."""
    return Rows(f'("domain" <= {literal(last)})')


def share(number: int, shares: int) -> Rows:
    """One of several sets that together hold every row once."""
    return Rows(f"(span_offset % {shares} = {number})")


def _weight(least_weight: int) -> str:
    return f"greatest(span_length, {least_weight})"


def sources_of(catalog: Catalog, rows: Rows, least_weight: int) -> list[Source]:
    """The objects that hold these rows, by key."""
    figures = f'sum(span_length), sum({_weight(least_weight)}), count(*), min("day"), max("day")'
    grouped = f'{rows._where} GROUP BY "object" ORDER BY "object"'
    return [Source(*values) for values in catalog.select(f'"object", {figures}', grouped)]


def domain_sizes(
    catalog: Catalog, rows: Rows, staged: Rows, least_weight: int
) -> Iterator[tuple[str, int, int, int, int]]:
    """Each domain in order, with its bytes and weight outside `staged`, and then inside."""
    sums = [
        f"sum(CASE WHEN {part._where} THEN {figure} ELSE 0 END)"
        for part in (~staged, staged)
        for figure in ("span_length", _weight(least_weight))
    ]
    columns = ", ".join(f"{total} AS total{number}" for number, total in enumerate(sums))
    return catalog.select(f'"domain", {columns}', f"{rows._where} GROUP BY 1 ORDER BY 1")


def sort_keys(
    catalog: Catalog, rows: Rows, least_weight: int
) -> Iterator[tuple[str, str, int, int]]:
    """Each row's domain, SURT, time in microseconds and weight, in no order."""
    columns = f'"domain", surt, arrow_cast("time", \'Int64\'), {_weight(least_weight)}'
    return catalog.select(columns, rows._where)


def count_by_day(catalog: Catalog, rows: Rows) -> dict[str, int]:
    """How many of the rows each day has."""
    return dict(catalog.select('"day", count(*)', f'{rows._where} GROUP BY "day"'))


def arrow_batches(catalog: Catalog, rows: Rows) -> Iterator[Any]:
    """The rows as pyarrow batches of the catalog's own types."""
    found = catalog.batches(f"SELECT * FROM t WHERE {rows._where}")
    return joined(catalog, found)


def day_reader(days: Iterable[str], rows: Rows) -> DayReader:
    """Gives these rows of each day, as `replace_days` takes them."""
    return DayReader(days, rows._where)


def objects_in_use(catalog: Catalog, keys: Iterable[str]) -> set[str]:
    """Those of the objects that some row points at."""
    rest, found = iter(keys), set[str]()
    while some := [*islice(rest, 5000)]:
        found.update(key for (key,) in catalog.select('DISTINCT "object"', one_of("object", some)))
    return found


def holders_between(catalog: Catalog, first: datetime, last: datetime) -> Iterator[tuple[str, str]]:
    """The record id and the object of each row from `first` to `last`, both included."""
    days = " AND ".join(literal(time.date().isoformat()) for time in (first, last))
    where = f'"day" BETWEEN {days} AND "time" BETWEEN {literal(first)} AND {literal(last)}'
    return catalog.select(["record_id", "object"], where)
