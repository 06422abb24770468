"""Rebuilds an exchange from Scrapy's parsed objects, for handlers that keep no bytes."""

from datetime import datetime
from http.client import responses
from mimetypes import guess_type
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.http import Response

from archiver.crawl.messages import fields_of
from archiver.exchange import Body, Exchange
from archiver.web.head import media_type, parse_head
from archiver.web.urls import redact


def _head(first_line: str, fields: list[tuple[str, str]]) -> bytes:
    lines = (" ".join(f"{name}: {value}".splitlines()) for name, value in fields)
    return "\r\n".join([first_line, *lines, "", ""]).encode("latin-1", "replace")


def reconstruct(
    request: Request, response: Response, time: datetime, masked: frozenset[str]
) -> Exchange:
    url = redact(response.url).partition("#")[0]
    exchange = Exchange(url, time, Body.of(response.body), reconstructed=True)
    exchange.address = str(response.ip_address) if response.ip_address else None
    if {"dataloss", "download_stopped"} & {*response.flags}:
        exchange.truncated = "disconnect" if "dataloss" in response.flags else "unspecified"
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        exchange.mime = guess_type(parts.path)[0]
        return exchange
    sent = [(n, "***" if n.lower() in masked else v) for n, v in fields_of(request.headers)]
    host = [] if "Host" in request.headers else [("Host", parts.netloc)]
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    exchange.method = request.method
    exchange.request = _head(f"{request.method} {target} HTTP/1.1", host + sent) + request.body
    fields = [
        ("X-Crawler-" * (name.lower() == "transfer-encoding") + name, value)
        for name, value in fields_of(response.headers)
    ]
    status = f"HTTP/1.1 {response.status:03} {responses.get(response.status, 'Unknown')}"
    exchange.raw_head = _head(status, fields)
    exchange.head = parse_head(exchange.raw_head)
    exchange.mime = media_type(exchange.head.content_type if exchange.head else None)
    return exchange
