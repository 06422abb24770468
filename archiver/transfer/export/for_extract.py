"""Restores what `extract` found cold, through the plan and the budget of any export."""

from archiver.archive.core import Archive
from archiver.catalog.captures import Query
from archiver.config.storage import StorageSettings
from archiver.search.extraction.outcome import ColdObjects
from archiver.store.prices import load_prices
from archiver.times import now
from archiver.transfer.export.plan import Cost, ExportPlan, Restore, read_cost, whole_restore_cost


def plan_restores(archive: Archive, settings: StorageSettings, cold: ColdObjects) -> ExportPlan:
    """A later run reads the objects as it does any hot one, so their price includes that.

    One that needs no restore, but has a fee for reading, is priced under `reading`.
    """
    prices, made, objects = load_prices(settings), now(), cold.wanted()
    restores, reading = [], Cost()
    frozen = [info for info in objects if not info.readable]
    for info in objects:
        if info.readable:
            reading += read_cost(prices, info.storage_class, *cold.reading_of(info.key))
        elif info.restore is None:
            cost = whole_restore_cost(prices, settings, info, made)
            if archive.store.billed:
                cost += read_cost(prices, info.storage_class, *cold.reading_of(info.key))
            restores.append(Restore(info.key, info.size, cost))
    return ExportPlan(
        query=Query(),
        made=made,
        captures=sum(cold.reading_of(info.key)[1] for info in objects),
        originals=0,
        objects=len(objects),
        bytes_wanted=sum(cold.reading_of(info.key)[0] for info in objects),
        restores=tuple(restores),
        pending=tuple(info.key for info in frozen if info.restore),
        reading=reading,
        tier=settings.tier,
        days=settings.restore_days,
        hours=max((prices.of(i.priced_as).tiers[settings.tier].hours for i in frozen), default=0),
        cost_if_cold_usd=sum(restore.cost.total for restore in restores),
        prices_date=prices.date,
    )
