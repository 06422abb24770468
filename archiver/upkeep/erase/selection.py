"""Which records an erasure is about."""

from collections.abc import Collection, Sequence
from datetime import datetime

from archiver.archive.blocks import compile_pattern, host_of_pattern
from archiver.archive.core import Archive
from archiver.archive.erasures import Erasure
from archiver.archive.tombstones import Tombstones, mark_of
from archiver.capture import Capture
from archiver.catalog.erasing import rows_naming, rows_with
from archiver.catalog.filters import build_query
from archiver.errors import UsageError
from archiver.patterns import SlowPatternError
from archiver.state.history import History
from archiver.times import from_iso, iso
from archiver.web.urls import normalize


def new_erasure(
    pattern: str,
    *,
    start: str | None = None,
    end: str | None = None,
    collections: Sequence[str] = (),
    copies: bool = False,
    reason: str | None = None,
) -> Erasure:
    """An order from what a person typed. It is not stored yet. Raises UsageError."""
    if not pattern.strip() or compile_pattern(pattern)[0].search(""):
        raise UsageError(f"{pattern!r} would erase every URL")
    period = build_query(start=start, end=end)
    first, last = (iso(t) if isinstance(t, datetime) else None for t in (period.start, period.end))
    return Erasure.new(
        pattern, start=first, end=last, collections=[*collections], copies=copies, reason=reason
    )


class Scope:
    """An erasure's pattern, period and collections."""

    def __init__(self, erasure: Erasure) -> None:
        self._erasure = erasure
        self._start = from_iso(erasure.start) if erasure.start else None
        self._end = from_iso(erasure.end) if erasure.end else None
        self._expression = compile_pattern(erasure.pattern)[0] if erasure.pattern else None

    def has_url(self, url: str) -> bool:
        """Raises UsageError where a block would guess: nothing is erased on a guess."""
        expression = self._expression
        if expression is None or not url:
            return False
        try:
            return any(expression.search(form) for form in {url, normalize(url) or url})
        except SlowPatternError:
            raise UsageError(
                f"The pattern takes too long on {url[:200]}: write a simpler one"
            ) from None

    def has_moment(self, time: datetime, collection: str) -> bool:
        """Whether the period and the collections take in something of this time and collection."""
        if (self._start and time < self._start) or (self._end and time > self._end):
            return False
        return not self._erasure.collections or collection in self._erasure.collections


def same_content(archive: Archive, rows: Collection[Capture]) -> list[Capture]:
    """The other captures that have the payload of one of these, unless it is an error or empty."""
    ids = {row.record_id for row in rows}
    found = [*archive.catalog.with_contents({row.digest for row in rows if row.digest})]
    digests = {row.digest for row in found if row.record_id in ids}
    return [row for row in found if row.digest in digests and row.record_id not in ids]


def selected(archive: Archive, erasure: Erasure) -> list[Capture]:
    """The rows of any type that its pattern names. What was captured after the order stays."""
    if erasure.pattern is None:
        return []
    scope, ordered = Scope(erasure), erasure.order_time

    def is_in_time(row: Capture) -> bool:
        return row.time <= ordered and scope.has_moment(row.time, row.collection)

    found = rows_naming(archive.catalog, host_of_pattern(erasure.pattern))
    rows = [row for row in found if is_in_time(row) and scope.has_url(row.url)]
    if erasure.copies:
        rows += filter(is_in_time, same_content(archive, rows))
    return rows


def catalogued(archive: Archive, tombstones: Tombstones) -> list[Capture]:
    """The rows that the catalog has for the erased and the rewritten records."""
    marks = tombstones.erased | tombstones.rewritten
    return [
        row for row in rows_with(archive.catalog, "day", tombstones.days) if mark_of(row) in marks
    ]


def tombstones_for(erased: Collection[Capture], rewritten: Collection[Capture] = ()) -> Tombstones:
    """What must be remembered of these rows."""
    return Tombstones(
        frozenset(map(mark_of, erased)),
        frozenset(map(mark_of, rewritten)),
        frozenset(row.day for row in (*erased, *rewritten)),
        frozenset(History.entries_of(erased)),
    )
