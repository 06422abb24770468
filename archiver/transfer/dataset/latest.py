"""Chooses each URL's newest good version."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from archiver.capture import Capture
from archiver.transfer.dataset.versions import Version, by_time, content_status, sorted_versions

IsPart = Callable[[Capture], bool | None]  # as `ArchiveReader.is_part`


def _address(row: Capture) -> str:
    """The key tells apart the answers to POSTs with different bodies."""
    return f"{row.surt}\0{row.url}"


def _is_good(version: Version, any_status: bool) -> bool:
    content = version.content
    if content.truncated or content.method in ("HEAD", "OPTIONS") or not version.has_payload:
        return False
    return any_status or content_status(content) in (None, 200, 203, 206)  # FTP has no status


def _newest(oldest_first: Iterable[Version], is_part: IsPart) -> Version | None:
    # A player asks for many ranges, of which only the longest can be the whole file.
    page = longest = None
    for version in oldest_first:
        if version.content.status != 206:
            page = version
        elif longest is None or version.content.size >= longest.content.size:
            longest = version
    if longest is None or (page and page.capture.time > longest.capture.time):
        return page
    match is_part(longest.capture):
        case True:
            return page
        case False:
            return longest
    return page or longest  # it is cold, and may be all there is


def latest(versions: Iterable[Version], is_part: IsPart, any_status: bool) -> Iterator[Version]:
    """A good version is whole, and is no error or redirect unless `any_status`."""
    good = (version for version in versions if _is_good(version, any_status))
    with sorted_versions(good, lambda row: f"{_address(row)}\0{by_time(row)}") as in_order:
        for _, of_url in groupby(in_order, lambda version: _address(version.capture)):
            if newest := _newest(of_url, is_part):
                yield newest
