"""The budget. A plan becomes `Approved` only here, and only an approved plan can be restored."""

import hashlib
import math
from dataclasses import dataclass
from functools import partial

from archiver.archive import ledger
from archiver.config.storage import StorageSettings
from archiver.display import human_size, plural
from archiver.errors import BudgetError, UsageError
from archiver.store.base import Store
from archiver.store.prices import dollars
from archiver.transfer.export.plan import ExportPlan

_LIMITS = ("max_cost", "max_objects", "max_restore", "max_monthly_cost")
_SEAL = object()


@dataclass(frozen=True)
class Spent:
    """What one command has used of its limits in its earlier rounds."""

    usd: float = 0.0
    objects: int = 0
    size: int = 0


@dataclass(frozen=True)
class Approved:
    plan: ExportPlan
    spent: Spent  # this plan included
    seal: object

    def __post_init__(self) -> None:
        if self.seal is not _SEAL:
            raise BudgetError("Only the budget can approve a plan")


def reading_claim(plan: ExportPlan) -> str:
    """The name under which the ledger holds an export's download while its restores run."""
    name = repr(plan.query)
    if plan.filters:
        name += repr((plan.filters, plan.filters.sites and plan.filters.sites.names()))
    return "read:" + hashlib.sha256(name.encode()).hexdigest()[:16]


def _items(plan: ExportPlan) -> dict[str, float]:
    items = {restore.key: restore.cost.total for restore in plan.restores}
    return items | ({reading_claim(plan): plan.reading.total} if plan.reading.total else {})


def _check_limits(settings: StorageSettings) -> None:
    """Settings that a program built have passed no parser."""
    for name in _LIMITS:
        limit = getattr(settings, name, None)
        if isinstance(limit, bool) or not (isinstance(limit, int | float) and 0 < limit < math.inf):
            raise UsageError(
                f"--{name.replace('_', '-')} must be a finite number above zero, not {limit!r}: "
                "no value means unlimited"
            )


def _enough(usd: float) -> str:
    return f"{math.ceil(usd * 100) / 100:.2f}" if math.isfinite(usd) else "USD"


def _allow(
    plan: ExportPlan, limits: StorageSettings, spent: Spent, month: float, more: float
) -> None:
    """Each test is written so that NaN fails it."""
    cost = max(plan.cost_usd, spent.usd + more)
    objects, size = spent.objects + len(plan.restores), spent.size + plan.bytes_restored
    over = []
    if not cost <= limits.max_cost:
        over.append(
            f"{dollars(cost)} is over the limit of {dollars(limits.max_cost)} "
            f"(--max-cost {_enough(cost)})"
        )
    if not objects <= limits.max_objects:
        over.append(
            f"{objects:,} objects are over the limit of {limits.max_objects:,} "
            f"(--max-objects {objects})"
        )
    if not size <= limits.max_restore:
        over.append(
            f"{human_size(size)} are over the limit of {human_size(limits.max_restore)} "
            f"(--max-restore {size})"
        )
    if more != 0 and not month + more <= limits.max_monthly_cost:
        over.append(
            f"with {dollars(month)} spent, this month would pass its limit of "
            f"{dollars(limits.max_monthly_cost)} (--max-monthly-cost {_enough(month + more)})"
        )
    if over:
        heading = (
            f"Refused, and no restore was sent: reading {human_size(plan.bytes_wanted)} would "
            f"restore {human_size(plan.bytes_restored)} in {plural(len(plan.restores), 'object')} "
            f"and cost {dollars(plan.cost_usd)}. Select less, or give the flag:"
        )
        raise BudgetError("\n  ".join([heading, *over]))


def check(store: Store, settings: StorageSettings, plan: ExportPlan) -> None:
    """Raises what `approve` would, and changes nothing."""
    _check_limits(settings)
    items = _items(plan)
    month, more = ledger.outlook(store, items, plan.made) if items else (0.0, 0.0)
    _allow(plan, settings, Spent(), month, more)


def approve(
    store: Store, settings: StorageSettings, plan: ExportPlan, spent: Spent | None = None
) -> Approved:
    """Enters the plan in the ledger, in the same step that tests the limits."""
    _check_limits(settings)
    spent, more = spent or Spent(), 0.0
    if items := _items(plan):
        allow = partial(_allow, plan, settings, spent)
        more = ledger.charge(store, items, plan.made, plan.days, allow)
    objects, size = spent.objects + len(plan.restores), spent.size + plan.bytes_restored
    return Approved(plan, Spent(spent.usd + more, objects, size), _SEAL)
