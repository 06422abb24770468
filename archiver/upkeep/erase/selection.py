"""Which records an erasure is about."""

from collections.abc import Collection, Sequence
from datetime import datetime

from archiver.archive.blocks import compile_pattern, host_of_pattern
from archiver.archive.core import Archive
from archiver.archive.crawls import unfinished_crawls
from archiver.archive.erasures import Erasure
from archiver.archive.tombstones import Tombstones, mark_of
from archiver.capture import Capture
from archiver.catalog.erasing import rows_naming, rows_with
from archiver.catalog.filters import build_query
from archiver.config.values import nearest
from archiver.errors import UsageError
from archiver.patterns import SlowPatternError
from archiver.state.history import History
from archiver.times import iso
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


def check_collections(archive: Archive, names: Sequence[str]) -> None:
    """Raises UsageError for a name that the archive lacks: it would erase nothing, and succeed."""
    crawled = {crawl.partition("/")[0] for crawl in unfinished_crawls(archive.store)}
    known = sorted(archive.catalog.collections() | crawled) if names else []
    for name in names:
        if name not in known:
            raise UsageError(f"No capture is in a collection {name!r}{nearest(name, known)}")


def names_url(erasure: Erasure, url: str) -> bool:
    """Whether its pattern does. Raises UsageError where a block would guess."""
    if erasure.pattern is None or not url:
        return False
    expression = compile_pattern(erasure.pattern)[0]
    try:
        return any(expression.search(form) for form in {url, normalize(url) or url})
    except SlowPatternError:
        raise UsageError(
            f"The pattern takes too long on {url[:200]}: write a simpler one"
        ) from None


def other_spellings(archive: Archive, erasure: Erasure, rows: Collection[Capture]) -> set[str]:
    """The URLs that stay, and that a reader gets for an erased one, such as that with `www.`."""
    ids = {row.record_id for row in rows}
    found = archive.catalog.with_surts({row.surt for row in rows})
    urls = {row.url for row in found if row.record_id not in ids and erasure.is_in_time(row)}
    return urls - {row.url for row in rows}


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
    found = rows_naming(archive.catalog, host_of_pattern(erasure.pattern))
    rows = [row for row in found if erasure.is_in_time(row) and names_url(erasure, row.url)]
    if erasure.copies:
        rows += filter(erasure.is_in_time, same_content(archive, rows))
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
