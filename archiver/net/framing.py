"""Finds the head and the payload of one HTTP/1 response (RFC 9112, section 6.3). No I/O.

How the bytes were split between calls never changes the result, and a payload is called complete
only when its framing says so.
"""

import re
from enum import Enum, auto

from archiver.net.chunks import Dechunker, looks_chunked
from archiver.net.errors import FetchError
from archiver.reasons import Reason
from archiver.web.head import END_OF_HEAD, START_OF_HEAD, Head, implied_head, parse_head
from archiver.web.signatures import BINARY, TELLING, TEXT, type_of_bytes

_BLANK = b"\r\n \t"
_TRANSFER_ENCODING = re.compile(rb"(?<=[\r\n])transfer-encoding(?=[ \t]*:)", re.I)
_CONTENT_LENGTH = re.compile(rb"(?<=[\r\n])content-length(?=[ \t]*:)", re.I)
_LENGTH = re.compile(r"0*([0-9]{1,19})")


class Headless(Enum):
    """When an answer with no status line is taken for a body, as in HTTP/0.9."""

    NEVER = auto()
    IF_KNOWN = auto()  # if it opens as a page or an image does, and no other protocol's greeting
    ALWAYS = auto()


class ResponseParser:
    """Call `feed` until `done`, or `finish` if the bytes end first. Both return payload."""

    __slots__ = (
        "_as_sent",
        "_blanks",
        "_buffer",
        "_chunks",
        "_headless",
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

    def __init__(
        self, method: str, max_header_size: int, headless: Headless = Headless.NEVER
    ) -> None:
        self._method = method
        self._headless = headless
        self._blanks = bytearray()  # those that came first, in case they open a body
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
        if self.head is None and closed and self._is_short_body():
            rest = self._start_without_head()
        if self._as_sent is not None:
            if self._buffer:  # the start of a chunk's size, or a very short plain body
                self._keep_as_sent()
                rest = self._read_plain(bytes(self._buffer))
        elif self.head is not None and self._chunks is None and closed:
            self.complete = not self._lengths or self._size in self._lengths
        self.done, self.reusable = True, False
        return rest

    @property
    def ends_at_close(self) -> bool:
        """Whether nothing but the close of the connection shows where the payload ends."""
        return self._chunks is None and not self._lengths

    def _read_heads(self, data: bytes) -> bytes:
        """Returns what follows the final head."""
        buffer = self._buffer
        searched = max(len(buffer) - 2, 0)
        buffer += data
        while True:
            if buffer and buffer[0] in _BLANK:
                self._skip_blanks()
            start = START_OF_HEAD.match(buffer, 0, self._room)
            if start is None and min(len(buffer), self._room) >= TELLING:
                if not self._may_lack_head():
                    raise _not_http()
                return self._start_without_head()
            end = start and END_OF_HEAD.search(buffer, max(searched, start.end()), self._room)
            if start is None or end is None:
                if len(buffer) > self._room:
                    detail = "The response's headers are larger than the limit."
                    raise FetchError(Reason.HEADER_SIZE, detail, retry=False)
                return b""
            size = end.end()
            raw = bytes(buffer[start.end() : size])
            del buffer[:size]
            self._room -= size
            head = parse_head(raw)
            if head is None:
                raise _not_http()
            if not head.is_interim:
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
        self._blanks += buffer[:count]
        del buffer[:count]
        self._room -= count

    def _may_lack_head(self) -> bool:
        if self._headless is Headless.NEVER or self.interim:
            return False
        is_known = type_of_bytes(bytes(self._buffer[:TELLING])) not in (TEXT, BINARY)
        return is_known or self._headless is Headless.ALWAYS

    def _is_short_body(self) -> bool:
        """Whether the few bytes that came before the close are a body, and no part of a head."""
        sent = bytes(self._buffer).upper()
        is_cut_head = b"HTTP".startswith(sent) or START_OF_HEAD.match(sent) is not None
        return not is_cut_head and self._may_lack_head()

    def _start_without_head(self) -> bytes:
        """Returns all that has come, which is the start of the payload."""
        self.head = implied_head(type_of_bytes(bytes(self._buffer[:TELLING])))
        payload = bytes(self._blanks + self._buffer)
        self._buffer.clear()
        return payload

    def _choose_framing(self, raw: bytes, head: Head) -> None:
        self.raw_head, self.head = raw, head
        connection = _tokens(head, "connection")
        lengths = _tokens(head, "content-length")
        codings = _tokens(head, "transfer-encoding")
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
            raw = _TRANSFER_ENCODING.sub(b"X-Crawler-Transfer-Encoding", raw)
            self.raw_head = _CONTENT_LENGTH.sub(b"X-Crawler-Content-Length", raw)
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


def _tokens(head: Head, name: str) -> list[str]:
    """What the fields of that name list between their commas, in lower case."""
    values = head.get_all(name)
    return [*map(str.strip, ",".join(values).lower().split(","))] if values else values


def _not_http() -> FetchError:
    return FetchError(Reason.BAD_RESPONSE, "The server's answer is not HTTP.", retry=False)
