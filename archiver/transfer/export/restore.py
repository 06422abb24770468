"""The one place in the product that asks S3 for a restore."""

from concurrent.futures import ThreadPoolExecutor

from archiver.archive import ledger
from archiver.errors import BudgetError, StoreError
from archiver.store.base import Store
from archiver.store.survey import THREADS
from archiver.transfer.export.guard import Approved


def request_restores(store: Store, approved: Approved) -> None:
    """Asks for each restore of the plan that is neither under way nor done."""
    if not isinstance(approved, Approved):
        raise BudgetError("A restore needs a plan that has passed the budget")
    plan = approved.plan
    if not plan.restores:
        return
    from archiver.store.s3 import S3Store
    from archiver.store.s3_client import S3Refusal

    if not isinstance(store, S3Store):
        raise StoreError(f"{store.location} has no cold storage to restore from")

    def restore(key: str) -> None:
        # Asking again for a restored object could shorten the life of its copy.
        info = store.stat(key)
        if info is None or info.readable or info.restore:
            return
        request: dict[str, object] = {"GlacierJobParameters": {"Tier": plan.tier}}
        if info.archive_tier is None:  # Intelligent-Tiering makes no copy, and refuses a lifetime
            request["Days"] = plan.days
        try:
            store.client.call("restore_object", Key=store.prefix + key, RestoreRequest=request)
        except S3Refusal as refusal:
            if refusal.code not in ("RestoreAlreadyInProgress", "ObjectAlreadyInActiveTierError"):
                raise

    keys = [item.key for item in plan.restores]
    with ThreadPoolExecutor(THREADS) as pool:
        [*pool.map(restore, keys)]
    ledger.mark_spent(store, keys)
