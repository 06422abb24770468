"""Tells whether a crawl that has ended got anywhere, and if not, why."""

import heapq

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord, read_crawl
from archiver.errors import ArchiverError
from archiver.reasons import Reason

_SHOWN = 5


def check_seeds(archive: Archive, record: CrawlRecord) -> None:
    """Raises an ArchiverError with the first causes if the crawl has ended and reached no seed."""
    ended = read_crawl(archive.store, record.collection, record.id)
    if ended is None or ended.outcome != "failed":
        return
    entries = archive.log.of_crawl(record.collection, record.id)
    causes = (entry for entry in entries if entry.reason != Reason.ERROR_PAGE)
    # Seeds have no referrer, and what they redirect to comes next.
    first = heapq.nsmallest(_SHOWN, causes, lambda e: (e.referrer is not None, e.outcome, e.time))
    lines = [f"  {e.url}: {e.reason}" + (f". {e.detail}" if e.detail else "") for e in first]
    raise ArchiverError("\n".join(["No seed could be captured:", *lines]))
