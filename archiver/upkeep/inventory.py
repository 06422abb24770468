"""Takes stock of an archive that others may be writing to.

The order of reading matters. Objects are listed first, then the marks of unfinished commits, and
the catalog last. So a listed segment with no mark had been committed before the catalog was read.
"""

from datetime import datetime

from archiver.archive.layout import DATA_PREFIXES
from archiver.archive.pending import pending_objects
from archiver.catalog.scratch.inventory import Inventory
from archiver.store.base import Store


def list_objects(inventory: Inventory, store: Store) -> dict[str, datetime]:
    """Lists the store, and gives the unfinished commits. `load_catalog` comes next."""
    inventory.list_store(store, DATA_PREFIXES)
    return pending_objects(store)
