"""The index key of a request that is no GET, by Webrecorder's request body canonicalisation.

Replay tools tell such requests apart by writing the method and the body into the URL's query.
"""

import base64
import json
import re
from collections import Counter
from collections.abc import Iterator
from email.parser import BytesParser
from email.utils import collapse_rfc2231_value
from typing import NamedTuple
from urllib.parse import quote, unquote_plus, urlencode

from archiver.web.head import END_OF_HEAD, media_type, parse_fields
from archiver.web.surt_key import METHOD_PARAMETER, surt_of

MAX_BODY = 1 << 20  # bytes of a request that are read
MAX_QUERY = 4096  # characters of them that count, as in pywb

_REQUEST_LINE = re.compile(rb"([A-Za-z-]{1,24}) [^\n]* HTTP/")
_SPACE = re.compile(r"\s")


class KeyedRequest(NamedTuple):
    """A request whose URL does not say all."""

    method: str
    query: str  # stands for the body

    def key(self, url: str) -> str:
        """`org,example)/form?__wb_method=post&q=a`."""
        added = "&".join(filter(None, [f"{METHOD_PARAMETER}={self.method}", self.query]))
        url = url.partition("#")[0]
        key = surt_of(f"{url}&{added}" if "?" in url else f"{url}?{added}")
        return _SPACE.sub(lambda space: quote(space[0]), key)  # if the URL has no SURT


def keyed_request(request: bytes) -> KeyedRequest | None:
    """For a request as it was sent. None for a GET, and for what is no HTTP request."""
    line = _REQUEST_LINE.match(request)
    method = line[1].decode().upper() if line else "GET"
    if method == "GET":
        return None
    if method not in ("POST", "PUT"):
        return KeyedRequest(method, "")
    return KeyedRequest(method, _as_query(*body_of(request[:MAX_BODY]))[:MAX_QUERY])


def body_of(request: bytes) -> tuple[bytes, str]:
    """The body of a request as it was sent, and its `Content-Type`."""
    head, *rest = END_OF_HEAD.split(request, maxsplit=1)
    if not any(rest):
        return b"", ""
    fields = {n.lower(): value for n, value in parse_fields(head.decode("latin-1").split("\n")[1:])}
    length = fields.get("content-length", "")
    body = rest[0][: int(length)] if re.fullmatch("[0-9]{1,18}", length) else rest[0]
    return body, fields.get("content-type", "")


def _as_query(body: bytes, content_type: str) -> str:
    mime = media_type(content_type) or ""
    try:
        if mime == "application/x-www-form-urlencoded":
            return unquote_plus(body.decode())
        if mime.startswith("multipart/"):
            return _encoded(multipart_fields(body, content_type))
        if mime in ("application/json", "text/plain"):
            return _encoded(_numbered(_leaves(json.loads(body), "")))
    except (ValueError, RecursionError):
        if mime == "application/json":
            return ""
    return f"__wb_post_data={base64.b64encode(body[:MAX_QUERY]).decode()}" if body else ""


def _encoded(pairs: Iterator[tuple[str, object]]) -> str:
    """Stops when it has enough, since a list repeats its name for each of its items."""
    query = ""
    while len(query) <= MAX_QUERY and (pair := next(pairs, None)):
        query += f"&{urlencode([pair])}"
    return query[1:]


def multipart_fields(body: bytes, content_type: str) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each part. Raises ValueError if there are none."""
    message = BytesParser().parsebytes(f"Content-Type: {content_type}\n\n".encode() + body)
    parts = message.get_payload()
    if not isinstance(parts, list):
        raise ValueError("The body has no parts.")
    for part in parts:
        if not isinstance(part, str):
            name = collapse_rfc2231_value(part.get_param("name", "", "content-disposition"))
            content = part.get_payload(decode=True)
            yield name, content if isinstance(content, bytes) else b""


def _leaves(value: object, name: str) -> Iterator[tuple[str, str]]:
    """Each plain value of a JSON document under its nearest key, written as JavaScript does."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    elif name:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        yield name, value if isinstance(value, str) else json.dumps(value)


def _numbered(pairs: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """A name that comes again is `name.2_`, and so on."""
    counts: Counter[str] = Counter()
    for name, value in pairs:
        counts[name] += 1
        yield (name if counts[name] == 1 else f"{name}.{counts[name]}_"), value
