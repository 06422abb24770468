"""What was fetched, what is stored, where the difference went, and what keeping it costs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from archiver.archive.blocks import Blocks
from archiver.archive.core import Archive
from archiver.catalog.captures import Catalog, Query
from archiver.catalog.table import literal, one_of
from archiver.config.settings import Settings
from archiver.store.base import ObjectInfo
from archiver.store.prices import Prices, load_prices
from archiver.upkeep.inventory import DATA_PREFIXES

_REVISIT = "\"type\" = 'revisit'"
_INDEX_PREFIXES = ("index/", "catalog/", "log/", "text/")


@dataclass
class Sizes:
    """Fetched, less the two savings, is stored. Headers and requests count against the savings."""

    captures: int = 0
    revisits: int = 0
    bytes_fetched: int = 0  # payloads as sent; a 304 counts as its original
    bytes_stored: int = 0
    saved_by_compression: int = 0
    saved_by_dedup: int = 0

    def add(self, revisit: bool, captures: int, fetched: int, stored: int) -> None:
        self.captures += captures
        self.bytes_fetched += fetched
        self.bytes_stored += stored
        if revisit:
            self.revisits += captures
            self.saved_by_dedup += fetched - stored
        else:
            self.saved_by_compression += fetched - stored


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


@dataclass
class ClassUse:
    objects: int = 0
    bytes: int = 0
    usd_per_month: float = 0.0


@dataclass
class Report:
    total: Sizes = field(default_factory=Sizes)
    media_types: dict[str, Sizes] = field(default_factory=dict)  # the largest stored first
    most_repeated: list[Repeat] = field(default_factory=list)
    saved_most: list[Repeat] = field(default_factory=list)
    most_dependants: list[Depended] = field(default_factory=list)
    storage_classes: dict[str, ClassUse] = field(default_factory=dict)
    prices_date: str = ""

    @property
    def usd_per_month(self) -> float:
        return sum(use.usd_per_month for use in self.storage_classes.values())

    def to_json(self) -> dict[str, Any]:
        parts = asdict(self)
        return {**parts.pop("total"), "usd_per_month": self.usd_per_month, **parts}


class Chosen:
    """Queries over `c`: the chosen captures, each with its `fetched` and `stored` bytes."""

    def __init__(self, catalog: Catalog, query: Query) -> None:
        self.catalog = catalog
        where = query.where()
        if query.match is not None:
            where += f" AND regexp_like(url, {literal(query.match)})"
        # A dense frame is shared out among its records. An imported revisit may have come before
        # its original, and so not know its size.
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

    def query(self, sql: str) -> Iterator[tuple[Any, ...]]:
        return self.catalog.query(f"{self._prelude} {sql}")


def _add_sizes(report: Report, chosen: Chosen) -> None:
    by_type: dict[str, Sizes] = {}
    sql = f"SELECT mime, {_REVISIT}, count(*), sum(fetched), sum(stored) FROM c GROUP BY 1, 2"
    for mime, revisit, captures, fetched, stored in chosen.query(sql):
        for sizes in (report.total, by_type.setdefault(mime or "unknown", Sizes())):
            sizes.add(revisit, captures, fetched, round(stored))
    report.media_types = dict(sorted(by_type.items(), key=lambda p: (-p[1].bytes_stored, p[0])))


def _add_repeats(report: Report, chosen: Chosen, top: int) -> None:
    saved = f"sum(CASE WHEN {_REVISIT} THEN fetched - stored ELSE 0 END)"
    grouped = "SELECT digest FROM c WHERE digest IS NOT NULL AND fetched > 0 {} GROUP BY 1 HAVING"
    repeated, saving = (
        [digest for (digest,) in chosen.query(f"{sql}, 1 LIMIT {top}")]
        for sql in (
            f"{grouped.format('')} count(*) > 1 ORDER BY count(*) DESC",
            f"{grouped.format(f'AND {_REVISIT}')} {saved} > 0 ORDER BY {saved} DESC",
        )
    )
    found = chosen.query(
        f"SELECT digest, min(url), min(mime), max(fetched), count(*), "
        f"count(*) FILTER (WHERE {_REVISIT}), CAST(round({saved}) AS BIGINT) "
        f"FROM c WHERE {one_of('digest', {*repeated, *saving})} GROUP BY 1"
    )
    repeats = {values[0]: Repeat(*values) for values in found}
    report.most_repeated = [repeats[digest] for digest in repeated]
    report.saved_most = [repeats[digest] for digest in saving]


def _add_dependants(report: Report, chosen: Chosen, top: int) -> None:
    """A revisit that names no record depends on the first one with its digest."""
    spare = 1000  # for revisits whose originals the archive never had
    counts: dict[str, int] = dict(
        chosen.query(
            f"SELECT coalesce(refers_to, digest, ''), count(*) FROM c WHERE {_REVISIT} "
            f"GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {top + spare}"
        )
    )
    named = f"{one_of('record_id', counts)} OR {one_of('digest', counts)}"
    found = []
    for row in chosen.catalog.rows(f"({named}) AND type IN ('response', 'resource') ORDER BY time"):
        if count := counts.pop(row.record_id, 0) + counts.pop(row.digest or row.record_id, 0):
            found.append(Depended(row.record_id, row.url, row.time, row.object, count))
    report.most_dependants = sorted(found, key=lambda d: (-d.dependants, d.url, d.time))[:top]


def _objects(archive: Archive, prefixes: tuple[str, ...]) -> Iterator[ObjectInfo]:
    for prefix in prefixes:
        yield from archive.store.list(prefix)


def _add_storage(report: Report, archive: Archive, part: Chosen | None, prices: Prices) -> None:
    """The whole archive pays for all that it holds, and a part for its share of each object."""
    shares = dict(part.query('SELECT "object", sum(stored) FROM c GROUP BY 1')) if part else None
    counts: Counter[str] = Counter()
    sizes: dict[str, tuple[float, float]] = {}
    for info in _objects(archive, DATA_PREFIXES + (() if part else _INDEX_PREFIXES)):
        size = info.size if shares is None else shares.get(info.key, 0)
        if size:
            counts[info.storage_class] += 1
            total, objects = sizes.get(info.storage_class, (0, 0))
            sizes[info.storage_class] = total + size, objects + size / max(info.size, size)
    for name, (size, objects) in sorted(sizes.items()):
        cost = prices.monthly(name, size, objects)
        report.storage_classes[name] = ClassUse(counts[name], round(size), cost)


def build_report(archive: Archive, settings: Settings, query: Query, top: int = 10) -> Report:
    """Reads the catalog and lists the store, and reads no object. Hidden URLs are never named."""
    prices = load_prices(settings)
    catalog = archive.catalog.pinned() if archive.catalog.delta() is not None else archive.catalog
    report, chosen = Report(prices_date=prices.date), Chosen(catalog, query)
    _add_sizes(report, chosen)
    if top and report.total.captures:
        _add_repeats(report, chosen, top)
        _add_dependants(report, chosen, top)
        hides = Blocks.load(archive.store).hides
        report.most_repeated = [r for r in report.most_repeated if not hides(r.url)]
        report.saved_most = [r for r in report.saved_most if not hides(r.url)]
        report.most_dependants = [d for d in report.most_dependants if not hides(d.url)]
    _add_storage(report, archive, None if query == Query() else chosen, prices)
    return report
