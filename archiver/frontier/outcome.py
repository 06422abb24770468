"""Tells whether a crawl that has ended got anywhere, and if not, why."""

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord, read_crawl
from archiver.catalog.table import literal
from archiver.errors import ArchiverError

_SHOWN = 5


def check_seeds(archive: Archive, record: CrawlRecord) -> None:
    ended = read_crawl(archive.store, record.collection, record.id)
    if ended is None or ended.outcome != "failed":
        return
    mine = f"collection = {literal(record.collection)} AND crawl = {literal(record.id)}"
    # Seeds have no referrer, and what they redirect to comes next.
    order = f'ORDER BY referrer IS NOT NULL, outcome, "time" LIMIT {_SHOWN}'
    entries = [*archive.log.rows(f"{mine} AND reason <> 'error-page' {order}")]
    lines = [f"  {e.url}: {e.reason}" + (f". {e.detail}" if e.detail else "") for e in entries]
    raise ArchiverError("\n".join(["No seed could be captured:", *lines]))
