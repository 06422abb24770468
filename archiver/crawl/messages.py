"""The requests and responses that carry a visit through Scrapy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scrapy import Request
from scrapy.http import Headers, Response

from archiver.archive.payloads import Payload
from archiver.exchange import Exchange
from archiver.frontier.visit import Visit
from archiver.net.options import Fetch
from archiver.web.head import Head

_KEY = "archiver"


@dataclass(slots=True)
class Trip:
    """All that this product keeps in a request's meta."""

    visit: Visit
    fetch: Fetch  # the middlewares fill it in, and the handler sends it
    exchange: Exchange | None = None
    unchanged: Payload | None = None  # after a 304, the original, if it has links to read
    unwanted: bool = False  # its media type is not kept
    given_up: bool = False  # its last retry failed too, and the crawl log has that


def trip_of(request: Request) -> Trip:
    trip: Trip = request.meta[_KEY]
    return trip


def has_trip(request: Request) -> bool:
    return _KEY in request.meta


def request_for(
    visit: Visit,
    callback: Callable[..., Any] | None = None,
    errback: Callable[..., Any] | None = None,
) -> Request:
    # The URL is already what a browser would send, and w3lib would change it.
    meta = {_KEY: Trip(visit, Fetch(visit.url)), "verbatim_url": True}
    return Request(visit.url, callback, meta=meta, errback=errback, dont_filter=True)


def headers_of(head: Head | None) -> Headers:
    headers = Headers(encoding="latin-1")
    for name, value in head.fields if head else ():
        headers.appendlist(name, value)
    headers.encoding = "utf-8"
    return headers


def fields_of(headers: Headers) -> list[tuple[str, str]]:
    return [(k.decode("latin-1"), v.decode("latin-1")) for k, vs in headers.items() for v in vs]


class ArchivedResponse(Response):
    """Its body is the exchange's own bytes, or empty if those are on disk."""

    _head: Head | None = None

    @classmethod
    def of(cls, exchange: Exchange) -> "ArchivedResponse":
        head, body = exchange.head, b"" if exchange.body.spooled else exchange.body.read()
        response = cls(exchange.url, head.status if head else 200, body=body)
        response._head = head
        return response

    @property
    def headers(self) -> Headers:
        """Built only if somebody's middleware asks."""
        if self._headers is None:
            self._headers = headers_of(self._head)
        return self._headers

    @headers.setter
    def headers(self, value: Any) -> None:
        self._headers = Headers(value)
