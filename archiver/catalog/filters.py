"""Turns the filters that a user typed into a query."""

from collections.abc import Callable

from archiver.catalog.captures import Query
from archiver.config.values import regex
from archiver.errors import UsageError
from archiver.times import parse_time
from archiver.web.seeds import parse_seed
from archiver.web.urls import domain_of, host_of, origin_of


def build_query(
    url: str | None = None,
    domain: str | None = None,
    start: str | None = None,
    end: str | None = None,
    match: str | None = None,
    collection: str | None = None,
    crawl: str | None = None,
    mime: str | None = None,
    url_meant: Callable[[str], str] = parse_seed,
) -> Query:
    """The query for these filters. Raises UsageError, naming the one that is wrong."""
    if match is not None:
        try:
            regex(match)
        except ValueError as error:
            raise UsageError(f"Bad value {match!r} for --match: {error}") from None
    if url is not None:
        url = parse_seed(url[:-1]) + "*" if url.endswith("*") else url_meant(url)
    host = None
    if domain is not None:
        site = parse_seed(domain if "://" in domain else f"http://{domain}/")
        domain = domain_of(site)
        host = host_of(site) if host_of(site) != domain and "[" not in origin_of(site) else None
    query = Query(
        url,
        domain,
        None if start is None else parse_time(start),
        None if end is None else parse_time(end, end=True),
        match,
        collection,
        crawl,
        mime and mime.lower(),
        host,
    )
    if query.start and query.end and query.start > query.end:
        raise UsageError(f"--from {start} is later than --to {end}")
    return query
