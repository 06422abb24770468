"""Finds the head and the payload of one HTTP/1 response (RFC 9112, section 6.3). No I/O.

How the bytes were split between calls never changes the result, and a payload is called complete
only when its framing says so.
"""

import re

from archiver.net.chunks import Dechunker, looks_chunked
from archiver.net.errors import FetchError
from archiver.web.head import END_OF_HEAD, Head, parse_head

_BLANK = b"\r\n \t"
_FRAMING_FIELDS = frozenset({"content-length", "transfer-encoding", "connection"})
_TRANSFER_ENCODING = re.compile(rb"\ntransfer-encoding(?=[ \t]*:)", re.I)
_CONTENT_LENGTH = re.compile(rb"\ncontent-length(?=[ \t]*:)", re.I)
_LENGTH = re.compile(r"0*([0-9]{1,19})")


class ResponseParser:
    """Call `feed` until `done`, or `finish` if the bytes end first. Both return payload."""

    __slots__ = (
        "_as_sent",
        "_buffer",
        "_chunks",
        "_lengths",
        "_method",
        "_room",
        "_size",
        "complete",
        "done",
        "head",
        "interim",
        "raw_head",
        "reusable",
    )

    def __init__(self, method: str, max_header_size: int) -> None:
        self._method = method
        self._room = max_header_size or 1 << 62  # shared by blank lines, all heads and trailers
        self._buffer = bytearray()
        self._chunks: Dechunker | None = None
        self._as_sent: tuple[bytes, Head] | None = None  # while chunking is declared but not seen
        self._lengths: list[int] = []  # as declared; none means that the body ends at the close
        self._size = 0
        self.head: Head | None = None
        self.raw_head = b""
        self.interim = bytearray()
        self.done = False
        self.complete = False  # once done: the payload is whole
        self.reusable = False  # once done: the connection can carry another request

    def feed(self, data: bytes) -> bytes:
        """Raises FetchError, and only before there is a head."""
        if self.head is None:
            data = self._read_heads(data)
        if not data:
            return b""
        if self.done:
            self.reusable = False
            return b""
        if self._as_sent is not None:
            self._buffer += data
            data = bytes(self._buffer)
            chunked = looks_chunked(data)
            if chunked is None:
                return b""
            if chunked:
                self._as_sent, self._chunks = None, Dechunker(self._room)
            else:
                self._keep_as_sent()
        if self._chunks is None:
            return self._read_plain(data)
        data = self._chunks.feed(data)
        self.done, self.complete = self._chunks.done, self._chunks.complete
        if not self._chunks.clean:
            self.reusable = False
        return data

    def finish(self, closed: bool) -> bytes:
        """No more will come. `closed` is an orderly close, and not a reset or a deadline."""
        if self.done:
            return b""
        rest = b""
        if self._as_sent is not None:
            if self._buffer:  # the start of a chunk's size, or a very short plain body
                self._keep_as_sent()
                rest = self._read_plain(bytes(self._buffer))
        elif self.head is not None and self._chunks is None and closed:
            self.complete = not self._lengths or self._size in self._lengths
        self.done, self.reusable = True, False
        return rest

    def _read_heads(self, data: bytes) -> bytes:
        """Returns what follows the final head."""
        buffer = self._buffer
        searched = max(len(buffer) - 2, 0)
        buffer += data
        while True:
            if buffer and buffer[0] in _BLANK:
                self._skip_blanks()
            start = buffer[: min(5, self._room)].upper()
            if not (b"HTTP/".startswith(start) or b"ICY".startswith(start[:3])):
                raise _not_http()
            end = END_OF_HEAD.search(buffer, searched, self._room)
            if end is None:
                if len(buffer) > self._room:
                    detail = "The response's headers are larger than the limit."
                    raise FetchError("header-size", detail, retry=False)
                return b""
            size = end.end()
            raw = bytes(buffer[:size])
            del buffer[:size]
            self._room -= size
            head = parse_head(raw)
            if head is None:
                raise _not_http()
            if head.status // 100 != 1 or head.status == 101:
                rest = bytes(buffer)
                buffer.clear()
                self._choose_framing(raw, head)
                return rest
            self.interim += raw
            searched = 0

    def _skip_blanks(self) -> None:
        buffer, count = self._buffer, 0
        limit = min(len(buffer), self._room)
        while count < limit and buffer[count] in _BLANK:
            count += 1
        del buffer[:count]
        self._room -= count

    def _choose_framing(self, raw: bytes, head: Head) -> None:
        self.raw_head, self.head = raw, head
        tokens: dict[str, list[str]] = {}
        for name, value in head.fields:
            if (name := name.lower()) in _FRAMING_FIELDS:
                found = tokens.setdefault(name, [])
                found += [token.strip() for token in value.lower().split(",")]
        connection = tokens.get("connection", ())
        lengths = tokens.get("content-length", ())
        codings = tokens.get("transfer-encoding", ())
        modern = head.version == "HTTP/1.1"
        self.reusable = "close" not in connection and (modern or "keep-alive" in connection)

        if self._method in ("HEAD", "CONNECT") or head.status in (101, 204, 304):
            self.done = self.complete = True
            if head.status == 101 or (head.status == 204 and (codings or set(lengths) - {"0"})):
                self.reusable = False  # bytes may follow that are no response
            return
        # Lengths that disagree are an error by the RFC. The largest is the one that loses nothing.
        self._lengths = sorted({int(m[1]) for text in lengths if (m := _LENGTH.fullmatch(text))})
        if "chunked" in codings:
            if lengths or not modern:  # the server contradicts itself about where the body ends
                self.reusable = False
            self._as_sent = raw, head
            raw = _TRANSFER_ENCODING.sub(b"\nX-Crawler-Transfer-Encoding", raw)
            self.raw_head = _CONTENT_LENGTH.sub(b"\nX-Crawler-Content-Length", raw)
            self.head = parse_head(self.raw_head)
            return
        if codings and set(codings) - {"identity", ""}:
            self._lengths = []
        if len(self._lengths) != 1:
            self.reusable = False
        self.done = self.complete = self._lengths == [0]

    def _keep_as_sent(self) -> None:
        """The body is not in chunks after all, so none are removed and no header is renamed."""
        assert self._as_sent is not None
        self.raw_head, self.head = self._as_sent
        self._as_sent = None
        self.reusable = False
        if self._lengths == [0]:  # a second false claim, as there are bytes
            self._lengths = []

    def _read_plain(self, data: bytes) -> bytes:
        if self._lengths and len(data) >= (left := self._lengths[-1] - self._size):
            self.done = self.complete = True
            if len(data) > left:
                self.reusable = False
                data = data[:left]
        self._size += len(data)
        return data


def _not_http() -> FetchError:
    return FetchError("bad-response", "The server's answer is not HTTP.", retry=False)
