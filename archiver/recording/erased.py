"""Keeps new revisits from pointing at erased records, whichever crawl state a worker uses."""

from archiver.archive.erasures import list_erasures
from archiver.archive.tombstones import read_tombstones
from archiver.state.base import State
from archiver.state.history import History
from archiver.state.ring import hash64
from archiver.store.base import Store

_TABLE = "erasures"  # those that this state has taken in


def forget_erased(store: Store, state: State) -> None:
    """Takes erased records out of the state's originals. It reads each erasure once when done."""
    erasures = list_erasures(store)
    keys = [hash64(f"{erasure.id} {erasure.finished}") for erasure in erasures]
    known = state.get(_TABLE, keys) if keys else []
    for erasure, key, is_known in zip(erasures, keys, known, strict=True):
        if not is_known:
            History(state).drop_entries(read_tombstones(store, [erasure.id]).originals)
            if erasure.finished:
                state.put(_TABLE, {key: b"1"})
