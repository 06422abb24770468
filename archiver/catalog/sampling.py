"""Draws runs of captures that would be neighbours in a dense pack."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from archiver.capture import Capture
from archiver.catalog.captures import Catalog, Query
from archiver.catalog.query import any_of, each
from archiver.catalog.table import literal

_PRIME = 2**31 - 1
# Spread evenly from 0 to 1, and the same each time.
_CHANCE = (
    f"CAST(((span_offset % {_PRIME}) * 48271 + arrow_cast(\"time\", 'Int64') % {_PRIME}) "
    f"% {_PRIME} * 742938285 % {_PRIME} AS DOUBLE) / {_PRIME}"
)
_SPARE = 4  # chance gives more rows than asked for, or fewer, so so many times more are drawn


class GzipCaptures:
    """The captures that a query matches and that are not dense."""

    def __init__(self, catalog: Catalog, query: Query, without: Iterable[tuple[str, str]]) -> None:
        """`without` gives the first and last key of each range of objects to leave out."""
        self._catalog = catalog
        terms = [query.where(), "inner_offset IS NULL"]
        terms += [f'"object" NOT BETWEEN {literal(a)} AND {literal(b)}' for a, b in without]
        if patterns := each(query.match):
            terms.append(any_of(f"regexp_like(url, {literal(p)})" for p in patterns))
        self._where = " AND ".join(terms)
        size, self._first_day = next(
            catalog.select("sum(span_length), min(day)", self._where), (0, "")
        )
        self.size: int = size or 0

    def _starts(self, count: int) -> list[tuple[str, str, str, int]]:
        """Captures at even steps through the bytes, in the order of a pack."""
        step = max(1, self.size // (count * _SPARE))
        columns = f"domain, surt, day, greatest(span_length, {step}) AS weight"
        where = f'{self._where} AND {_CHANCE} * {step} < span_length ORDER BY domain, surt, "time"'
        drawn = [*self._catalog.select(columns, where)]
        total, passed, starts = sum(weight for *_, weight in drawn), 0, []
        for domain, surt, day, weight in drawn:
            before, passed = passed, passed + weight
            if marks := round(passed * count / total) - round(before * count / total):
                starts.append((domain, surt, day, marks))
        return starts

    def runs(self, count: int, length: int, days: int) -> Iterator[tuple[list[Capture], int]]:
        """Up to `count` runs of up to `length` captures, and how many runs each stands for.

        A run has one domain and one period of so many days, and is in order of SURT and time.
        """
        for domain, surt, day, marks in self._starts(count):
            passed = (date.fromisoformat(day) - date.fromisoformat(self._first_day)).days
            first = date.fromisoformat(day) - timedelta(days=passed % days)
            last = date.fromordinal(min(first.toordinal() + days - 1, date.max.toordinal()))
            where = (
                f"{self._where} AND domain = {literal(domain)} AND surt >= {literal(surt)} "
                f"AND day BETWEEN {literal(first.isoformat())} AND {literal(last.isoformat())}"
            )
            yield [*self._catalog.rows(f'{where} ORDER BY surt, "time" LIMIT {length}')], marks
