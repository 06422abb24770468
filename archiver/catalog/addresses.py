"""Finds the catalog's URLs by their kind and by words of their titles, and sums up its sites."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from archiver.capture import HTML, Capture
from archiver.catalog.captures import Catalog, Query
from archiver.catalog.query import any_of, each, on_host
from archiver.catalog.table import literal, one_of
from archiver.times import micros

_DOCUMENTS = ("application/pdf", "msword", "ms-e", "ms-p", "document", "epub")  # parts of types
# The catalog's engine and SQLite both read these.
_KINDS = {
    "pages": f"{one_of('mime', HTML)} AND coalesce(status, 200) IN (200, 304)",
    "images": "mime LIKE 'image/%'",
    "documents": any_of(f"mime LIKE '%{part}%'" for part in _DOCUMENTS),
    "all": "true",
}
KINDS = tuple(_KINDS)
_PLAIN_NAME = re.compile(r"(?!www)([a-z0-9-]+\.)+[a-z][a-z0-9-]*")  # a SURT drops `www`
_LONGEST_WORD = 1000  # SQLite refuses a long pattern


@lru_cache(maxsize=256)
def _spellings(word: str) -> frozenset[str]:
    """Of a word in lower case, with the case of ASCII left aside. In a URL, `ü` is `%c3%bc`."""
    if word.isascii():
        return frozenset([word])
    cases = (word, word.capitalize(), word.upper())
    ascii_signs = "".join(filter(str.isascii, word))
    found = {*cases, *(quote(case, ascii_signs, errors="replace").lower() for case in cases)}
    with suppress(UnicodeError):
        found.add(word.encode("idna").decode())
    return frozenset(found)


@dataclass(frozen=True)
class AddressSearch:
    query: Query  # with at most one period and one site, and no URL, pattern or status
    kind: str = "all"  # one of KINDS
    words: tuple[str, ...] = ()  # in lower case; each must be in the title or the URL

    def where(self) -> str:
        """SQL for the captures that match."""
        text = "lower(concat(title, ' ', url))"
        words = (
            any_of(f"strpos({text}, {literal(form)}) > 0" for form in sorted(_spellings(word)))
            for word in self.words
        )
        return " AND ".join([self.query.where(), _KINDS[self.kind], *words])

    def in_sqlite(self) -> tuple[str, list[str | int]]:
        """As `where`, with its parameters, for the index. The host is left to `is_on_host`.

        SQLite knows no case beyond ASCII, so it misses a word in a mixture such as `grÜn`.
        """
        query, terms = self.query, []
        values: list[str | int] = []

        def add(term: str, alternatives: Iterable[str | int]) -> None:
            if listed := [*alternatives]:
                terms.append(any_of([term] * len(listed)))
                values.extend(value for value in listed for _ in range(term.count("?")))

        for column in ("domain", "collection", "crawl"):
            add(f"{column} = ?", each(getattr(query, column)))
        if isinstance(query.domain, str) and _PLAIN_NAME.fullmatch(query.domain):
            # Its keys lie together, so a small site takes no scan of the whole index.
            key = ",".join(reversed(query.domain.split(".")))
            add("surt >= ?", [f"{key})"])
            add("surt < ?", [f"{key};"])
        add("time >= ?", map(micros, each(query.start)))
        add("time <= ?", map(micros, each(query.end)))
        add("mime GLOB ?", each(query.mime))
        terms.append(_KINDS[self.kind])
        for word in self.words:
            forms = _spellings(word[:_LONGEST_WORD])
            patterns = (re.sub(r"[%_!]", r"!\g<0>", form) for form in forms)
            add("title LIKE ? ESCAPE '!' OR url LIKE ? ESCAPE '!'", (f"%{p}%" for p in patterns))
        return " AND ".join(terms), values

    def is_on_host(self, url: str) -> bool:
        """Whether a URL of the domain that is searched is also on the host, if one is named."""
        host = self.query.host
        return not isinstance(host, str) or bool(re.match(on_host(host), url))

    def covers(self, row: Capture) -> bool:
        """Whether a capture is in the collections, crawls and period that are searched."""
        query = self.query
        return (
            row.collection in (each(query.collection) or (row.collection,))
            and row.crawl in (each(query.crawl) or (row.crawl,))
            and all(start <= row.time for start in each(query.start))
            and all(row.time <= end for end in each(query.end))
        )

    def matches(self, row: Capture) -> bool:
        """As `where`, for a capture on a site that is searched."""
        mime, text = row.mime or "", f"{row.title or ''} {row.url}".lower()
        is_kind = {
            "pages": mime in HTML and row.status in (None, 200, 304),
            "images": mime.startswith("image/"),
            "documents": any(part in mime for part in _DOCUMENTS),
            "all": True,
        }
        types = each(self.query.mime) or ("*",)
        return (
            is_kind[self.kind]
            and self.covers(row)
            and any(mime.startswith(t[:-1]) if t.endswith("*") else mime == t for t in types)
            and all(any(form in text for form in _spellings(word)) for word in self.words)
        )


def matching_urls(catalog: Catalog, search: AddressSearch, most: int) -> list[str]:
    """The first of the URLs that have a matching capture, by SURT."""
    order = f"GROUP BY url ORDER BY 1, 2 LIMIT {most}"  # a POST has a key of its own
    return [url for _, url in catalog.select("min(surt), url", f"{search.where()} {order}")]


def urls_holding(catalog: Catalog, text: str) -> list[str]:
    """The URLs that hold this lower-case text."""
    where = f"strpos(lower(url), {literal(text)}) > 0"
    return [url for (url,) in catalog.select("DISTINCT url", where)]


class Site(NamedTuple):
    name: str  # a registered domain
    captures: int
    first: datetime
    last: datetime


def sum_sites(catalog: Catalog, query: Query) -> list[Site]:
    """Each domain that has a matching capture, in no order."""
    columns = 'domain, count(*), min("time"), max("time")'
    return [Site(*values) for values in catalog.select(columns, f"{query.where()} GROUP BY 1")]
