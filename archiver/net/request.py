"""Turns a `Fetch` into the bytes to send, the bytes to record, and the way to the server."""

import re
from base64 import b64encode
from functools import lru_cache
from typing import NamedTuple

from archiver.net.errors import FetchError, unsendable
from archiver.net.options import Fetch
from archiver.net.urls import Origin, split_url
from archiver.reasons import Reason

MASK = "[masked]"

_ALWAYS_SECRET = frozenset({"authorization", "proxy-authorization"})
_EXPECT_A_BODY = frozenset({"POST", "PUT", "PATCH"})
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.A)


class Route(NamedTuple):
    """Requests with equal routes can share a connection."""

    host: str
    port: int
    tls: bool
    bind: tuple[str, int] | None
    proxy: Origin | None = None
    tunnel: bytes = b""  # the CONNECT request, where there is one


class Request(NamedTuple):
    """`wire` is what is sent, and `record` the same with its secrets masked."""

    url: str
    route: Route
    wire: bytes
    record: bytes


def build_request(fetch: Fetch) -> Request:
    """Adds only the headers that HTTP requires. Raises FetchError for what cannot be sent."""
    origin, target, url = split_url(fetch.url)
    if origin.scheme == "ftp":
        raise unsendable("an ftp: URL cannot be fetched over HTTP")
    _token(fetch.method)
    headers = _complete(fetch, origin)
    tls = origin.scheme == "https"
    proxy, tunnel = None, b""
    # Scrapy passes a proxy's credentials in a header. No site may get it, with a proxy or without.
    if credentials := _only(headers, "proxy-authorization"):
        headers = _without(headers, "proxy-authorization")
    if fetch.proxy:
        proxy = _parse_proxy(fetch.proxy)
        if not credentials and proxy.login:
            credentials = [("Proxy-Authorization", _basic(proxy.login))]
        if tls:
            fields = [("Host", origin.endpoint), *_only(headers, "user-agent"), *credentials]
            tunnel = _serialize("CONNECT", origin.endpoint, fields)
        else:
            target = f"http://{origin.authority}{target}"
            headers += credentials
    record = wire = _serialize(fetch.method, target, headers) + fetch.body
    secret = _ALWAYS_SECRET | fetch.secret_headers if fetch.secret_headers else _ALWAYS_SECRET
    if not secret.isdisjoint([name.lower() for name, _ in headers]):
        masked = [(name, MASK if name.lower() in secret else value) for name, value in headers]
        record = _serialize(fetch.method, target, masked) + fetch.body
    route = Route(origin.host, origin.port, tls, fetch.bind, proxy, tunnel)
    return Request(url, route, wire, record)


def _complete(fetch: Fetch, origin: Origin) -> list[tuple[str, str]]:
    names = [_token(name) for name, _ in fetch.headers]
    headers = [*fetch.headers] if "host" in names else [("Host", origin.authority), *fetch.headers]
    if origin.login and "authorization" not in names:
        headers.append(("Authorization", _basic(origin.login)))
    if "content-length" in names or "transfer-encoding" in names:
        # A length that is wrong would put the connection out of step for the next request.
        size = str(len(fetch.body))
        headers = [(n, size if n.lower() == "content-length" else v) for n, v in headers]
    elif fetch.body or fetch.method in _EXPECT_A_BODY:
        headers.append(("Content-Length", str(len(fetch.body))))
    return headers


def _serialize(method: str, target: str, headers: list[tuple[str, str]]) -> bytes:
    fields = "".join([f"{name}: {value}\r\n" for name, value in headers])
    if not fields.count("\n") == fields.count("\r") == len(headers) or "\0" in fields:
        raise unsendable("a header holds a line break or a NUL")
    try:
        return f"{method} {target} HTTP/1.1\r\n{fields}\r\n".encode("latin-1")
    except UnicodeEncodeError:
        raise unsendable("a header holds text that is not Latin-1") from None


@lru_cache(maxsize=512)
def _token(name: str) -> str:
    if not _TOKEN.fullmatch(name):
        raise unsendable("the method or a header's name is not valid")
    return name.lower()


def _parse_proxy(url: str) -> Origin:
    try:
        proxy = split_url(url if "://" in url else "http://" + url)[0]
    except FetchError:
        proxy = None
    if proxy is None or proxy.scheme != "http":
        raise unsendable("the proxy must be given as http://HOST:PORT", Reason.PROXY)
    return proxy


def _only(headers: list[tuple[str, str]], name: str) -> list[tuple[str, str]]:
    return [header for header in headers if header[0].lower() == name]


def _without(headers: list[tuple[str, str]], name: str) -> list[tuple[str, str]]:
    return [header for header in headers if header[0].lower() != name]


def _basic(login: tuple[bytes, bytes]) -> str:
    return "Basic " + b64encode(b":".join(login)).decode()
