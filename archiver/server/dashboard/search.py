"""Lists the addresses in the archive: all of them, or by words, prefix, site or collection."""

from contextlib import suppress

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from archiver.catalog.addresses import KINDS, AddressSearch
from archiver.catalog.captures import Query
from archiver.errors import HiddenError, UsageError
from archiver.search.fulltext.backend import NoIndexFolderError
from archiver.server.context import link, page, page_number, shared, url_named
from archiver.server.dashboard.results import text_results

_PAGE = 50
_MOST_WORDS = 20


def _words(text: str) -> tuple[str, ...]:
    words = text.lower().removeprefix("https://").removeprefix("http://").replace("*", " ").split()
    return tuple(words[:_MOST_WORDS])


def search(request: Request) -> Response:
    """A page of addresses, or with words and no `kind`, of the texts that have them.

    A URL that has captures leads straight to its timeline.
    """
    own, given = shared(request), request.query_params
    text = " ".join(given.get("q", "").replace("\0", "").split())
    if text and " " not in text and "kind" not in given and not text.endswith("*"):
        with suppress(UsageError, HiddenError):
            if own.reader.history(url := url_named(text)):
                return RedirectResponse(link("/url", url=url), 302)
    filters = {name: given[name] for name in ("domain", "collection", "crawl") if given.get(name)}
    kind = given.get("kind") or ("all" if text else "pages")
    if kind not in KINDS:
        raise UsageError(f"The kind must be one of {', '.join(KINDS)}.")
    number = page_number(request)
    get = filters.get
    query = Query(domain=get("domain"), collection=get("collection"), crawl=get("crawl"))
    wanted = AddressSearch(query, kind, _words(text))
    is_prefix = text.endswith("*") and " " not in text
    has_no_index = False
    if text and not given.get("kind") and not is_prefix:
        try:
            return text_results(request, text, wanted)
        except NoIndexFolderError:
            has_no_index = True
    found, more = own.reader.addresses(wanted, (number - 1) * _PAGE, _PAGE)
    return page(
        request,
        "search.html",
        q=text,
        filters=filters,
        kind=kind,
        kinds=KINDS,
        number=number,
        more=more,
        found=found,
        has_no_index=has_no_index,
    )
