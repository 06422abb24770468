"""Restores what `extract` found cold, through the plan and the budget of any export."""

from dataclasses import replace

from archiver.archive.core import Archive
from archiver.catalog.captures import Query
from archiver.config.storage import StorageSettings
from archiver.search.extraction.outcome import ColdObjects
from archiver.store.base import ObjectInfo
from archiver.store.prices import load_prices
from archiver.times import now
from archiver.transfer.export.plan import (
    Cost,
    ExportPlan,
    plan_for_objects,
    read_cost,
    whole_restore_cost,
)


def plan_restores(archive: Archive, settings: StorageSettings, cold: ColdObjects) -> ExportPlan:
    """A later run reads the objects as it does any hot one, so their price includes that.

    One that needs no restore, but has a fee for reading, is priced under `reading`.
    """
    prices, made, objects = load_prices(settings), now(), cold.wanted()

    def reading(info: ObjectInfo) -> Cost:
        return read_cost(prices, info.storage_class, *cold.reading_of(info.key))

    def restoring(info: ObjectInfo) -> Cost:
        cost = whole_restore_cost(prices, settings, info, made)
        return cost + reading(info) if archive.store.billed else cost

    plan = plan_for_objects(prices, settings, Query(), made, objects, restoring)
    return replace(
        plan,
        captures=sum(cold.reading_of(info.key)[1] for info in objects),
        bytes_wanted=sum(cold.reading_of(info.key)[0] for info in objects),
        reading=sum((reading(info) for info in objects if info.readable), Cost()),
        cost_if_cold_usd=sum(restore.cost.total for restore in plan.restores),
    )
