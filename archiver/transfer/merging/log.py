"""Merges the crawl log.

An entry keeps the id of the segment that it came with, and a segment's entries are added all at
once. So those ids tell what an archive lacks, by whatever way it got the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from archiver.archive.core import Archive
from archiver.archive.tombstones import Tombstones
from archiver.catalog.crawl_log import LogEntry

_ENTRIES = 100_000  # in one commit, unless one segment has more
_SEGMENTS = 2000


def _groups(sizes: dict[str, int]) -> Iterator[list[str]]:
    group: list[str] = []
    total = 0
    for segment, size in sorted(sizes.items()):
        if group and (total + size > _ENTRIES or len(group) >= _SEGMENTS):
            yield group
            group, total = [], 0
        group.append(segment)
        total += size
    if group:
        yield group


def _without(urls: set[str], entries: Iterator[LogEntry]) -> Iterator[LogEntry]:
    for entry in entries:
        if entry.url not in urls:
            yield replace(entry, referrer=None) if entry.referrer in urls else entry


def copy_log(
    source: Archive, target: Archive, erased: Tombstones, confirm: Callable[[], None]
) -> int:
    """Gives the number of entries that were added. None names the URL of an erased capture."""
    held = target.log.segment_sizes()
    lacking = {name: size for name, size in source.log.segment_sizes().items() if name not in held}
    if not lacking:
        return 0
    urls = {row.url for row in source.catalog.on_days(erased.days) if erased.covers(row)}
    count = 0
    for segments in _groups(lacking):
        if entries := [*_without(urls, source.log.of_segments(segments))]:
            confirm()
            target.log.append(entries)
            count += len(entries)
    return count
