"""Turns this product's heads, exchanges and errors into Scrapy's, and back."""

from collections.abc import Iterable
from ipaddress import ip_address

from scrapy import exceptions
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from scrapy.settings import BaseSettings
from scrapy.utils.python import to_unicode

from archiver.archive.payloads import Payload
from archiver.config.settings import DECLARED
from archiver.exchange import Exchange
from archiver.reasons import Reason
from archiver.web.coding import decode
from archiver.web.head import Head
from archiver.web.limits import MAX_DECODED_SIZE

_ERRORS: dict[str, type[Exception]] = {
    Reason.DNS: exceptions.CannotResolveHostError,
    Reason.CONNECT: exceptions.DownloadConnectionRefusedError,
    Reason.TIMEOUT: exceptions.DownloadTimeoutError,
}


def scrapy_error(reason: str, detail: str) -> Exception:
    """What Scrapy's own handler would have raised."""
    return _ERRORS.get(reason, exceptions.DownloadFailedError)(detail)


def headers_of(head: Head | None) -> Headers:
    headers = Headers(encoding="latin-1")
    for name, value in head.fields if head else ():
        headers.appendlist(name, value)
    headers.encoding = "utf-8"
    return headers


def fields_of(headers: Headers) -> list[tuple[str, str]]:
    pairs = dict.items(headers)  # its own `items` would put each name in title case again
    return [(k.decode("latin-1"), v.decode("latin-1")) for k, values in pairs for v in values]


def default_headers(settings: BaseSettings) -> dict[str, str | None]:
    """What Scrapy's settings ask of every request's headers. None is for one that is not sent."""
    headers: dict[str, str | None] = {}
    if not settings.getbool("COMPRESSION_ENABLED"):
        headers["Accept-Encoding"] = None
    if not settings.getbool("REFERER_ENABLED"):
        headers["Referer"] = None
    if settings.getpriority("DEFAULT_REQUEST_HEADERS"):
        for name, values in Headers(settings.getdict("DEFAULT_REQUEST_HEADERS")).items():
            if text := ", ".join(map(to_unicode, values)):
                headers |= DECLARED["headers"].parse({name.decode(): text})
            else:
                headers[name.decode()] = None
    return headers


def response_of(exchange: Exchange) -> Response:
    """A response of the class that Scrapy would choose, with at most MAX_DECODED_SIZE of body."""
    head = exchange.head
    coding = head.content_encoding if head else ""
    response = _build(exchange.url, head, exchange.mime, exchange.body.chunks(), coding)
    if exchange.address:
        response.ip_address = ip_address(exchange.address)
    if exchange.truncated and "partial" not in response.flags:
        response.flags.append("partial")
    return response


def response_from_archive(url: str, payload: Payload) -> Response:
    """What the server would have sent, had it not been able to answer 304."""
    coding = payload.content_encoding
    response = _build(url, payload.head, payload.capture.mime, payload.raw(), coding)
    response.flags.append("unchanged")
    return response


def _build(
    url: str, head: Head | None, mime: str | None, chunks: Iterable[bytes], coding: str
) -> Response:
    body, problem = decode(chunks, coding, MAX_DECODED_SIZE)
    headers = headers_of(head)
    for name in ("Content-Encoding", "X-Crawler-Transfer-Encoding"):
        headers.pop(name, None)
    if head is None and mime:
        headers["Content-Type"] = mime
    return responsetypes.from_args(headers=headers, url=url, body=body)(
        url,
        status=head.status if head else 200,
        headers=headers,
        body=body,
        flags=["partial"] if problem else None,
        protocol=head.version if head else None,
    )
