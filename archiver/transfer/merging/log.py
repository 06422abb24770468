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


def _without(gone: set[tuple[str, str]], entries: Iterator[LogEntry]) -> Iterator[LogEntry]:
    """`gone` has the URL and the crawl of each erased capture that the source still holds."""
    urls = {url for url, _ in gone}
    for entry in entries:
        is_link_of_erased = entry.outcome == "skipped" and (entry.referrer, entry.crawl) in gone
        if entry.url not in urls and not is_link_of_erased:
            yield replace(entry, referrer=None) if entry.referrer in urls else entry


def copy_log(
    source: Archive, target: Archive, erased: Tombstones, confirm: Callable[[], None]
) -> int:
    """Gives the number of entries that were added. None names the URL of an erased capture."""
    held = target.log.segment_sizes()
    lacking = {name: size for name, size in source.log.segment_sizes().items() if name not in held}
    if not lacking:
        return 0
    gone = {(r.url, r.crawl) for r in source.catalog.on_days(erased.days) if erased.covers(r)}
    count = 0
    for segments in _groups(lacking):
        left = filter(None, map(erased.left_of, source.log.of_segments(segments)))
        if entries := [*_without(gone, left)]:
            confirm()
            target.log.append(entries)
            count += len(entries)
    return count
