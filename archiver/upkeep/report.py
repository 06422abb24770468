"""What was fetched, what is stored, where the difference went, and what keeping it costs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.layout import DATA_PREFIXES
from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Query
from archiver.catalog.sums import CaptureSums, Depended, Repeat
from archiver.config.settings import Settings
from archiver.store.base import ObjectInfo
from archiver.store.prices import Prices, load_prices
from archiver.upkeep.dense_saving import DenseSaving, estimate_dense_saving

_INDEX_PREFIXES = ("index/", "catalog/", "log/", "text/", "links/", "opt_outs/")


@dataclass
class Sizes:
    """Fetched, less the two savings, is stored. Headers and requests count against the savings."""

    captures: int = 0
    revisits: int = 0
    bytes_fetched: int = 0  # payloads as sent; a 304 counts as its original
    bytes_stored: int = 0
    saved_by_compression: int = 0
    saved_by_dedup: int = 0

    def add(self, revisit: bool, captures: int, fetched: int, stored: int) -> None:
        """Counts more captures. What revisits save is dedup's, and the rest is compression's."""
        self.captures += captures
        self.bytes_fetched += fetched
        self.bytes_stored += stored
        if revisit:
            self.revisits += captures
            self.saved_by_dedup += fetched - stored
        else:
            self.saved_by_compression += fetched - stored


@dataclass
class ClassUse:
    objects: int = 0
    bytes: int = 0
    usd_per_month: float = 0.0


@dataclass
class StorageReport:
    total: Sizes = field(default_factory=Sizes)
    media_types: dict[str, Sizes] = field(default_factory=dict)  # the largest stored first
    most_repeated: list[Repeat] = field(default_factory=list)
    saved_most: list[Repeat] = field(default_factory=list)
    most_dependants: list[Depended] = field(default_factory=list)
    storage_classes: dict[str, ClassUse] = field(default_factory=dict)
    prices_date: str = ""
    dense_saving: DenseSaving | None = None

    @property
    def usd_per_month(self) -> float:
        """The price of all storage classes together."""
        return sum(use.usd_per_month for use in self.storage_classes.values())

    def to_json(self) -> dict[str, Any]:
        """The fields that `report --json` prints."""
        parts = asdict(self)
        return {**parts.pop("total"), "usd_per_month": self.usd_per_month, **parts}


def _add_sizes(report: StorageReport, chosen: CaptureSums) -> None:
    by_type: dict[str, Sizes] = {}
    for mime, revisit, sums in chosen.by_media_type():
        for sizes in (report.total, by_type.setdefault(mime or "unknown", Sizes())):
            sizes.add(revisit, sums.captures, sums.fetched, round(sums.stored))
    report.media_types = dict(sorted(by_type.items(), key=lambda p: (-p[1].bytes_stored, p[0])))


def _add_top_lists(
    report: StorageReport, reader: ArchiveReader, chosen: CaptureSums, top: int
) -> None:
    repeated, saving = chosen.repeats(top)
    if reader.hides_any:
        named = reader.archive.catalog.of_urls({repeat.url for repeat in repeated + saving})
        shown = {(row.url, row.digest) for row in reader.visible(named)}
        repeated = [repeat for repeat in repeated if (repeat.url, repeat.digest) in shown]
        saving = [repeat for repeat in saving if (repeat.url, repeat.digest) in shown]
    report.most_repeated, report.saved_most = repeated, saving
    report.most_dependants = [d for d in chosen.most_depended_on(top) if not reader.hides(d.url)]


def _objects(archive: Archive, prefixes: tuple[str, ...]) -> Iterator[ObjectInfo]:
    for prefix in prefixes:
        yield from archive.store.list(prefix)


def _add_storage(
    report: StorageReport, archive: Archive, part: CaptureSums | None, prices: Prices
) -> list[tuple[str, str]]:
    """The whole archive pays for all that it holds, and a part for its share of each object.

    Gives, for each folder with objects that are not hot, the first and last of their keys.
    """
    cold: dict[str, tuple[str, str]] = {}
    shares = part.stored_by_object() if part else None
    counts: Counter[str] = Counter()
    sizes: dict[str, tuple[float, float]] = {}
    for info in _objects(archive, DATA_PREFIXES + (() if part else _INDEX_PREFIXES)):
        if not info.is_hot:
            folder = info.key.partition("/")[0]
            cold[folder] = cold.get(folder, (info.key,))[0], info.key
        size = info.size if shares is None else shares.get(info.key, 0)
        if size:
            counts[info.storage_class] += 1
            total, objects = sizes.get(info.storage_class, (0, 0))
            sizes[info.storage_class] = total + size, objects + size / max(info.size, size)
    for name, (size, objects) in sorted(sizes.items()):
        cost = prices.monthly(name, size, objects)
        report.storage_classes[name] = ClassUse(counts[name], round(size), cost)
    return [*cold.values()]


def build_report(
    archive: Archive, settings: Settings, query: Query, top: int = 10, *, sample: bool = False
) -> StorageReport:
    """Reads the catalog and lists the store. With `sample`, it reads a few hot captures too.

    Hidden URLs are never named.
    """
    prices = load_prices(settings)
    catalog = archive.catalog.pinned() if archive.catalog.delta() is not None else archive.catalog
    report, chosen = StorageReport(prices_date=prices.date), CaptureSums(catalog, query)
    _add_sizes(report, chosen)
    if top and report.total.captures:
        _add_top_lists(report, ArchiveReader(archive), chosen, top)
    cold = _add_storage(report, archive, None if query == Query() else chosen, prices)
    if sample and report.total.captures:
        report.dense_saving = estimate_dense_saving(archive, settings, query, cold)
    return report
