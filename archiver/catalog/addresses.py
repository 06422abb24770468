"""Finds the catalog's URLs by words of their titles, and sums up the captures of each."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from archiver.capture import HTML
from archiver.catalog.captures import Catalog, Query
from archiver.catalog.table import literal, one_of

_KINDS = {
    "pages": f"{one_of('mime', HTML)} AND coalesce(status, 200) IN (200, 304)",
    "images": "starts_with(mime, 'image/')",
    "documents": "(mime = 'application/pdf' OR regexp_like(mime, 'msword|ms-[ep]|document|epub'))",
    "all": "true",
}
KINDS = tuple(_KINDS)


@dataclass(frozen=True)
class AddressSearch:
    query: Query
    kind: str = "all"  # one of KINDS
    words: tuple[str, ...] = ()  # in lower case; each must be in the title or the URL


class Address(NamedTuple):
    url: str
    title: str | None
    mime: str | None
    captures: int
    versions: int
    last: datetime


def _matches(search: AddressSearch) -> str:
    words = (f"strpos(lower(concat(title, ' ', url)), {literal(w)}) > 0" for w in search.words)
    return " AND ".join([_KINDS[search.kind], *words])


def _newest(column: str) -> str:
    """The newest value that is not null: a revisit may have no title of its own."""
    return f"substr(max(to_char(time, '%Y%m%d%H%M%S') || {column}), 15)"


def matching_urls(catalog: Catalog, search: AddressSearch, skip: int, most: int) -> list[str]:
    """A part of the URLs that have a matching capture, by SURT."""
    where = f"{search.query.where()} AND {_matches(search)}"
    order = f"GROUP BY url ORDER BY 1, 2 LIMIT {most} OFFSET {skip}"
    found = catalog.select("min(surt), url", f"{where} {order}")  # a POST has a key of its own
    return [url for _, url in found]


def summaries(
    catalog: Catalog, search: AddressSearch, urls: list[str], without: Collection[str]
) -> list[Address]:
    """Each of these URLs that matches, in their order, as if the records `without` were gone."""
    titles = f"{_newest('title')}, {_newest('mime')}"
    columns = f"url, {titles}, count(*), count(DISTINCT digest), max(time)"
    where = f"{search.query.where()} AND {one_of('url', urls)}"
    if without:
        where += f" AND NOT {one_of('record_id', without)}"
        where += f" GROUP BY url HAVING bool_or({_matches(search)})"
    else:
        where += " GROUP BY url"
    found = {values[0]: Address(*values) for values in catalog.select(columns, where)}
    return [found[url] for url in urls if url in found]
