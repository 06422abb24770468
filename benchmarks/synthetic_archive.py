"""Fills an archive with a Zipf mix of domains, through the product's own writer."""

import random
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path

from archiver.archive.core import Archive
from archiver.exchange import Body, Exchange
from archiver.warc.compose import payload_digest
from archiver.warc.ids import new_object_id
from archiver.warc.segment import Segment
from archiver.web.head import parse_head

_START = datetime(2026, 1, 1, tzinfo=UTC)
_EXTRA = {"Archiver-Collection": "default", "Archiver-Crawl": "c1", "Archiver-Hop": "page 3"}


def domain_at(rank: int) -> str:
    """Names are in no order of size, as on the web."""
    return f"site-{rank * 2654435761 % 2**32:08x}.org"


class Web:
    """The domain of rank n gets a share of 1/n. Bodies are random, so they do not compress."""

    def __init__(self, domains: int, mean_body: int, seed: int = 1) -> None:
        self._chance = random.Random(seed)
        self._domains = [domain_at(rank) for rank in range(1, domains + 1)]
        self._shares = [*accumulate(1 / rank for rank in range(1, domains + 1))]
        self._mean_body = mean_body

    def exchanges(self, day: int) -> Iterator[Exchange]:
        chance, time = self._chance, _START + timedelta(days=day)
        while True:
            (domain,) = chance.choices(self._domains, cum_weights=self._shares)
            path = f"/articles/{chance.randrange(100)}/{chance.getrandbits(40):x}.html"
            body = chance.randbytes(int(chance.expovariate(1 / self._mean_body)))
            head = (
                "HTTP/1.1 200 OK\r\nContent-Type: application/zip\r\n"
                f'ETag: "{chance.getrandbits(64):x}"\r\nContent-Length: {len(body)}\r\n\r\n'
            ).encode()
            request = f"GET {path} HTTP/1.1\r\nHost: {domain}\r\n\r\n".encode()
            time += timedelta(milliseconds=1)
            url, mime = f"https://{domain}{path}", "application/zip"
            yield Exchange(url, time, Body.of(body), mime, "GET", request, head, parse_head(head))

    def crawl_day(self, archive: Archive, day: int, size: float, segment_size: float) -> None:
        exchanges = self.exchanges(day)
        near = None if archive.store.remote else archive.store.location  # so that it is not copied
        while size > 0:
            with tempfile.TemporaryDirectory(dir=near) as folder:
                segment = Segment(Path(folder), new_object_id(), {}, 5)
                while segment.size < min(size, segment_size):
                    exchange = next(exchanges)
                    row = segment.write(exchange, payload_digest(exchange.body), _EXTRA, None)
                    row.title = f"A page of {row.domain}, number {self._chance.getrandbits(32)}"
                sha256 = segment.seal()
                archive.commit_segment(segment.id, segment.key, segment.path, sha256, segment.rows)
            size -= segment.size
