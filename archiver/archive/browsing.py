"""The addresses and the sites that a reader may show. Nothing hidden is in a list or a count."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from archiver.archive.blocks import Block, Blocks, host_of_pattern
from archiver.archive.choice import is_good, lost_since
from archiver.archive.erasures import list_erasures
from archiver.archive.reader import ArchiveReader
from archiver.archive.tombstones import read_tombstones
from archiver.capture import Capture
from archiver.catalog.addresses import (
    AddressSearch,
    Site,
    sum_sites,
    urls_holding,
)
from archiver.catalog.captures import Query
from archiver.catalog.erasing import rows_with
from archiver.catalog.references import reference_of
from archiver.catalog.search_rows import revisits_of

_AT_ONCE = 20_000
_MOST_FILLS = 4


@dataclass(frozen=True)
class Address:
    capture: Capture  # the one to open: the newest that is no error or redirect, if there is one
    title: str | None  # never that of an error page
    captures: int
    versions: int
    lost: Capture | None  # see `lost_since`

    @property
    def url(self) -> str:
        """As it was captured."""
        return self.capture.url


def histories(reader: ArchiveReader, urls: Sequence[str]) -> dict[str, list[Capture]]:
    """The visible captures of exactly these URLs, oldest first. One that has none is left out."""
    found = defaultdict(list)
    for row in sorted(reader.of_urls(urls), key=lambda row: row.time):
        found[row.url].append(row)
    return dict(found)


def _address(search: AddressSearch, history: list[Capture]) -> Address | None:
    """None if only hidden captures matched."""
    covered = [*filter(search.covers, history)]
    if not any(map(search.matches, covered)):
        return None
    saved = [*filter(is_good, covered)]
    title = next((row.title for row in reversed(saved) if row.title), None)
    versions = len({row.digest for row in saved if row.digest})
    return Address((saved or covered)[-1], title, len(covered), versions, lost_since(history))


def addresses(
    reader: ArchiveReader, search: AddressSearch, skip: int, most: int
) -> tuple[list[Address], bool]:
    """A page of the URLs that match, and whether more follow.

    A URL that is not blocked, but has only hidden captures, leaves the page shorter.
    """
    blocks = reader.blocks
    asked = needed = skip + most + 1
    for _ in range(_MOST_FILLS):  # blocked URLs take no place on a page
        found = reader.matching_urls(search, asked)
        urls = [url for url in found if not blocks.hides(url)]
        if len(urls) >= needed or len(found) < asked:
            break
        asked *= 64
    page = urls[skip : skip + most]
    rows = histories(reader, page)
    listed = (_address(search, rows.get(url, [])) for url in page)
    return [address for address in listed if address], len(urls) >= needed


def _parts(items: Iterable[str]) -> Iterator[list[str]]:
    rest = iter(items)
    while part := [*islice(rest, _AT_ONCE)]:
        yield part


def _domains_with_hidden_captures(reader: ArchiveReader) -> set[str]:
    """And perhaps some others."""
    catalog, blocks = reader.archive.catalog, reader.blocks
    store, ids = reader.archive.store, {b.erasure for b in blocks.entries if b.erasure}
    named = [block for block in blocks.entries if block.hide and not block.erasure]
    for erasure in list_erasures(store) if ids else ():
        if erasure.id in ids and erasure.pattern:
            named.append(Block(erasure.pattern, True, erasure.ordered))
            if not erasure.copies:  # so its pattern names all that it takes
                ids.remove(erasure.id)
    rest = rows_with(catalog, "day", read_tombstones(store, ids).days) if ids else ()
    domains = {row.domain for row in rest if blocks.is_being_erased(row)}
    hosts, hides = {host_of_pattern(block.pattern) for block in named}, Blocks(named).hides
    # One pass over all URLs is quicker than one for each of many hosts.
    for host in hosts if len(hosts) < 10 and "" not in hosts else [""]:
        for urls in _parts(filter(hides, urls_holding(catalog, host))):
            rows = [*catalog.of_urls(urls)]
            originals = [row for row in rows if not reference_of(row)]
            domains.update(row.domain for row in rows)
            domains.update(row.domain for row in revisits_of(catalog, originals))
    return domains


def sites(reader: ArchiveReader) -> dict[str, Site]:
    """Each domain that has a visible capture, by name. It scans the catalog."""
    query = Query(collection=reader.published.names or None)
    found = {site.name: site for site in sum_sites(reader.archive.catalog, query)}
    for names in _parts(_domains_with_hidden_captures(reader)):
        for name in names:
            found.pop(name, None)
        for row in reader.find(replace(query, domain=tuple(names)), ordered=False):
            _, count, first, last = found.get(row.domain) or (row.domain, 0, row.time, row.time)
            span = min(first, row.time), max(last, row.time)
            found[row.domain] = Site(row.domain, count + 1, *span)
    return found
