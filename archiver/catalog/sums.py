"""Sums over captures: the bytes that were fetched and stored, and what was repeated."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from archiver.catalog.captures import IS_WHOLE, Catalog, Query
from archiver.catalog.query import any_of, each
from archiver.catalog.table import literal, one_of

_REVISIT = "\"type\" = 'revisit'"
_SUMS = "count(*), sum(fetched), sum(stored)"
_SAVED = f"sum(CASE WHEN {_REVISIT} THEN fetched - stored ELSE 0 END)"
_SPARE = 1000  # further counts to ask for, since the archive may lack some of their originals


class Sums(NamedTuple):
    captures: int
    fetched: int  # payloads as sent; a revisit counts as its original
    stored: float  # a dense frame is shared out among its records


@dataclass
class Repeat:
    digest: str
    url: str  # one of those that have it
    mime: str | None
    size: int
    captures: int
    revisits: int
    bytes_saved: int


@dataclass
class Depended:
    record_id: str
    url: str
    time: datetime
    object: str
    dependants: int


class CaptureSums:
    """Sums over the captures that a query matches, hidden ones included."""

    def __init__(self, catalog: Catalog, query: Query) -> None:
        self._catalog = catalog
        where = query.where()
        if patterns := each(query.match):
            where += " AND " + any_of(f"regexp_like(url, {literal(p)})" for p in patterns)
        # This defines `c`: the captures, each with its `fetched` and `stored` bytes. An imported
        # revisit may have come before its original, and so not know its size.
        self._prelude = f"""
            WITH frames AS (
                SELECT "object" AS pack, "offset" AS frame, sum(inner_length) AS decoded FROM t
                WHERE inner_length > 0 GROUP BY 1, 2
            ), bare AS (SELECT DISTINCT digest AS wanted FROM t WHERE {_REVISIT} AND size = 0),
            sizes AS (
                SELECT wanted, max(size) AS known FROM bare JOIN t ON wanted = digest GROUP BY 1
            ), chosen AS (SELECT * FROM t WHERE {where}),
            c AS (
                SELECT chosen.*, coalesce(nullif(size, 0), known, 0) AS fetched,
                    coalesce(span_length * CAST(inner_length AS DOUBLE) / decoded, span_length)
                    AS stored
                FROM sizes RIGHT JOIN (
                    frames RIGHT JOIN chosen ON pack = "object" AND frame = "offset"
                ) ON wanted = digest
            )"""

    def _query(self, sql: str) -> Iterator[tuple[Any, ...]]:
        return self._catalog.query(f"{self._prelude} {sql}")

    def by_media_type(self) -> Iterator[tuple[str | None, bool, Sums]]:
        """For each media type, its revisits (True) apart from its other captures (False)."""
        sql = f"SELECT mime, {_REVISIT}, {_SUMS} FROM c GROUP BY 1, 2"
        return ((mime, revisit, Sums(*sums)) for mime, revisit, *sums in self._query(sql))

    def by_day_and_collection(self) -> Iterator[tuple[str, str, Sums]]:
        """For each day and collection that has captures."""
        sql = f"SELECT day, collection, {_SUMS} FROM c GROUP BY 1, 2"
        return ((day, name, Sums(*sums)) for day, name, *sums in self._query(sql))

    def largest_domains(self, most: int) -> dict[str, Sums]:
        """The domains that take the most room, the largest first."""
        sql = f"SELECT domain, {_SUMS} FROM c GROUP BY 1 ORDER BY 4 DESC, 1 LIMIT {most}"
        return {domain: Sums(*sums) for domain, *sums in self._query(sql)}

    def stored_by_object(self) -> dict[str, float]:
        """The bytes that the captures take in each object."""
        return dict(self._query('SELECT "object", sum(stored) FROM c GROUP BY 1'))

    def _top_digests(self, where: str, figure: str, above: int, most: int) -> list[str]:
        sql = (
            f"SELECT digest FROM c WHERE digest IS NOT NULL AND fetched > 0 AND {where} "
            f"GROUP BY 1 HAVING {figure} > {above} ORDER BY {figure} DESC, 1 LIMIT {most}"
        )
        return [digest for (digest,) in self._query(sql)]

    def repeats(self, most: int) -> tuple[list[Repeat], list[Repeat]]:
        """The payloads that were captured most often, and those whose revisits saved most."""
        repeated = self._top_digests("true", "count(*)", 1, most)
        saving = self._top_digests(_REVISIT, _SAVED, 0, most)
        found = self._query(
            f"SELECT digest, min(url), min(mime), max(fetched), count(*), "
            f"count(*) FILTER (WHERE {_REVISIT}), CAST(round({_SAVED}) AS BIGINT) "
            f"FROM c WHERE {one_of('digest', {*repeated, *saving})} GROUP BY 1"
        )
        repeats = {values[0]: Repeat(*values) for values in found}
        return [repeats[digest] for digest in repeated], [repeats[digest] for digest in saving]

    def most_depended_on(self, most: int) -> list[Depended]:
        """The originals with the most revisits.

        A revisit that names no record counts for the first one with its digest.
        """
        counts: dict[str, int] = dict(
            self._query(
                f"SELECT coalesce(refers_to, digest, ''), count(*) FROM c WHERE {_REVISIT} "
                f"GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {most + _SPARE}"
            )
        )
        named = f"{one_of('record_id', counts)} OR {one_of('digest', counts)}"
        found = []
        for row in self._catalog.rows(f"({named}) AND {IS_WHOLE} ORDER BY time"):
            count = counts.pop(row.record_id, 0) + counts.pop(row.digest or row.record_id, 0)
            if count:
                found.append(Depended(row.record_id, row.url, row.time, row.object, count))
        return sorted(found, key=lambda d: (-d.dependants, d.url, d.time))[:most]
