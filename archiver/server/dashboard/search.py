"""Lists the addresses in the archive: all of them, or by words, prefix, site or collection."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from archiver.catalog.captures import Catalog, Query
from archiver.catalog.table import literal, one_of
from archiver.errors import UsageError
from archiver.server.context import link, page, page_number, shared, url_named
from archiver.warc.describe import HTML

_PAGE = 50
_KINDS = {
    "pages": f"{one_of('mime', HTML)} AND coalesce(status, 200) IN (200, 304)",
    "images": "starts_with(mime, 'image/')",
    "documents": "(mime = 'application/pdf' OR regexp_like(mime, 'msword|ms-[ep]|document|epub'))",
    "all": "true",
}


class Address(NamedTuple):
    url: str
    title: str | None
    mime: str | None
    captures: int
    versions: int
    last: datetime


def _words(text: str) -> str:
    haystack = "lower(concat(title, ' ', url))"
    words = text.lower().removeprefix("https://").removeprefix("http://").replace("*", " ").split()
    terms = [f"strpos({haystack}, {literal(word)}) > 0" for word in words[:20]]
    return " AND ".join(terms) or "true"


def _addresses(catalog: Catalog, urls: list[str], where: str) -> list[Address]:
    def newest(column: str) -> str:
        """The newest value that is not null: a revisit may have no title of its own."""
        return f"substr(max(to_char(time, '%Y%m%d%H%M%S') || {column}), 15)"

    columns = (
        f"url, {newest('title')}, {newest('mime')}, count(*), count(DISTINCT digest), max(time)"
    )
    rows = catalog.select(columns, f"{where} AND {one_of('url', urls)} GROUP BY url")
    return sorted((Address(*row) for row in rows), key=lambda address: urls.index(address.url))


def search(request: Request) -> Response:
    own, given = shared(request), request.query_params
    text = " ".join(given.get("q", "").replace("\0", "").split())
    if text and " " not in text and "kind" not in given and not text.endswith("*"):
        with suppress(UsageError):
            if own.lookup.history(url := url_named(text)):
                return RedirectResponse(link("/url", url=url), 302)
    filters = {name: given[name] for name in ("domain", "collection", "crawl") if given.get(name)}
    kind = given.get("kind") or ("all" if text else "pages")
    if kind not in _KINDS:
        raise UsageError(f"The kind must be one of {', '.join(_KINDS)}.")
    number = page_number(request)
    get = filters.get
    where = Query(domain=get("domain"), collection=get("collection"), crawl=get("crawl")).where()
    part = f"ORDER BY 1, 2 LIMIT {_PAGE + 1} OFFSET {(number - 1) * _PAGE}"
    chosen = f"{where} AND {_KINDS[kind]} AND {_words(text)} {part}"
    urls = [url for _, url in own.archive.catalog.select("DISTINCT surt, url", chosen)]
    shown = [url for url in urls[:_PAGE] if not own.lookup.hides(url)]
    return page(
        request,
        "search.html",
        q=text,
        filters=filters,
        kind=kind,
        kinds=_KINDS,
        number=number,
        more=len(urls) > _PAGE,
        found=_addresses(own.archive.catalog, shown, where),
    )
