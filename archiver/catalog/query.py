"""The filters that commands share, and their SQL."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from heapq import nsmallest
from itertools import pairwise, zip_longest
from os.path import commonprefix
from typing import TypeVar

from archiver.capture import CAPTURE_TYPES
from archiver.catalog.table import literal, one_of
from archiver.web.surt_key import keys_with_method, surt_of

T = TypeVar("T")

IS_CAPTURE = one_of("type", CAPTURE_TYPES)
_RANGES = 16


def each(value: T | tuple[T, ...] | None) -> tuple[T, ...]:
    """The values of a filter: none, one or several."""
    if value is None:
        return ()
    return value if isinstance(value, tuple) else (value,)


@dataclass(frozen=True)
class Query:
    """A capture must pass all filters that are given, and passes a tuple if it passes any of it.

    Tuples of `start` and `end` pair up, and so do those of `domain` and `host`.
    """

    url: str | None = None  # normalised; with a closing *, a prefix
    domain: str | tuple[str, ...] | None = None  # registered
    start: datetime | tuple[datetime, ...] | None = None
    end: datetime | tuple[datetime, ...] | None = None  # included
    match: str | tuple[str, ...] | None = None  # a regular expression, searched in the URL
    collection: str | tuple[str, ...] | None = None
    crawl: str | tuple[str, ...] | None = None
    mime: str | tuple[str, ...] | None = None  # may end in *
    host: str | tuple[str | None, ...] | None = None  # narrows a domain to it and those below it
    # The ledger knows a waiting export by its query's text, so later fields stay out of that.
    # `status` also passes a revisit whose own status does not tell that of its content.
    status: tuple[int, ...] = field(default=(), repr=False)
    record_id: tuple[str, ...] = field(default=(), repr=False)

    def where(self) -> str:
        """SQL for all but `match`, whose dialect is Python's."""
        terms = [IS_CAPTURE]
        if self.url and self.url.endswith("*"):
            terms.append(f"starts_with(url, {literal(self.url[:-1])})")
        elif self.url:
            low, high = map(literal, keys_with_method(self.url))
            not_get = f"surt >= {low} AND surt < {high} AND url = {literal(self.url)}"
            terms.append(f"(surt = {literal(surt_of(self.url))} OR ({not_get}))")
        for column in ("domain", "collection", "crawl", "record_id"):
            if values := each(getattr(self, column)):
                terms.append(one_of(column, values))
        if self.host:
            hosts = (self.host,) if isinstance(self.host, str) else self.host
            sites = zip(each(self.domain), hosts, strict=True)
            terms.append(any_of(_on_site(domain, host) for domain, host in sites))
        if self.mime:
            terms.append(any_of(map(_has_type, each(self.mime))))
        if self.status:
            codes = ", ".join(map(literal, (*self.status, 304)))
            terms.append(f"(status IN ({codes}) OR status IS NULL)")
        if self.start or self.end:
            periods = zip_longest(each(self.start), each(self.end))
            terms.append(any_of(_in_period(start, end) for start, end in periods))
        return " AND ".join(terms)


def any_of(terms: Iterable[str]) -> str:
    """SQL that holds where one of the terms does. There must be at least one."""
    listed = [*terms]
    if len(listed) == 1:
        return f"({listed[0]})"
    half = len(listed) // 2  # a long chain of ORs would overflow the SQL planner's stack
    return f"({any_of(listed[:half])} OR {any_of(listed[half:])})"


def on_host(host: str) -> str:
    """A regular expression for the URLs of a host, and of those below it."""
    return rf"^[a-z]+://([^/]*\.)?{re.escape(host)}(:\d+)?(/|$)"


def near_surts(surts: Iterable[str]) -> str:
    """SQL that holds for these SURTs, and for some that sort between them.

    The statistics of files and row groups can answer a few ranges, but not a long list.
    """
    ordered = sorted(set(surts))
    if not ordered:
        return "false"
    # The ranges part where neighbours have the least in common, so between sites first.
    shared = [len(commonprefix(pair)) for pair in pairwise(ordered)]  # noqa: RUF071 - not paths
    cuts = sorted(at + 1 for at in nsmallest(_RANGES - 1, range(len(shared)), shared.__getitem__))
    ranges = pairwise([0, *cuts, len(ordered)])
    return any_of(
        f"surt >= {literal(ordered[first])} AND surt <= {literal(ordered[end - 1])}"
        for first, end in ranges
    )


def _on_site(domain: str, host: str | None) -> str:
    if host is None:
        return f'"domain" = {literal(domain)}'
    return f"regexp_like(url, {literal(on_host(host))})"


def _has_type(mime: str) -> str:
    if mime.endswith("*"):
        return f"starts_with(mime, {literal(mime[:-1])})"
    return f"mime = {literal(mime)}"


def _in_period(start: datetime | None, end: datetime | None) -> str:
    terms = []
    for sign, time in ((">=", start), ("<=", end)):
        if time is not None:
            terms.append(f'"day" {sign} {literal(time.date().isoformat())}')
            terms.append(f'"time" {sign} {literal(time)}')
    return " AND ".join(terms)
