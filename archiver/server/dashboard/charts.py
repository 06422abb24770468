"""Turns figures into the proportions that the templates draw."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta

from archiver.server.dashboard.figures import Amount
from archiver.store.prices import Prices
from archiver.upkeep.report import StorageReport

_FEWEST, _MOST = 14, 60


@dataclass(frozen=True)
class Growth:
    columns: list[tuple[date, Amount]]  # running totals, at the end of each period
    top: float  # a round number of bytes, above them all


def growth(days: Mapping[date, Amount]) -> Growth:
    """The running totals from the first day to the last, in a bounded number of columns."""
    last, waiting = max(days), sorted(days, reverse=True)
    span = (last - min(days)).days + 1
    step = math.ceil(span / _MOST)
    total, columns = Amount(), []
    for back in reversed(range(max(math.ceil(span / step), _FEWEST))):
        end = last - timedelta(back * step)
        while waiting and waiting[-1] <= end:
            day = days[waiting.pop()]
            total.add(day.captures, day.fetched, day.stored)
        columns.append((end, replace(total)))
    most = max(total.fetched, total.stored, 10)
    unit = 10 ** math.floor(math.log10(most))
    return Growth(columns, next(n * unit for n in (1, 1.5, 2, 3, 4, 6, 8, 10) if n * unit >= most))


def savings(report: StorageReport) -> list[tuple[str, int]]:
    """Stored and the two savings. In a tiny archive headers outweigh a saving, which is then 0."""
    total = report.total
    return [
        ("Stored", total.bytes_stored),
        ("Saved by compression", max(total.saved_by_compression, 0)),
        ("Saved on repeats", max(total.saved_by_dedup, 0)),
    ]


def costs(report: StorageReport, prices: Prices, cold_class: str) -> list[tuple[str, float]]:
    """Dollars a month, between what doing nothing would cost and what could be reached."""
    uses = report.storage_classes.values()
    size, objects = sum(use.bytes for use in uses), sum(use.objects for use in uses)
    packs = min(objects, math.ceil(size / (16 << 20)))
    return [
        ("With no savings", prices.monthly("STANDARD", report.total.bytes_fetched, objects)),
        ("As it is stored", report.usd_per_month),
        (f"All in {class_name(cold_class)}", prices.monthly(cold_class, size, packs)),
    ]


def class_name(storage_class: str) -> str:
    """A storage class as people write it, such as `Deep Archive`."""
    return storage_class.replace("_", " ").title().replace(" Ia", " IA").replace(" Ir", " IR")
