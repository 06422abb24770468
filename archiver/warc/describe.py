"""Derives catalog rows from records, so that the WARC files alone can rebuild the catalog."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

from archiver.capture import CAPTURE_TYPES, Capture
from archiver.capture import HTML as HTML
from archiver.errors import DamageError, UsageError
from archiver.times import from_iso, from_micros, parse_time
from archiver.warc.payload import dechunked
from archiver.warc.record import MAYBE_TRUNCATED, Record, target_of
from archiver.warc.rendering import RENDERED, rendering_among
from archiver.web.document import parse
from archiver.web.head import Head, media_type
from archiver.web.request_key import keyed_request
from archiver.web.signatures import type_of_bytes
from archiver.web.urls import domain_of, normalize, surt_of

IMPORTED = "imported"


def _time(text: str | None) -> datetime | None:
    if text:
        # Digits alone are a CDX time, though Python would read some of them as ISO.
        with suppress(ValueError, OverflowError, UsageError):
            return parse_time(text[:14]) if text.isdigit() else from_iso(text.upper())
        with suppress(UsageError):
            return parse_time(text)
        with suppress(ValueError, OverflowError):
            return from_iso(parsedate_to_datetime(text).isoformat())
    return None


def _whole(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 19 else None


def describe(fields: dict[str, str], head: Head | None, size: int, domain: str = "") -> Capture:
    """A row without its place, method and title. `fields` has lower-case names."""
    get = fields.get
    url = target_of(get("warc-target-uri", ""))
    kind, _, depth = get("archiver-hop", "").partition(" ")
    row = Capture(
        url,
        surt_of(url) if url else "",
        domain or domain_of(normalize(url) or ""),
        _time(get("warc-date")) or from_micros(0),
        get("warc-type", ""),
        get("warc-record-id", ""),
        get("archiver-collection", IMPORTED),
        get("archiver-crawl", IMPORTED),
        digest=get("warc-payload-digest"),
        size=size,
        kind=kind or None,
        depth=_whole(depth),
        unverified=get("archiver-unverified"),
        reconstructed="archiver-reconstructed" in fields,
        caused_by=get("archiver-caused-by"),
    )
    if head is None or head.implied:
        row.mime = media_type(get("content-type"))
    else:
        row.status = head.status
        row.mime = media_type(head.content_type)
        # With these, the next crawl would be told "not modified", and keep a cut body for ever.
        if MAYBE_TRUNCATED.lower() not in fields:
            row.etag = head.get("etag")
            row.last_modified = head.get("last-modified")
        row.location = head.get("location") if 300 <= head.status < 400 else None
    if row.type == "revisit":
        row.refers_to = get("warc-refers-to")
        row.refers_to_url = target_of(get("warc-refers-to-target-uri", "")) or None
        row.refers_to_time = _time(get("warc-refers-to-date"))
        row.size = _whole(get("archiver-payload-length")) or 0
        row.mime = get("archiver-payload-type", row.mime)
    else:
        row.truncated = get("warc-truncated")
    return row


def describe_request(row: Capture, request: bytes) -> None:
    """Gives the row its method and, unless that is GET, a key that tells its body from others."""
    row.method = request[:24].partition(b" ")[0].decode("latin-1") or None
    if row.method != "GET" and row.url and (keyed := keyed_request(request)):
        row.surt = keyed.key(row.url)


def _links(record: Record) -> list[str]:
    links = record.fields.get("warc-concurrent-to", "").split()
    if record.type == "metadata":
        links += record.fields.get("warc-refers-to", "").split()
    return links


def _belongs(record: Record, group: list[Record]) -> bool:
    types = {other.type for other in group}
    if len(group) >= 16 or (record.type in CAPTURE_TYPES and not types.isdisjoint(CAPTURE_TYPES)):
        return False
    if record.inner_offset is not None and record.offset != group[0].offset:
        return False
    links = _links(record)
    if any(other.id in links or record.id in _links(other) for other in group):
        return True
    # Some writers link nothing, and only put a request next to its response.
    pair = {record.type, *types}
    unlinked = len(group) == 1 and not links and not _links(group[0])
    return unlinked and record.url == group[0].url and len(pair) == 2 and "request" in pair


def group_records(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Neighbours that make one exchange. The last whole ones come before any DamageError."""
    group: list[Record] = []
    try:
        for record in records:
            if group and not _belongs(record, group):
                yield group
                group = []
            group.append(record)
    except DamageError:
        if group:
            yield group
        raise
    if group:
        yield group


def main_record(group: list[Record]) -> Record:
    """The capture among the records of an exchange, or else the first of them."""
    return next((record for record in group if record.type in CAPTURE_TYPES), group[0])


def describe_group(group: list[Record], key: str, *, titles: bool = True) -> Capture:
    """The whole row of an exchange. With `titles`, a page is parsed for its title."""
    main, first, last = main_record(group), group[0], group[-1]
    head, skip = main.split()
    if main.type == "revisit":
        head = head or last.last_head()
    row = describe(main.fields, head, main.block.size - skip)
    if head is None and row.type == "response" and row.mime == "application/http":
        row.mime = type_of_bytes(next(main.block.chunks(), b""))
    row.object, row.offset, row.length = key, main.offset, main.length
    row.span_offset, row.span_length = first.offset, last.offset + last.length - first.offset
    if first.inner_offset is not None:
        row.inner_offset = first.inner_offset
        row.inner_length = sum(record.inner_length or 0 for record in group)
    for record in group:
        if record.type == "request":
            describe_request(row, next(record.block.chunks(), b""))
    if titles and row.mime in HTML and row.type in ("response", "resource"):
        document = parse(row.url, head, row.mime, dechunked(main))
        row.title, row.description = document.title, document.description
    if RENDERED.lower() in main.fields and (rendering := rendering_among(group)):
        rendering.describe(row)
    return row
