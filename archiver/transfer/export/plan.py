"""What an export would read and restore, and what that would cost. Planning spends nothing."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from operator import add, attrgetter
from pathlib import Path
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.layout import RAW, STAGING
from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Query
from archiver.catalog.scratch.export_list import Span
from archiver.config.storage import StorageSettings
from archiver.store.base import NEEDS_RESTORE, ObjectInfo
from archiver.store.prices import GB, Prices, load_prices
from archiver.store.ranges import ranges
from archiver.transfer.dataset.filters import NO_FILTERS, Filters
from archiver.transfer.export.formats import FORMATS, ExportFormat
from archiver.transfer.export.selection import Selection
from archiver.transfer.export.text_selection import TextSelection


@dataclass(frozen=True, slots=True)
class Cost:
    """In dollars."""

    retrieval: float = 0.0
    requests: float = 0.0
    temporary_copy: float = 0.0
    egress: float = 0.0
    early_deletion: float = 0.0

    @property
    def total(self) -> float:
        """The sum of the parts."""
        return float(sum(_parts(self)))

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*map(add, _parts(self), _parts(other)))


_parts = attrgetter(*Cost.__slots__)


@dataclass(frozen=True, slots=True)
class Restore:
    key: str
    size: int
    cost: Cost


@dataclass(frozen=True)
class ExportPlan:
    query: Query
    made: datetime
    captures: int
    originals: int  # those of the captures that are there only for a revisit
    objects: int
    bytes_wanted: int
    restores: tuple[Restore, ...] = field(repr=False)  # still to be asked for
    pending: tuple[str, ...] = field(repr=False)  # under way, and paid for
    reading: Cost
    tier: str
    days: int
    hours: float
    cost_if_cold_usd: float  # if every object were in the class that `lifecycle` moves packs to
    prices_date: str
    hidden: int = 0
    unresolved: int = 0
    lost: int = 0
    not_pages: int = 0
    filters: Filters = NO_FILTERS
    left_out: dict[str, int] = field(default_factory=dict)  # by the name of the filter
    unjudged: int = 0  # captures that may yet be left out, since a filter must read them
    opted_out: int = 0
    opt_outs_unknown: int = 0
    cold: int = 0  # rows with no text since their files are cold, once they are written
    cursor: str = ""
    files: tuple[Path, ...] = ()  # once they are written. A manifest comes last

    @property
    def bytes_restored(self) -> int:
        """The size of the objects whose restores are still to be asked for."""
        return sum(restore.size for restore in self.restores)

    @property
    def cost(self) -> Cost:
        """That of reading, and of the restores that are still to be asked for."""
        return sum((restore.cost for restore in self.restores), self.reading)

    @property
    def cost_usd(self) -> float:
        """The total of `cost`."""
        return self.cost.total

    def to_json(self) -> dict[str, Any]:
        """The fields that `export --json` prints."""
        names = ("captures", "originals", "objects", "bytes_wanted", "bytes_restored", "cost_usd")
        more = ("hours", "tier", "cost_if_cold_usd", "prices_date", "hidden", "unresolved", "lost")
        cost = self.cost
        return {name: getattr(self, name) for name in (*names, *more)} | {
            "not_pages": self.not_pages,
            "cold": self.cold,
            "left_out": self.left_out,
            "unjudged": self.unjudged,
            "opted_out": self.opted_out,
            "opt_outs_unknown": self.opt_outs_unknown,
            "objects_to_restore": len(self.restores),
            "objects_pending": len(self.pending),
            "cost": {f"{name}_usd": getattr(cost, name) for name in Cost.__slots__},
        }


def restore_cost(prices: Prices, storage_class: str, size: int, tier: str, days: int) -> Cost:
    """S3 restores whole objects, and bills the copy as STANDARD while it lasts.

    That is up to a day more than `days`, since its end is put off to the next midnight UTC.
    """
    rates = prices.of(storage_class)
    if not rates.tiers:
        return Cost()
    if storage_class in NEEDS_RESTORE:
        copy = prices.monthly("STANDARD", size, 1) * (days + 1) / 30
    else:
        copy = size / GB * rates.warm_gb
    return Cost(size / GB * rates.tiers[tier].gb, rates.tiers[tier].per_1000 / 1000, copy)


def deletion_cost(prices: Prices, info: ObjectInfo, cold_days: int, today: datetime) -> Cost:
    """S3 bills a deleted object for what is left of its class's least days."""
    days_cold = max((today - info.modified).days - cold_days, 0)
    days_left = max(prices.of(info.priced_as).least_days - days_cold, 0)
    return Cost(early_deletion=prices.monthly(info.priced_as, info.size, 1) * days_left / 30)


def whole_restore_cost(
    prices: Prices, settings: StorageSettings, info: ObjectInfo, today: datetime
) -> Cost:
    """All that restoring an object leads to, except reading it."""
    cost = restore_cost(prices, info.priced_as, info.size, settings.tier, settings.restore_days)
    if info.key.startswith((RAW, STAGING)):  # `tick` regroups a restored segment and deletes it
        cost += deletion_cost(prices, info, settings.cold_days, today)
    return cost


def read_cost(prices: Prices, storage_class: str, size: int, requests: int) -> Cost:
    """The price of downloading `size` bytes in so many requests."""
    rate = prices.of(storage_class)
    egress = size / GB * prices.egress_gb
    return Cost(size / GB * rate.read_gb, requests * rate.get_1000 / 1000, 0.0, egress)


def _reads(spans: Iterable[Span], singly: bool) -> tuple[int, dict[str, tuple[int, int]]]:
    """The bytes wanted, and for each object the bytes and requests that reading them takes."""
    wanted = 0
    reads: dict[str, tuple[int, int]] = {}
    if singly:
        for key, _, length in spans:
            size, requests = reads.get(key, (0, 0))
            reads[key] = size + length, requests + 1
        return sum(size for size, _ in reads.values()), reads
    for part in ranges(spans, lambda span: span):
        wanted += sum(length for _, _, length in set(part.items))
        size, requests = reads.get(part.key, (0, 0))
        reads[part.key] = size + part.end - part.start, requests + 1
    return wanted, reads


def plan_for_objects(
    prices: Prices,
    settings: StorageSettings,
    query: Query,
    made: datetime,
    objects: Collection[ObjectInfo],
    cost_of_restore: Callable[[ObjectInfo], Cost],
) -> ExportPlan:
    """The restores that these objects need. What is then read of them is left to the caller."""
    cold = [info for info in objects if not info.readable]
    return ExportPlan(
        query=query,
        made=made,
        captures=0,
        originals=0,
        objects=len(objects),
        bytes_wanted=0,
        restores=tuple(Restore(i.key, i.size, cost_of_restore(i)) for i in cold if not i.restore),
        pending=tuple(info.key for info in cold if info.restore),
        reading=Cost(),
        tier=settings.tier,
        days=settings.restore_days,
        hours=max((prices.of(i.priced_as).tiers[settings.tier].hours for i in cold), default=0),
        cost_if_cold_usd=0.0,
        prices_date=prices.date,
    )


def price_spans(
    archive: Archive,
    settings: StorageSettings,
    query: Query,
    made: datetime,
    objects: Mapping[str, ObjectInfo],
    spans: Iterable[Span],
    singly: bool = False,
) -> ExportPlan:
    """What reading these spans takes, in stored order or `singly`. It counts no captures."""
    prices, tier, days = load_prices(settings), settings.tier, settings.restore_days
    wanted, reads = _reads(spans, singly)
    reading = if_cold = Cost()
    for key, (size, requests) in reads.items():
        if archive.store.billed:
            reading += read_cost(prices, objects[key].storage_class, size, requests)
        if_cold += read_cost(prices, settings.cold_class, size, requests)
        if_cold += restore_cost(prices, settings.cold_class, objects[key].size, tier, days)
    restoring = partial(whole_restore_cost, prices, settings, today=made)
    plan = plan_for_objects(prices, settings, query, made, objects.values(), restoring)
    return replace(plan, bytes_wanted=wanted, reading=reading, cost_if_cold_usd=if_cold.total)


def price(archive: Archive, settings: StorageSettings, selection: Selection) -> ExportPlan:
    """What reading the selection takes, as its objects stand now."""
    dataset = selection.dataset
    wanted = selection.objects, selection.spans(), selection.reads_singly
    return replace(
        price_spans(archive, settings, dataset.query, selection.made, *wanted),
        captures=len(selection),
        originals=selection.originals,
        hidden=selection.hidden,
        unresolved=selection.unresolved,
        lost=selection.lost,
        not_pages=dataset.not_pages,
        filters=dataset.filters,
        left_out=dataset.left_out,
        unjudged=dataset.unjudged,
        opted_out=dataset.opted_out,
        opt_outs_unknown=dataset.opt_outs_unknown,
        cursor=dataset.cursor,
    )


def make_plan(
    archive: Archive,
    settings: StorageSettings,
    query: Query,
    filters: Filters = NO_FILTERS,
    form: ExportFormat = FORMATS[".warc.gz"],
) -> ExportPlan:
    """The plan for an export. It reads pages for a filter's sake only where that is free."""
    unread = Cost()

    def may_read(pages: Selection) -> bool:
        nonlocal unread
        # The plan of a text export has the reads for its texts already.
        if not (form.text and type(pages) is TextSelection):
            unread += price(archive, settings, pages).reading
        return not archive.store.billed

    with form.select(ArchiveReader(archive), query, filters, may_read) as selection:
        plan = price(archive, settings, selection)
    return replace(plan, reading=plan.reading + unread)
