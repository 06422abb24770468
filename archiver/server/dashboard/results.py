"""The page of a search for words in the text."""

from collections.abc import Iterator

from starlette.requests import Request
from starlette.responses import Response

from archiver.catalog.addresses import KINDS, AddressSearch
from archiver.search.fulltext.backend import FACETS, MOST_RESULTS
from archiver.search.fulltext.query import parse_search
from archiver.search.fulltext.results import Hit
from archiver.server.context import page, page_number, shared

_PAGE = 20
_ADDRESS_FILTERS = ("domain", "collection", "crawl")


def _pieces(hit: Hit) -> Iterator[tuple[str, bool]]:
    """The snippet in parts, and whether each matched."""
    at = 0
    for start, end in hit.highlights:
        yield hit.snippet[at:start], False
        yield hit.snippet[start:end], True
        at = end
    yield hit.snippet[at:], False


def text_results(request: Request, text: str, addresses: AddressSearch) -> Response:
    """If the results do not fill a page, `addresses` adds what has no text, such as images."""
    own, given, number = shared(request), request.query_params, page_number(request)
    filters = {name: given[name] for name in (*FACETS, "domain", "errors") if given.get(name)}
    fields = {name: filters.get(name) for name in FACETS}
    fields["site"] = fields["site"] or filters.get("domain")
    year = fields.pop("year")
    search = parse_search(text, fields, year, year, "errors" in filters)
    results, indexing = own.text_search.search(search, _PAGE, number)
    total = 0 if results is None else results.total

    others = []
    if total < _PAGE and number == 1 and filters.keys() <= {*_ADDRESS_FILTERS, "errors"}:
        shown = {hit.url for hit in results or ()}
        found = own.reader.addresses(addresses, 0, 2 * _PAGE)[0]
        others = [one for one in found if one.url not in shown]
    return page(
        request,
        "results.html",
        q=text,
        filters=filters,
        address_filters={name: filters[name] for name in _ADDRESS_FILTERS if name in filters},
        kinds=KINDS,
        results=results,
        indexing=indexing,
        others=others,
        shows_all=not own.reader.published.names,
        pieces=_pieces,
        number=number,
        more=number * _PAGE < min(total, MOST_RESULTS),
    )
