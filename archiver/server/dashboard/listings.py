"""What takes too long to look up for each page: the sites, and each crawl's name and counts."""

import threading
from collections.abc import Iterable
from concurrent.futures import wait
from dataclasses import dataclass
from functools import lru_cache

from archiver.archive import browsing
from archiver.archive.crawls import CrawlRecord, crawl_objects, list_crawls
from archiver.archive.lookup import Lookup
from archiver.archive.reader import ArchiveReader
from archiver.archive.setups import read_setup
from archiver.archive.tombstones import erasure_ids
from archiver.capture import Capture
from archiver.catalog import answers
from archiver.catalog.addresses import AddressSearch, Site
from archiver.catalog.answers import AnswerCount, CaptureCount, Crawl
from archiver.catalog.captures import Query
from archiver.display import plural
from archiver.server.background import Refreshed
from archiver.server.dashboard import labels
from archiver.server.dashboard.activity import OUTCOMES, Reasons
from archiver.store.base import ObjectInfo
from archiver.times import timestamp
from archiver.web.urls import split_url

_RECENT = 500  # more than the overview lists, which takes few of each site
_UNTIL_A_CHANGE = float("inf")
_FIRST_WAIT = 60
_QUICKLY_SCANNED = 200_000  # captures whose titles and addresses take a tenth of a second to search
_SEARCH_PATIENCE = 0.2
_SCANS = threading.Semaphore(4)  # nobody waits for them, so nothing else would limit their number
Addresses = tuple[list[browsing.Address], bool]


@dataclass(frozen=True)
class Holdings:
    sites: dict[str, Site]
    collections: list[str]
    recent: list[Capture]  # pages
    captures: int


@dataclass(frozen=True)
class Tally:
    """What a crawl has committed."""

    stored: CaptureCount
    reasons: Reasons


def key_of(record: CrawlRecord) -> Crawl:
    """What tells a crawl from all others."""
    return record.collection, record.id


def _named(seeds: Iterable[str]) -> str:
    places = (split_url(seed)[1:3] for seed in seeds)
    hosts = [*dict.fromkeys(":".join(filter(None, p)).removeprefix("www.") for p in places if p[0])]
    if len(hosts) > 2:
        return f"{labels.address(hosts[0])} and {plural(len(hosts) - 1, 'more site')}"
    return " and ".join(map(labels.address, hosts))


class Listings:
    """It holds for one set of blocks and erasures. After a commit, a page may show the last."""

    def __init__(self, reader: ArchiveReader, lookup: Lookup, erasures: list[str]) -> None:
        self._reader, self._lookup, self._archive = reader, lookup, reader.archive
        self._last_erasure = max(erasures, default="")  # an id begins with its time
        self._records = Refreshed(self._read_records, life=0)
        self._objects: list[ObjectInfo] = []
        self._holdings = Refreshed(self._read_holdings, _UNTIL_A_CHANGE)
        self._all_names = Refreshed(self._read_names, _UNTIL_A_CHANGE)
        self._tallies = Refreshed(
            lambda: self._count([*map(key_of, self._listed)]), _UNTIL_A_CHANGE
        )
        self._listed: list[CrawlRecord] = []
        self._names: dict[tuple[str, str, int], str] = {}
        self._details = lru_cache(256)(self._read_details)
        self._searches = lru_cache(64)(self._new_search)

    def holdings(self, patience: float) -> Holdings | None:
        """None while they are first counted."""
        self._lookup.refresh()
        return self._holdings.get(patience, self._lookup.edition)

    def _read_holdings(self) -> Holdings:
        reader, catalog = self._reader, self._archive.catalog
        sites = browsing.sites(reader)
        names = sorted(name for name in catalog.collections() if name in reader.published)
        last = max((site.last for site in sites.values()), default=None)
        query = Query(collection=reader.published.names or None)
        pages = catalog.newest_pages(query, last.date().isoformat(), _RECENT) if last else []
        captures = sum(site.captures for site in sites.values())
        return Holdings(sites, names, [*reader.visible(pages)], captures)

    def addresses(self, search: AddressSearch, skip: int, most: int) -> tuple[Addresses, bool]:
        """As `browsing.addresses`, and whether a large archive is still being searched."""
        holdings = self.holdings(0)
        if holdings is None or holdings.captures < _QUICKLY_SCANNED:
            return browsing.addresses(self._reader, search, skip, most), False
        found, edition = self._searches(search, skip, most), self._lookup.edition
        is_done = wait([found.start(edition)], _SEARCH_PATIENCE).done
        return found.get(0, edition) or ([], False), not is_done

    def _new_search(self, search: AddressSearch, skip: int, most: int) -> Refreshed[Addresses]:
        def scan() -> Addresses:
            with _SCANS:
                return browsing.addresses(self._reader, search, skip, most)

        return Refreshed(scan, _UNTIL_A_CHANGE)

    def _read_records(self) -> list[CrawlRecord]:
        """An open page asks every two seconds, and S3 charges for each record that is read."""
        store = self._archive.store
        if (objects := crawl_objects(store)) != self._objects:
            self._listed = list_crawls(store, collections=self._reader.published)
            self._objects = objects
        return self._listed

    def records(self, patience: float = 0.1) -> list[CrawlRecord]:
        """The latest crawls, newest first."""
        found = self._records.get(patience)
        return (self._records.get(_FIRST_WAIT) or []) if found is None else found

    def name(self, record: CrawlRecord) -> str:
        """The sites of the crawl's seeds, or else its collection."""
        key = (*key_of(record), len(record.steering))
        name = self._names.get(key)
        if name is None:
            name = _named(url for url in self._seeds(record) if not self._reader.hides(url))
            if name or record.ended:
                self._names[key] = name
        return name or record.collection

    def _seeds(self, record: CrawlRecord) -> list[str]:
        """An erasure leaves the seeds that were typed, so then only what is still held counts."""
        archive, reader = self._archive, self._reader
        if self._last_erasure < timestamp(record.start_time) and (
            setup := read_setup(archive.store, *key_of(record))
        ):
            return [*setup.seeds, *(u for step in record.steering for u in step.get("seeds", ()))]
        rows = archive.catalog.of_seeds(Query(collection=record.collection, crawl=record.id))
        entries = reader.visible_entries(answers.seed_entries(archive.log, key_of(record)))
        return sorted({*(row.url for row in reader.visible(rows)), *(e.url for e in entries)})

    def _read_names(self) -> dict[Crawl, str]:
        return {key_of(record): self.name(record) for record in self._listed}

    def _records_mark(self) -> str:
        return repr([(key_of(r), r.ended, len(r.steering)) for r in self._listed])

    def names(self, patience: float) -> dict[Crawl, str]:
        """Those of the last `records`, as far as they are known in time."""
        return self._all_names.get(patience, self._records_mark()) or {}

    def _tables_mark(self) -> str:
        self._lookup.refresh()
        log = self._archive.log.delta()
        return f"{self._lookup.edition} {log and (log.metadata().id, log.version())}"

    def _count(self, crawls: list[Crawl]) -> dict[Crawl, Tally]:
        if not crawls:
            return {}
        catalog = self._archive.catalog
        stored, found = answers.count_captures(catalog, crawls), {}
        for crawl, troubles in answers.count_troubles(catalog, self._archive.log, crawls).items():
            reasons = {
                o: [(t.reason, t.urls) for t in troubles if t.outcome == o] for o in OUTCOMES
            }
            found[crawl] = Tally(stored.get(crawl, CaptureCount()), reasons)
        return found

    def tallies(self, patience: float) -> dict[Crawl, Tally]:
        """Those of the last `records`, as far as they are known in time."""
        return self._tallies.get(patience, self._tables_mark() + self._records_mark()) or {}

    def details(self, record: CrawlRecord) -> tuple[Tally, list[AnswerCount]]:
        """As the tables are now."""
        return self._details(key_of(record), self._tables_mark())

    def _read_details(self, crawl: Crawl, _mark: str) -> tuple[Tally, list[AnswerCount]]:
        tally = self._count([crawl])[crawl]
        return tally, answers.count_answers(self._archive.catalog, crawl)


class CurrentListings:
    """Starts anew when anything is hidden or erased, so that no stale list can show it."""

    def __init__(self, reader: ArchiveReader, lookup: Lookup) -> None:
        self._reader, self._lookup = reader, lookup
        self._kept: tuple[object, Listings] | None = None
        self._lock = threading.Lock()

    def __call__(self) -> Listings:
        erasures = erasure_ids(self._reader.archive.store)
        mark = [block for block in self._reader.blocks.entries if block.hide], erasures
        with self._lock:
            if self._kept is None or self._kept[0] != mark:
                self._kept = mark, Listings(self._reader, self._lookup, erasures)
            return self._kept[1]
