"""Sizes a crawl: first by plain arithmetic, then from what this product was measured to do."""

import math
from dataclasses import dataclass

# Rounded from docs/performance.md. The speeds are those of a worker on one core.
RESPONSES_A_SECOND = 840
BYTES_A_SECOND = 24e6
SEEN_BYTES = 10
QUEUED_BYTES = 95
HISTORY_BYTES = 220

_SERVER_BANDWIDTH = 1.25e9  # 10 Gbit/s


@dataclass(frozen=True)
class Estimate:
    pages_per_second: float
    storage_bytes: int
    bytes_per_second: float
    serial_fetchers: int
    workers: int
    workers_limited_by: str
    servers: int
    seen_bytes: int
    queue_bytes: int
    history_bytes: int


def estimate(
    pages: int, page_size: int, seconds_a_page: float, days: float, cores: int
) -> Estimate:
    rate = pages / (days * 86400)
    bandwidth = rate * page_size
    needs = {"responses": rate / RESPONSES_A_SECOND, "bytes": bandwidth / BYTES_A_SECOND}
    limit = max(needs, key=needs.__getitem__)
    workers = math.ceil(needs[limit])
    return Estimate(
        rate,
        pages * page_size,
        bandwidth,
        max(1, round(rate * seconds_a_page)),
        workers,
        limit,
        math.ceil(max(workers / cores, bandwidth / _SERVER_BANDWIDTH)),
        pages * SEEN_BYTES,
        pages * QUEUED_BYTES,
        pages * HISTORY_BYTES,
    )
