"""The results of a search for words in the text."""

from collections.abc import Iterator
from typing import Any

from archiver.archive.browsing import histories
from archiver.archive.choice import lost_since
from archiver.catalog.addresses import AddressSearch
from archiver.search.fulltext.backend import MOST_RESULTS
from archiver.search.fulltext.query import Search
from archiver.search.fulltext.results import Hit
from archiver.server.context import Shared

_PAGE = 20


def _pieces(hit: Hit) -> Iterator[tuple[str, bool]]:
    """The snippet in parts, and whether each matched."""
    at = 0
    for start, end in hit.highlights:
        yield hit.snippet[at:start], False
        yield hit.snippet[start:end], True
        at = end
    yield hit.snippet[at:], False


def text_results(own: Shared, search: Search, wanted: AddressSearch, number: int) -> dict[str, Any]:
    """For the template. If they do not fill a page, `wanted` adds what has no text, as images."""
    results, indexing = own.text_search.search(search, _PAGE, number)
    total, urls = 0 if results is None else results.total, [hit.url for hit in results or ()]
    others, is_searching = [], False
    if total < _PAGE and number == 1 and all(one.field != "language" for one in search.filters):
        (found, _), is_searching = own.listings().addresses(wanted, 0, 2 * _PAGE)
        others = [one for one in found if one.url not in urls]
    return {
        "results": results,
        "lost": {url: lost_since(rows) for url, rows in histories(own.reader, urls).items()},
        "indexing": indexing,
        "others": others,
        "is_searching": is_searching,
        "shows_all": not own.reader.published.names,
        "pieces": _pieces,
        "more": number * _PAGE < min(total, MOST_RESULTS),
    }
