"""The search box: it leads to a URL's timeline, to the texts that have words, or to addresses."""

import re
from contextlib import suppress
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from archiver.catalog.addresses import KINDS
from archiver.errors import HiddenError, UsageError, sentence
from archiver.search.fulltext.backend import NoIndexFolderError
from archiver.server.context import Shared, link, page, page_number, shared, url_named
from archiver.server.dashboard import labels
from archiver.server.dashboard.filters import Filters
from archiver.server.dashboard.listings import key_of
from archiver.server.dashboard.results import text_results
from archiver.server.dashboard.whereabouts import whereabouts
from archiver.web.seed_table import tidy
from archiver.web.urls import host_of

_PAGE = 50
_WITH_SCHEME = re.compile(r"(?:https?|ftp)://", re.I)
_REPLAYED = re.compile(r"https?://[^/]+/web/(?:[0-9*][^/]*/)?(https?://.+)")


def _pasted(own: Shared, text: str) -> tuple[str | None, bool]:
    """The URL that the text may be, and whether it is surely meant as one and not as words."""
    text = tidy(text).removeprefix("<").removesuffix(">")
    has_scheme = bool(_WITH_SCHEME.match(text))
    if not text or text.endswith("*") or (" " in text and not has_scheme):
        return None, False
    try:
        url = own.reader.url_meant(text, url_named)
        if own.reader.history(url):
            return url, True
    except UsageError:
        return None, False
    except HiddenError:
        return url, has_scheme
    if replayed := _REPLAYED.fullmatch(url):  # of this archive, or of the Wayback Machine
        with suppress(UsageError):
            return url_named(replayed[1]), True
    if has_scheme and " " not in text:
        return url, True
    if "." not in host_of(url):  # such as `year:2026`
        return None, False
    # `node.js` could be a host, so a name alone is taken for one only if a crawl has met it.
    known = whereabouts(own, url)
    return url, bool(known.entry or known.waiting)


def _choices(own: Shared) -> dict[str, Any]:
    """What the filters offer: for each, a label by value."""
    listings = own.listings()
    records, names, holdings = listings.records(0.03), listings.names(0.03), listings.holdings(0.05)
    collections = {*(holdings.collections if holdings else ()), *(r.collection for r in records)}
    titles = {name: one.title for name, one in own.configuration.collections.items()}
    crawls = {}
    for record in records:
        name, time = names.get(key_of(record), record.collection), record.start_time
        # The filter is by id alone, which several collections may share.
        label = f"{time.day} {time:%b %Y, %H:%M} · {name}"
        crawls[record.id] = record.id if record.id in crawls else label
    return {
        "collection": {name: titles.get(name) or name for name in sorted(collections)},
        "crawl": crawls,
        "language": labels.languages(),
        "type": labels.TYPES,
    }


def search(request: Request) -> Response:
    """A page of addresses, or with words and no `kind`, of the texts that have them.

    A URL leads straight to its timeline, or to why it has none.
    """
    own, given = shared(request), request.query_params
    text = " ".join(given.get("q", "").replace("\0", "").split())
    filters, kind, number = Filters.of(given), given.get("kind"), page_number(request)
    url, is_meant = (None, False) if "kind" in given else _pasted(own, text)
    if is_meant:
        return RedirectResponse(link("/url", url=url), 302)
    if "tab" in given:  # the form sends its empty fields too
        kept = {"q": text or None, "kind": given["tab"] or None, **filters.given}
        return RedirectResponse(link("/search", **kept), 302)
    if kind and kind not in KINDS:
        raise UsageError(f"The kind must be one of {', '.join(KINDS)}.")
    is_prefix = text.endswith("*") and " " not in text
    in_text = bool(text or "language" in filters.given) and not kind and not is_prefix
    values = {
        "q": text,
        "filters": filters.given,
        "form": filters.form(),
        "choices": _choices(own),
        "kinds": KINDS,
        # Words that are typed over the plain list of pages are sought in their text.
        "tab": kind if kind and (text or kind != "pages") else "",
        "number": number,
        "maybe_url": url,
    }
    kind = kind or ("all" if text or "type" in filters.given else "pages")
    try:
        wanted = filters.for_addresses(text, kind)
        if in_text:
            with suppress(NoIndexFolderError):
                found = text_results(own, filters.for_text(text), wanted, number)
                return page(request, "results.html", kind=None, **values, **found)
    except UsageError as error:  # the form stays, so that the mistake can be mended
        return page(request, "finding.html", 400, kind=None, problem=sentence(error), **values)
    (listed, more), is_searching = own.listings().addresses(wanted, (number - 1) * _PAGE, _PAGE)
    values |= {"kind": kind, "found": listed, "more": more, "has_no_index": in_text}
    return page(request, "search.html", is_searching=is_searching, **values)
