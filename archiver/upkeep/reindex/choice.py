"""Tells `reindex` how the copies of a record that rearranging leaves are to be ranked."""

from archiver.catalog.scratch.inventory import Inventory
from archiver.errors import DamageError
from archiver.store.base import Store
from archiver.upkeep.rearrange.journal import RearrangeJournal

_TIERS = ("raw", "staging", "packs")


def lateness(key: str) -> str:
    """Sorts objects in the order in which records move through them."""
    folder = key.partition("/")[0]
    return f"{_TIERS.index(folder) if folder in _TIERS else 0} {key.rpartition('/')[2]}"


def leftovers(inventory: Inventory, store: Store) -> tuple[set[str], set[str]]:
    """The objects that rearrange has replaced, and those of its rounds that were not finished."""
    try:
        journal = RearrangeJournal.load(store)
    except DamageError:
        return set(), set()
    finished = all(inventory.is_listed(key) for key in journal.outputs)
    strays = {*journal.strays, *(() if finished else journal.outputs)}
    return {*journal.retired, *journal.deleting}, strays
