"""A WARC record as read, and the names that the standard and this product give its parts."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from archiver.exchange import Body
from archiver.web.head import END_OF_HEAD, START_OF_HEAD, Head, parse_head

IDENTICAL_PAYLOAD = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
HEADS = b"http-head: "  # opens a metadata record that holds 1xx and 304 heads, as they were sent
REPAIRED = "Archiver-Repaired"  # the field that says what `import` had to put right in a header
LOOSE_END_OF_HEAD = re.compile(rb"\n\r{0,2}\n")  # text mode on Windows can double the CR
MAYBE_TRUNCATED = "Archiver-Maybe-Truncated"  # why a body that looks whole may not be
_USUAL_STATUS_LINE = re.compile(rb"[ \t]*(?:HTTP/\d(?:\.\d)?|ICY)[ \t]+\d{3}(?!\d)", re.I)
_BLANKS = re.compile(rb"[\r\n \t]*+")
_DOUBLED_CR = re.compile(rb"[^\r\n]*+\r\r\n")
_BY_CONTENT = "<urn:sha256:"


@dataclass(slots=True)
class Record:
    """Whole: its framing and the checksum of its gzip member were found right."""

    header: bytes  # as stored, blank line included
    fields: dict[str, str]  # by lower-case name
    block: Body
    offset: int = 0  # of its gzip member or zstd frame
    length: int = 0
    inner_offset: int | None = None  # in a zstd frame, where it lies in the decoded bytes
    inner_length: int | None = None
    strict: bool = False  # see `strictly_read`

    @property
    def type(self) -> str:
        """Its WARC-Type, or the empty string."""
        return self.fields.get("warc-type", "")

    @property
    def id(self) -> str:
        """Its WARC-Record-ID, or the empty string."""
        return self.fields.get("warc-record-id", "")

    @property
    def content_id(self) -> str:
        """The id in the row of an imported record whose own is missing, or is another's too."""
        digest = hashlib.sha256()
        for piece in self.serialized():
            digest.update(piece)
        return f"{_BY_CONTENT}{digest.hexdigest()}>"

    def answers_to(self, record_id: str) -> bool:
        """Whether this is the record that a row names."""
        return self.id == record_id or (is_content_id(record_id) and self.content_id == record_id)

    @property
    def url(self) -> str:
        """Its WARC-Target-URI, or the empty string."""
        return target_of(self.fields.get("warc-target-uri", ""))

    @property
    def repaired(self) -> str | None:
        """What was wrong with its header when it was imported."""
        return self.fields.get(REPAIRED.lower())

    def split(self) -> tuple[Head | None, int]:
        """The HTTP response head that opens the block, if any, and where the payload starts."""
        if self.type not in ("response", "revisit"):
            return None, 0
        start = next(self.block.chunks(), b"")
        is_http = self.url[:6].lower().startswith(("http:", "https:"))
        if is_http and not self.strict and (found := self._split_as_a_browser(start)):
            return found
        if not _USUAL_STATUS_LINE.match(start):
            return None, 0
        # A writer that doubled the CR in a record's header may have done so in its block.
        end = (LOOSE_END_OF_HEAD if self.repaired else END_OF_HEAD).search(start)
        size = end.end() if end else len(start)
        return parse_head(start[:size]), size

    def _split_as_a_browser(self, start: bytes) -> tuple[Head | None, int] | None:
        """The last head that is complete, past stray bytes and any `100 Continue`."""
        found, at = None, 0
        while blanks := _BLANKS.match(start, at):
            opening = START_OF_HEAD.match(start, blanks.end())
            if opening is None:
                break
            at = opening.end()
            # Our own crawler has ended the head where a browser would.
            doubled = _DOUBLED_CR.match(start, at) and "archiver-crawl" not in self.fields
            end = (LOOSE_END_OF_HEAD if doubled or self.repaired else END_OF_HEAD).search(start, at)
            head = end and parse_head(start[at : end.end()])
            if end is None or head is None:
                break
            found, at = (head, end.end()), end.end()
            if not head.is_interim:
                break
        return found

    def strictly_read(self) -> "Record | None":
        """The record as it is read by a tool that knows no odd heads, if that has another payload.

        Release 0.1.0 was such a tool, so its digests of imported records may be of that payload.
        """
        strict = replace(self, strict=True)
        return strict if strict.split()[1] != self.split()[1] else None

    def last_head(self) -> Head | None:
        """The last of the heads that one of our metadata records holds."""
        start = next(self.block.chunks(), b"")
        if self.type != "metadata" or not start.startswith(HEADS):
            return None
        heads = END_OF_HEAD.split(start.removeprefix(HEADS))
        return parse_head(heads[-2]) if len(heads) > 1 else None

    def payload(self) -> Iterator[bytes]:
        """What follows the HTTP head, exactly as stored."""
        skip = self.split()[1]
        for chunk in self.block.chunks():
            if piece := chunk[skip:]:
                yield piece
            skip = 0

    def serialized(self) -> Iterator[bytes]:
        """The record's uncompressed bytes."""
        yield self.header
        yield from self.block.chunks()
        yield b"\r\n\r\n"


def target_of(value: str) -> str:
    """WARC 1.0's grammar led wget to put URIs between angle brackets; others leave spaces in."""
    if value.startswith("<") and value.endswith(">"):
        value = value[1:-1]
    return value.replace(" ", "%20")


def is_content_id(record_id: str) -> bool:
    """Whether a row's id is a `Record.content_id`, and not one that the record gives."""
    return record_id.startswith(_BY_CONTENT)
