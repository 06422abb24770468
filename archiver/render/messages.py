"""HTTP between a browser and the proxy: a request's head read, an answer framed anew. No I/O."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from archiver.render.network import Answer, BrowserRequest
from archiver.web.head import parse_fields
from archiver.web.ranges import wanted_range

_REQUEST_LINE = re.compile(r"([!#-'*+.^-`|~\w-]+) ([!-~]+) HTTP/1\.[01]", re.A)
_NAME = re.compile(r"[!#-'*+.^-`|~\w-]+", re.A)
_LINE_BREAK = re.compile(r"[\r\n\0]")
_LENGTH = re.compile(r"[0-9]{1,18}")

_FOR_ONE_HOP = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
_NOT_ASKED = _FOR_ONE_HOP | {"proxy-authorization", "proxy-connection", "range", "if-range"}
# The last five would have the browser use other protocols, or send reports after the page is gone.
_NOT_ANSWERED = _FOR_ONE_HOP | {
    *("content-length", "proxy-authenticate", "proxy-connection"),
    *("alt-svc", "strict-transport-security", "nel", "report-to", "reporting-endpoints"),
}

# If the proxy only hung up, Chromium would send the request again, even a POST. Two lengths that
# differ make it fail the request at once.
FAILURE = (
    b"HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\n"
    b"Content-Length: 0\r\nContent-Length: 1\r\n\r\n"
)


@dataclass(frozen=True, slots=True)
class RequestHead:
    method: str
    target: str
    fields: tuple[tuple[str, str], ...]

    def get(self, name: str) -> str | None:
        """`name` is in lower case."""
        return next((value for key, value in self.fields if key.lower() == name), None)

    @property
    def body_size(self) -> int | None:
        """None if the head does not say."""
        length = self.get("content-length") or "0"
        if self.get("transfer-encoding") or not _LENGTH.fullmatch(length):
            return None
        return int(length)

    def request(self, url: str, body: bytes = b"") -> BrowserRequest:
        """The request for the whole file, with nothing that is meant for the proxy."""
        headers = tuple(field for field in self.fields if field[0].lower() not in _NOT_ASKED)
        return BrowserRequest(self.method, url, headers, body)


def parse_request_head(raw: bytes) -> RequestHead | None:
    """None if it is no HTTP request."""
    first, *lines = raw.decode("latin-1").split("\r\n")
    match = _REQUEST_LINE.fullmatch(first)
    fields = parse_fields(lines)
    if match is None or any(not _NAME.fullmatch(n) or _LINE_BREAK.search(v) for n, v in fields):
        return None
    return RequestHead(match[1], match[2], tuple(fields))


def frame(asked: RequestHead, answer: Answer) -> tuple[bytes, range]:
    """The head to send, and the positions of the body's bytes that follow it."""
    fields = [field for field in answer.headers if field[0].lower() not in _NOT_ANSWERED]
    status, part = answer.status, range(answer.size)
    if status == 407 or not 200 <= status <= 999:  # the browser would take these as the proxy's
        status = 502
    is_coded = any(n.lower() == "content-encoding" and v != "identity" for n, v in fields)
    if status == 200 and asked.method == "GET" and not is_coded:
        wanted = wanted_range(asked.get("range") or "", answer.size)
        if wanted is not None:
            fields = [field for field in fields if field[0].lower() != "content-range"]
            span = f"{wanted.start}-{wanted.stop - 1}" if wanted else "*"
            fields.append(("Content-Range", f"bytes {span}/{answer.size}"))
            status, part = 206 if wanted else 416, wanted
    if status in (204, 205, 304):
        part = range(0)
    length = str(len(part))
    if asked.method == "HEAD":
        stated = (v for n, v in answer.headers if n.lower() == "content-length")
        length, part = next(filter(_LENGTH.fullmatch, stated), length), range(0)
    lines = [f"HTTP/1.1 {status} {'OK' if status == 200 else ''}".encode()]
    for name, value in [*fields, ("Content-Length", length)]:
        if _NAME.fullmatch(name):
            line = f"{name}: {_LINE_BREAK.sub(' ', value)}"
            lines.append(line.encode("latin-1" if max(line) <= "\xff" else "utf-8", "replace"))
    return b"\r\n".join(lines) + b"\r\n\r\n", part


def pieces_of(chunks: Iterable[bytes], part: range) -> Iterator[bytes]:
    """What each chunk holds of the part, up to the chunk that ends it."""
    if not part:
        return
    position = 0
    for chunk in chunks:
        yield chunk[max(part.start - position, 0) : part.stop - position]
        position += len(chunk)
        if position >= part.stop:
            return
