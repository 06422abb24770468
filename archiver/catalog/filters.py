"""Turns the filters that a user typed into a query."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TypeVar

from archiver.catalog.query import Query
from archiver.config.values import regex
from archiver.errors import UsageError
from archiver.times import parse_time
from archiver.web.seeds import parse_seed
from archiver.web.urls import domain_of, host_of, origin_of

T = TypeVar("T")
Given = str | Sequence[str] | None


def build_query(
    url: str | None = None,
    domain: Given = None,
    start: Given = None,
    end: Given = None,
    match: Given = None,
    collection: Given = None,
    crawl: Given = None,
    mime: Given = None,
    url_meant: Callable[[str], str] = parse_seed,
) -> Query:
    """The query for these filters. The values of one filter add up.

    Raises UsageError, naming the filter that is wrong.
    """
    for pattern in listed(match):
        try:
            regex(pattern)
        except ValueError as error:
            raise UsageError(f"Bad value {pattern!r} for --match: {error}") from None
    if url is not None:
        url = parse_seed(url[:-1]) + "*" if url.endswith("*") else url_meant(url)
    sites = [site_of(name) for name in listed(domain)]
    hosts = [host for _, host in sites]
    starts, ends = _periods(listed(start), listed(end))
    narrowed = _packed(hosts)
    return Query(
        url,
        _packed([name for name, _ in sites]),
        _packed(starts),
        _packed(ends),
        _packed(listed(match)),
        _packed(listed(collection)),
        _packed(listed(crawl)),
        _packed([kind.lower() for kind in listed(mime) if kind]),
        narrowed if any(hosts) else None,
    )


def listed(given: Given) -> list[str]:
    """The values of a filter that takes one or several."""
    return [given] if isinstance(given, str) else [*(given or ())]


def _packed(values: list[T]) -> T | tuple[T, ...] | None:
    """One value stands alone, since the ledger knows a waiting export by its query's text."""
    if len(values) > 1:
        return tuple(values)
    return values[0] if values else None


def site_of(name: str) -> tuple[str, str | None]:
    """The registered domain, and the host if that is narrower."""
    site = parse_seed(name if "://" in name else f"http://{name}/")
    domain, host = domain_of(site), host_of(site).rstrip(".")
    return domain, host if host != domain and "[" not in origin_of(site) else None


def _periods(starts: list[str], ends: list[str]) -> tuple[list[datetime], list[datetime]]:
    """Each --from goes with the --to in the same place. A single one goes with all."""
    if len(starts) == 1 and ends:
        starts = starts * len(ends)
    if len(ends) == 1 and starts:
        ends = ends * len(starts)
    if starts and ends and len(starts) != len(ends):
        raise UsageError(
            f"--from is given {len(starts)} times and --to {len(ends)} times: "
            "give one of each for every period"
        )
    for start, end in zip(starts, ends, strict=False):
        if parse_time(start) > parse_time(end, end=True):
            raise UsageError(f"--from {start} is later than --to {end}")
    return [parse_time(start) for start in starts], [parse_time(end, end=True) for end in ends]
