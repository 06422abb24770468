"""The catalog: a row for each capture."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from deltalake import DeltaTable

from archiver.capture import ADDED_COLUMNS, COLUMNS, HTML, WHOLE_TYPES, Capture
from archiver.catalog.failures import BrokenTableError
from archiver.catalog.query import IS_CAPTURE as IS_CAPTURE
from archiver.catalog.query import Query as Query
from archiver.catalog.query import each, near_surts
from archiver.catalog.references import named_second
from archiver.catalog.table import FLAG, INTEGER, TEXT, TIME, Table, literal, one_of
from archiver.patterns import Pattern, search_any
from archiver.store.base import Store
from archiver.web.surt_key import surt_of

IS_WHOLE = one_of("type", WHOLE_TYPES)
# Errors, redirects and empty files are alike at many addresses, and say nothing of a page.
_HAS_CONTENT = (
    f"{IS_CAPTURE} AND digest IS NOT NULL AND (size > 0 OR type = 'revisit') "
    "AND coalesce(status, 200) IN (200, 203, 206, 304)"
)
_BY_URL = ' ORDER BY surt, "time"'
_VALUES_IN_A_QUERY = 20_000
_PARTIAL = "Started after the catalog was lost. Run archiver reindex."
_INTEGERS = ("offset", "length", "span_offset", "span_length", "inner_offset", "inner_length")
_TYPES = dict.fromkeys((*_INTEGERS, "status", "size", "depth"), INTEGER)
_TYPES |= {"time": TIME, "refers_to_time": TIME, "reconstructed": FLAG, "rendered": FLAG}


class Brief(NamedTuple):
    """What one line of a listing shows of a capture."""

    url: str
    time: datetime
    status: int | None
    type: str
    mime: str | None
    size: int
    title: str | None


class Fact(NamedTuple):
    """What a quality report needs of a capture."""

    url: str
    domain: str
    time: datetime
    crawl: str
    kind: str | None
    depth: int | None
    status: int | None
    mime: str | None
    size: int
    digest: str | None
    location: str | None

    @property
    def is_good(self) -> bool:
        """It is no error."""
        return (self.status or 0) < 400

    @property
    def has_content(self) -> bool:
        """It is no error and no redirect."""
        return (self.status or 0) < 400 and self.location is None


Row = TypeVar("Row", Capture, Brief)


def _narrowed(query: Query, found: Iterator[Row]) -> Iterator[Row]:
    """Applies the parts of a query that its SQL leaves out."""
    if patterns := [*map(Pattern, each(query.match))]:
        found = (row for row in found if search_any(patterns, row.url))
    if query.url and not query.url.endswith("*"):
        # A SURT joins URLs that may differ, so its other forms count only as a fallback.
        alike = list(found)
        return iter([row for row in alike if row.url == query.url] or alike)
    return found


class Catalog(Table):
    """It hides nothing. To show captures to anybody, use `ArchiveReader`."""

    is_looked_up = True

    def __init__(self, store: Store, has_objects: Callable[[Store], bool] | None = None) -> None:
        """With `has_objects`, which tells whether any were ever committed, reading a catalog that
        was lost raises BrokenTableError. Without it, what is left of one is read as it is."""
        columns = {name: _TYPES.get(name, TEXT) for name in COLUMNS}
        super().__init__(store, "catalog", columns, ADDED_COLUMNS)
        self._has_objects = has_objects

    def delta(self) -> DeltaTable | None:
        """As `Table.delta`, but it does not pass a lost catalog off as an empty one."""
        delta = super().delta()
        if self._has_objects is None:
            return delta
        if delta is None:
            if not self._has_objects(self.store):
                return None
            delta = super().delta()  # the first commit may have ended since the first look
        if delta is None:
            problem = "has objects but no catalog"
        elif self._is_partial(delta):
            problem = "lost its catalog, and the present one lists only what came later"
        else:
            return delta
        raise BrokenTableError(
            f"The archive at {self.store.location} {problem}: `archiver reindex` rebuilds it"
        )

    def _first_description(self) -> str | None:
        # A crawl goes on when the catalog is gone, but the one that it starts must not be believed.
        if self._has_objects is not None and self._has_objects(self.store):
            return _PARTIAL
        return None

    def _is_partial(self, delta: DeltaTable) -> bool:
        with self._lock:
            return delta.metadata().description == _PARTIAL

    def is_lost(self) -> bool:
        """Whether there is no catalog, or only one that a writer started in place of a lost one."""
        delta = super().delta()
        return delta is None or self._is_partial(delta)

    def rows(self, where: str = "true") -> Iterator[Capture]:
        """Rows of any type, in no order unless `where` ends in one."""
        return (Capture(*values) for values in self.select(COLUMNS, where))

    def find(self, query: Query, *, ordered: bool = True, among: str = "true") -> Iterator[Capture]:
        """The captures that match, by SURT and then time unless `ordered` is false."""
        where = f"{query.where()} AND {among}"
        return _narrowed(query, self.rows(where + (_BY_URL if ordered else "")))

    def of_seeds(self, query: Query) -> Iterator[Capture]:
        """Those of seeds, and of where seeds redirected to within their sites, in no order."""
        return self.find(query, ordered=False, among="kind = 'seed'")

    def visits(self, query: Query) -> Iterator[tuple[Any, ...]]:
        """The URL, time and depth of each capture, in no order. The query has no pattern."""
        return self.select(("url", "time", "depth"), query.where())

    def facts(
        self, query: Query, *, of_seeds: bool = False, urls: Sequence[str] | None = None
    ) -> Iterator[Fact]:
        """In no order, and only those fetched with GET. The query has no URL and no pattern."""
        where = f"{query.where()} AND coalesce(method, 'GET') = 'GET'"
        where += " AND kind = 'seed'" if of_seeds else ""
        where += "" if urls is None else f" AND {one_of('url', urls)}"
        return map(Fact._make, self.select(Fact._fields, where))

    def rendered_urls(self, query: Query) -> set[str]:
        """The URLs of the captures that have a rendering."""
        return {url for (url,) in self.select("url", f"{query.where()} AND rendered")}

    def briefs(self, query: Query) -> Iterator[Brief]:
        """As `find`, with few columns. Where the files are many and small, it is far quicker."""
        found = self.select(Brief._fields, query.where() + _BY_URL)
        return _narrowed(query, (Brief(*values) for values in found))

    def between(self, low: str, high: str, *, reverse: bool = False) -> Iterator[Capture]:
        """The captures with `low <= surt < high`, by SURT and then time."""
        if high == low + "\0":
            keys = f"surt = {literal(low)}"
        else:
            keys = f"surt >= {literal(low)} AND surt < {literal(high)}"
        order = 'surt DESC, "time" DESC' if reverse else 'surt, "time"'
        return self.rows(f"{IS_CAPTURE} AND {keys} ORDER BY {order}")

    def of_urls(self, urls: Iterable[str]) -> Iterator[Capture]:
        """The captures of exactly these URLs, in no order."""
        return self.rows(f"{IS_CAPTURE} AND {one_of('url', urls)}")

    def newest_pages(self, query: Query, day: str, most: int) -> list[Capture]:
        """A day's last pages that were no errors, with the seeds first."""
        pages = f"{query.where()} AND {one_of('mime', HTML)} AND status IN (200, 304)"
        order = f"ORDER BY coalesce(kind, '') <> 'seed', \"time\" DESC LIMIT {most}"
        return [*self.rows(f"{pages} AND day = {literal(day)} {order}")]

    def records(
        self, ids: Iterable[str], days: Iterable[str] | None, surts: Iterable[str] | None = None
    ) -> Iterator[Capture]:
        """The rows with these record ids on these days (None for any day), in no order.

        Given their SURTs, it reads only the parts of those days where they lie.
        """
        where = "true" if days is None else one_of("day", set(days))
        if surts is not None:
            where += f" AND {near_surts(surts)}"
        return self._rows_with("record_id", ids, where)

    def _rows_with(self, column: str, values: Iterable[str], where: str) -> Iterator[Capture]:
        rest = iter(set(values))
        while some := [*islice(rest, _VALUES_IN_A_QUERY)]:
            yield from self.rows(f"{where} AND {one_of(column, some)}")

    def possibly_named(self, revisits: Sequence[Capture]) -> Iterator[Capture]:
        """All rows that these revisits name as their originals, and perhaps some others."""
        by_id = [revisit for revisit in revisits if revisit.refers_to]
        times = [revisit.refers_to_time for revisit in by_id]
        days = {time.date().isoformat() for time in times if time} if all(times) else None
        ids = [revisit.refers_to or "" for revisit in by_id]
        if len(by_id) == 1 and (url := by_id[0].refers_to_url):  # as when a page is read
            near = [*self.records(ids, days, [surt_of(url)])]
            if any(row.type in WHOLE_TYPES and row.digest == by_id[0].digest for row in near):
                ids = []
                yield from near
        yield from self.records(ids, days)
        names = {named_second(revisit) for revisit in revisits if not revisit.refers_to}
        seconds = {name for name in names if name}
        if seconds:
            on_days = one_of("day", {second.date().isoformat() for _, second in seconds})
            surts = one_of("surt", {surt for surt, _ in seconds})
            yield from self.rows(f"{IS_WHOLE} AND {on_days} AND {surts}")

    def at(self, urls: Iterable[str], days: Iterable[str]) -> Iterator[Capture]:
        """The rows of any type with one of these URLs on these days, in no order."""
        return self._rows_with("url", urls, one_of("day", days))

    def of_increment(self, among: str) -> Iterator[Capture]:
        """The rows of any type that `Increment.selection` names, in no order."""
        return self.rows(among)

    def on_days(self, days: Iterable[str]) -> Iterator[Capture]:
        """The rows of any type on these days, in no order."""
        return self.rows(one_of("day", days))

    def with_surts(self, surts: Collection[str]) -> Iterator[Capture]:
        """The captures that have one of these keys, in no order."""
        return self._rows_with("surt", surts, f"{IS_CAPTURE} AND {near_surts(surts)}")

    def with_renderings(self, surts: Collection[str]) -> Iterator[Capture]:
        """The captures with one of these keys whose own records hold a whole rendering."""
        return self._rows_with("surt", surts, "rendered AND rendering_refers_to IS NULL")

    def with_digests(self, digests: Collection[str]) -> Iterator[Capture]:
        """The rows whose own records hold a complete payload with one of these digests."""
        return self._rows_with("digest", digests, f"{IS_WHOLE} AND truncated IS NULL")

    def contents(self, text: str) -> Iterator[tuple[str, str]]:
        """Each URL that holds this lower-case text, with each digest of its content."""
        where = f"{_HAS_CONTENT} AND strpos(lower(url), {literal(text)}) > 0"
        return self.select("DISTINCT url, digest", where)

    def with_contents(self, digests: Collection[str]) -> Iterator[Capture]:
        """The captures, revisits too, whose content has one of these digests."""
        return self._rows_with("digest", digests, _HAS_CONTENT)

    def collections(self) -> set[str]:
        """The names of those that have a row."""
        return {name for (name,) in self.select("DISTINCT collection", "true")}

    def points_at(self, key: str) -> bool:
        """Whether any row lies in this object."""
        return any(self.select("1", f'"object" = {literal(key)} LIMIT 1'))

    def knows_segment(self, segment: str) -> bool:
        """Whether any row arrived in this segment. Unlike `has_segment`, it searches all days."""
        return any(self.select("1", f"segment = {literal(segment)} LIMIT 1"))
