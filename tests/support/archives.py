"""Builds archives through the product's own writer, for tests that need no crawl."""

import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from archiver.exchange import Body, Exchange
from archiver.warc.compose import Original, payload_digest
from archiver.warc.ids import new_object_id
from archiver.warc.rendering import CAUSED_BY, encode
from archiver.warc.segment import Segment
from archiver.web.head import media_type, parse_head


@dataclass
class Page:
    url: str
    body: bytes = b""
    time: datetime = datetime(2026, 1, 15, 12, tzinfo=UTC)
    mime: str = "text/html"
    status: int = 200
    headers: dict = field(default_factory=dict)
    original: object = None  # a Capture: write a revisit of it (with status 304, that kind)
    title: str | None = None
    rendering: object = None  # a Rendering
    caused_by: str | None = None
    sent: tuple | None = None  # the Content-Type and the body of a POST


def exchange_of(page):
    fields = {"Content-Type": page.mime, "Content-Length": len(page.body), **page.headers}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    raw = f"HTTP/1.1 {page.status} Fine\r\n{lines}\r\n".encode("latin-1")
    host, _, path = page.url.partition("://")[2].partition("/")
    request = f"GET /{path} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()
    if page.sent:
        mime, body = page.sent
        more = f"Content-Type: {mime}\r\nContent-Length: {len(body)}\r\n\r\n"
        request = b"POST" + request[3:-2] + more.encode() + body
    return Exchange(
        page.url,
        page.time,
        Body.of(page.body),
        media_type(page.mime),
        request=request,
        raw_head=raw,
        head=parse_head(raw),
    )


def add_segment(archive, pages, collection="default", crawl="c1"):
    """Commits one segment that holds `pages`, and gives their rows."""
    pages = list(pages)
    with tempfile.TemporaryDirectory() as folder:
        segment = Segment(Path(folder), new_object_id(pages[0].time), {}, 5)
        for page in pages:
            exchange, first = exchange_of(page), page.original
            extra = {"Archiver-Collection": collection, "Archiver-Crawl": crawl}
            if first and page.status == 304:
                extra["Archiver-Payload-Type"] = first.mime
                extra["Archiver-Payload-Length"] = str(first.size)
            original = first and Original(first.record_id, first.url, first.time, first.digest)
            if page.caused_by:
                extra[CAUSED_BY] = page.caused_by
            rendering = page.rendering and encode(page.rendering)
            digest = payload_digest(exchange.body)
            row = segment.write(exchange, digest, extra, original, rendering=rendering)
            row.title = row.title or page.title
        archive.commit_segment(segment.id, segment.key, segment.path, segment.seal(), segment.rows)
    return segment.rows
