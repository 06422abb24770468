"""The URLs that a crawl left out, and that it has not captured since."""

from collections.abc import Callable

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord
from archiver.catalog.captures import Query
from archiver.catalog.crawl_log import LogEntry
from archiver.policy.gaps import is_gap


def is_missed(entry: LogEntry) -> bool:
    """Whether the entry stands for a gap, and not for somebody's choice."""
    return is_gap(entry.outcome, entry.reason, is_seed=entry.referrer is None)


def still_missing(
    archive: Archive, record: CrawlRecord, chosen: Callable[[LogEntry], bool] = is_missed
) -> dict[str, LogEntry]:
    """The last chosen entry of each URL, by URL, unless the crawl has a capture that mends it."""
    entries: dict[str, LogEntry] = {}
    for entry in archive.log.of_crawl(record.collection, record.id):
        if chosen(entry) and (entry.url not in entries or entry.time > entries[entry.url].time):
            entries[entry.url] = entry
    if entries:
        query = Query(collection=record.collection, crawl=record.id)
        for url, time, _ in archive.catalog.visits(query):
            # A failure is logged after its own capture, if it has one, such as of an error page.
            found = entries.get(url)
            if found and (
                time > found.time or (found.outcome == "skipped" and not is_missed(found))
            ):
                del entries[url]
    return entries
