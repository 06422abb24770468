"""Asks the store for the real state of many objects. A class is never inferred from age."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

from archiver.store.base import ObjectInfo, Store

THREADS = 8
_MANY = 2000
_WORTH_LISTING = 20


def stat_each(store: Store, keys: Collection[str]) -> dict[str, ObjectInfo]:
    """Missing objects are left out."""
    with ThreadPoolExecutor(THREADS) as pool:
        return {info.key: info for info in pool.map(store.stat, keys) if info}


def survey(
    store: Store, keys: Collection[str], asked: Callable[[], Iterable[str]]
) -> dict[str, ObjectInfo]:
    """As `stat_each`, but with a thousand objects to a request where that pays.

    Some stores leave restores out of their listings, so `asked` gives the keys for which one
    was requested, and those that are listed as cold are looked at singly.
    """
    if len(keys) <= _MANY:
        return stat_each(store, keys)
    folders = defaultdict(set)
    for key in keys:
        folders[key[: key.rfind("/") + 1]].add(key)
    found, single = dict[str, ObjectInfo](), set[str]()
    for folder, wanted in folders.items():
        if len(wanted) < _WORTH_LISTING:
            single |= wanted
        else:
            found |= {info.key: info for info in store.list(folder) if info.key in wanted}
    single.update(key for key, info in found.items() if not info.listing_is_enough)
    single.update(key for key in asked() if key in found and not found[key].readable)
    return found | stat_each(store, single)
