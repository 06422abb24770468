"""What `rearrange` asks of the catalog: which rows lie where, and how much they weigh.

Work is cut by weight, not by bytes. A row weighs its span's length, which in a dense object is
the decoded one, or `least_weight` if that is more, which bounds the rows in a piece of work.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from archiver.catalog.captures import Catalog
from archiver.catalog.days import joined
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

    # All that a set depends on.
    COLUMNS: ClassVar = ("object", "domain", "surt", "span_offset", "inner_offset", "day")

    _where: str
    _test: Any  # the same for pyarrow, to ask of a single file

    def __and__(self, other: "Rows") -> "Rows":
        return Rows(f"({self._where} AND {other._where})", self._test & other._test)

    def __or__(self, other: "Rows") -> "Rows":
        return Rows(f"({self._where} OR {other._where})", self._test | other._test)

    def __invert__(self) -> "Rows":
        return Rows(f"(NOT {self._where})", ~self._test)

    def among(self, rows: Any) -> Any:
        """Those rows of a pyarrow table that are in the set. Any other is in its inverse."""
        return rows.filter(self._test)


def _between(column: str, first: str, last: str) -> Rows:
    where = f'("{column}" >= {literal(first)} AND "{column}" <= {literal(last)})'
    field = pc.field(column)
    return Rows(where, field.is_valid() & (field >= first) & (field <= last))


def _one_of(column: str, values: Iterable[str]) -> Rows:
    listed = sorted(values)
    rows = Rows(one_of(column, listed), pc.field(column).isin(pa.array(listed, pa.string())))
    # A range is what lets the statistics of files rule most of the catalog out.
    return _between(column, listed[0], listed[-1]) & rows if listed else rows


DENSE = Rows("(inner_offset IS NOT NULL)", pc.field("inner_offset").is_valid())
# The rows of a dense frame share it, and the first of them counts for all.
_STORED = "CASE WHEN coalesce(inner_offset, 0) = 0 THEN span_length ELSE 0 END"


def under(prefix: str) -> Rows:
    """The rows in the objects below a folder."""
    return _between("object", prefix, prefix[:-1] + "0")  # no object has the second name


def in_objects(keys: Iterable[str]) -> Rows:
    """The rows in these objects."""
    return _one_of("object", keys)


def in_sources(sources: list[Source]) -> Rows:
    """The rows in these sources' objects, sought only on the sources' days."""
    if not sources:
        return in_objects([])
    first, last = min(s.first_day for s in sources), max(s.last_day for s in sources)
    return _between("day", first, last) & in_objects(source.key for source in sources)


def of_domains(domains: Iterable[str]) -> Rows:
    """The rows of these domains."""
    return _one_of("domain", domains)


def of_domains_between(first: str, last: str) -> Rows:
    """The rows of these two domains, and of those that sort between them."""
    return _between("domain", first, last)


def after_surt(domain: str, surt: str) -> Rows:
    """The rows of a domain that sort after this SURT."""
    field = pc.field("surt")
    return of_domains([domain]) & Rows(
        f"(surt > {literal(surt)})", field.is_valid() & (field > surt)
    )


def share(number: int, shares: int) -> Rows:
    """One of several sets that together hold every row once."""
    offset = pc.field("span_offset")
    return Rows(f"(span_offset % {shares} = {number})", offset - offset / shares * shares == number)


def _weight(least_weight: int) -> str:
    return f"greatest(coalesce(inner_length, span_length), {least_weight})"


def sources_of(catalog: Catalog, rows: Rows, least_weight: int) -> list[Source]:
    """The objects that hold these rows, by key."""
    figures = f'sum({_STORED}), sum({_weight(least_weight)}), count(*), min("day"), max("day")'
    grouped = f'{rows._where} GROUP BY "object" ORDER BY "object"'
    return [Source(*values) for values in catalog.select(f'"object", {figures}', grouped)]


def domain_sizes(
    catalog: Catalog, rows: Rows, staged: Rows, least_weight: int
) -> Iterator[tuple[str, int, int, int, int, bool]]:
    """Each domain in order: its bytes and weight outside `staged`, the same inside, and whether
    any row is dense."""
    sums = [
        f"sum(CASE WHEN {part._where} THEN {figure} ELSE 0 END)"
        for part in (~staged, staged)
        for figure in (_STORED, _weight(least_weight))
    ]
    columns = ", ".join(f"{total} AS total{number}" for number, total in enumerate(sums))
    columns += ", count(inner_offset) > 0"
    return catalog.select(f'"domain", {columns}', f"{rows._where} GROUP BY 1 ORDER BY 1")


def domains_of_size(catalog: Catalog, rows: Rows, least: int) -> set[str]:
    """The domains that have so many bytes among these rows, or more."""
    grouped = f"{rows._where} GROUP BY 1 HAVING sum({_STORED}) >= {least}"
    return {domain for (domain,) in catalog.select('"domain"', grouped)}


def dense_sample(catalog: Catalog, rows: Rows, step: int) -> Iterator[tuple[str, str, int]]:
    """The dense rows at every `step` bytes of each frame: object, SURT, and bytes stood for."""
    marked = f"inner_offset = 0 OR inner_offset % {step} + inner_length > {step}"
    columns = f'"object", surt, greatest(inner_length, {step})'
    return catalog.select(columns, f"{rows._where} AND ({marked})")


def surts_of(catalog: Catalog, rows: Rows) -> Iterator[str]:
    """Each row's SURT, in no order."""
    return (surt for (surt,) in catalog.select("surt", rows._where))


def sort_keys(
    catalog: Catalog, rows: Rows, least_weight: int
) -> Iterator[tuple[str, str, int, int]]:
    """Each row's domain, SURT, time in microseconds and weight, in no order."""
    columns = f'"domain", surt, arrow_cast("time", \'Int64\'), {_weight(least_weight)}'
    return catalog.select(columns, rows._where)


def arrow_batches(catalog: Catalog, rows: Rows) -> Iterator[Any]:
    """The rows as pyarrow batches of the catalog's own types."""
    found = catalog.batches(f"SELECT * FROM t WHERE {rows._where}")
    return joined(catalog, found)


def objects_in_use(catalog: Catalog, keys: Iterable[str]) -> set[str]:
    """Those of the objects that some row points at."""
    rest, found = iter(sorted(keys)), set[str]()
    while some := [*islice(rest, 5000)]:
        found.update(key for (key,) in catalog.select('DISTINCT "object"', in_objects(some)._where))
    return found


def holders_between(
    catalog: Catalog, first: datetime, last: datetime, segments: Iterable[str] | None = None
) -> Iterator[tuple[str, str]]:
    """The record id and the object of each row from `first` to `last`, both included."""
    days = " AND ".join(literal(time.date().isoformat()) for time in (first, last))
    where = f'"day" BETWEEN {days} AND "time" BETWEEN {literal(first)} AND {literal(last)}'
    if segments is not None:
        where += f" AND {_one_of('segment', segments)._where}"
    return catalog.select(["record_id", "object"], where)
