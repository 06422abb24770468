"""The rules by which a revisit finds its original. Reading, export and `verify` all use these.

1. A revisit names a record: by its id, on the day of `refers_to_time` if it gives one, or else, as
   other tools may, by a URL and a time in whole seconds.
2. A named record whose digest contradicts the revisit's is not its original.
3. If no named record can be used, any complete record with the revisit's digest stands in.
4. A "not modified" answer that names nothing is taken to name the page before it: `not_modified`.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from archiver.archive.not_modified import confirmed_pages, naming
from archiver.capture import WHOLE_TYPES, Capture
from archiver.catalog.references import named_second, named_surt, names_no_original

BATCH = 2000  # revisits to resolve at once: each batch can cost a pass over the catalog

Usable = Callable[[Capture], bool]
# Gives at least the rows that it has of those that the revisits name. It may give others too.
Search = Callable[[Sequence[Capture]], Iterable[Capture]]


class OriginalSource(Protocol):
    """The catalog, or a whole copy of it."""

    def possibly_named(self, revisits: Sequence[Capture]) -> Iterable[Capture]: ...

    def with_digests(self, digests: Collection[str]) -> Iterable[Capture]: ...

    def with_surts(self, surts: Collection[str]) -> Iterable[Capture]: ...


class Resolution(NamedTuple):
    original: Capture | None  # None if no record can be used
    catalogued: bool  # whether there is any record for it, usable or not


def _contradicts(one: str | None, other: str | None) -> bool:
    """Whether two digests show two payloads, as where another tool gave two records one id."""
    if not one or not other:
        return False
    comparable = len(one) == len(other) and one.partition(":")[0] == other.partition(":")[0]
    return comparable and one.lower() != other.lower()


def _second(row: Capture) -> tuple[str, datetime]:
    return row.surt, row.time.replace(microsecond=0)


def with_names(source: OriginalSource, revisits: Sequence[Capture]) -> list[Capture]:
    """The revisits, with each that names nothing replaced by one that does (rule 4)."""
    unnamed = [*filter(names_no_original, revisits)]
    rows = source.with_surts({*map(named_surt, unnamed)}) if unnamed else ()
    pages = iter(confirmed_pages(unnamed, rows))
    return [naming(row, next(pages)) if names_no_original(row) else row for row in revisits]


def named_records(revisits: Sequence[Capture], rows: Iterable[Capture]) -> list[list[Capture]]:
    """For each revisit, the rows that it names, whether or not their digests agree (rule 1)."""
    by_name: dict[object, list[Capture]] = defaultdict(list)
    any_by_time = any(not revisit.refers_to for revisit in revisits)
    for row in rows:
        if row.type in WHOLE_TYPES:
            by_name[row.record_id].append(row)
            if any_by_time:
                by_name[_second(row)].append(row)
    found = []
    for revisit in revisits:
        named = by_name.get(revisit.refers_to or named_second(revisit), [])
        if when := revisit.refers_to_time:
            named = [row for row in named if row.time.date() == when.date()]
        found.append(named)
    return found


def agreeing(revisit: Capture, named: Iterable[Capture]) -> list[Capture]:
    """Those of the named rows that can be the revisit's original (rule 2)."""
    return [row for row in named if not _contradicts(revisit.digest, row.digest)]


def _stand_ins(
    source: OriginalSource, revisits: Sequence[Capture], usable: Usable
) -> list[Resolution]:
    """For each revisit, a usable record with its digest (rule 3).

    Replay tools look an original up by URL and time, so one that has those is preferred.
    """

    def preferred(revisit: Capture) -> tuple[object, ...]:
        when = revisit.refers_to_time
        second = when.replace(microsecond=0) if when else None
        return revisit.digest, revisit.refers_to_url or revisit.url, second

    digests = {revisit.digest for revisit in revisits if revisit.digest}
    if not digests:
        return [Resolution(None, False)] * len(revisits)
    wanted = {(digest,) for digest in digests} | {preferred(revisit) for revisit in revisits}
    found: dict[tuple[object, ...], Capture] = {}
    catalogued = set()
    for row in source.with_digests(digests):
        catalogued.add(row.digest)
        second = row.time.replace(microsecond=0)
        for key in ((row.digest,), (row.digest, row.url, None), (row.digest, row.url, second)):
            if key in wanted and key not in found and usable(row):
                found[key] = row
    return [
        Resolution(found.get(preferred(r)) or found.get((r.digest,)), r.digest in catalogued)
        for r in revisits
    ]


def resolve(
    source: OriginalSource,
    revisits: Sequence[Capture],
    usable: Usable,
    shortcuts: Iterable[Search] = (),
) -> list[Resolution]:
    """The original of each revisit. `shortcuts` are tried first, and only save queries."""
    revisits = with_names(source, revisits)
    found = [Resolution(None, False)] * len(revisits)
    left = [*range(len(revisits))]
    for search in (*shortcuts, source.possibly_named):
        if not left:
            return found
        sought = [revisits[at] for at in left]
        for at, named in zip(left, named_records(sought, search(sought)), strict=True):
            if rows := agreeing(revisits[at], named):
                found[at] = Resolution(next(filter(usable, rows), None), True)
        left = [at for at in left if found[at].original is None]
    others = _stand_ins(source, [revisits[at] for at in left], usable)
    for at, other in zip(left, others, strict=True):
        found[at] = Resolution(other.original, other.catalogued or found[at].catalogued)
    return found


def candidates(
    source: OriginalSource, revisit: Capture, shortcuts: Iterable[Search] = ()
) -> Iterator[Capture]:
    """Every record that can give one revisit its payload, the best first. It queries as it goes."""
    revisit = with_names(source, [revisit])[0]

    def all_found() -> Iterator[Capture]:
        for search in (*shortcuts, source.possibly_named):
            yield from agreeing(revisit, named_records([revisit], search([revisit]))[0])
        if revisit.digest:
            yield from source.with_digests([revisit.digest])

    given = set()
    for row in all_found():
        if (row.record_id, row.object) not in given:
            given.add((row.record_id, row.object))
            yield row
