"""The list of every site in the archive."""

import heapq
from collections.abc import Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from archiver.catalog.addresses import Site
from archiver.errors import UsageError
from archiver.server.context import page, page_number, shared
from archiver.server.dashboard import labels
from archiver.web.urls import domain_of, normalize

_PAGE = 50
_ORDERS: dict[str, Callable[[Site], Any]] = {
    "name": lambda site: labels.address(site.name) if "xn--" in site.name else site.name,
    "captures": lambda site: (-site.captures, site.name),
    "latest": lambda site: (-site.last.timestamp(), site.name),
}


def _named(sites: dict[str, Site], text: str) -> list[Site]:
    """Those with the text in their names, and the one that it is an address on."""
    if not text:
        return [*sites.values()]
    domain = domain_of(normalize(text if "://" in text else f"http://{text}") or "")
    return [
        site
        for name, site in sites.items()
        if text in name or name == domain or ("xn--" in name and text in labels.address(name))
    ]


def sites(request: Request) -> Response:
    """A page of the sites that have a visible capture, or of those that match `name`."""
    given, number = request.query_params, page_number(request)
    name, order = given.get("name", "").strip(), given.get("order") or "name"
    if order not in _ORDERS:
        raise UsageError(f"The order must be one of {', '.join(_ORDERS)}.")
    holdings = shared(request).listings().holdings(0.35)
    found = _named(holdings.sites, name.lower()) if holdings else []
    return page(
        request,
        "sites.html",
        is_counting=holdings is None,
        total=len(found),
        sites=heapq.nsmallest(number * _PAGE, found, _ORDERS[order])[(number - 1) * _PAGE :],
        name=name,
        order=order,
        number=number,
        more=len(found) > number * _PAGE,
    )
