"""Takes pushed seeds in a cluster, where a feed and the queues are not in one slot.

A batch goes from the feed to an inbox in the feed's slot, in one step. It leaves the inbox once
its seeds are safe in their queues. If its worker is gone before that, it returns to the feed.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from redis.crc import key_slot

from archiver.state.cluster_nodes import tags_for
from archiver.state.redis_nodes import PREFIX, Nodes, Script
from archiver.state.redis_partitions import HOME


@cache
def _root_of(feed: str) -> str:
    return f"{PREFIX}{tags_for([key_slot(feed.encode())])[0]}:"


class Inbox:
    def __init__(self, nodes: Nodes, feed: str, kind: str) -> None:
        self._nodes, self._feed, self._kind = nodes, feed, kind
        self._root = _root_of(feed)
        self._key = f"{self._root}inbox:{feed}"
        self._script = Script("feed", "inbox")

    def _run(self, *arguments: Any) -> Any:
        keys = self._nodes.keys_of_script(self._root)
        places = self._feed, self._kind, self._key
        return self._nodes.one(self._root, self._script, *keys, *places, *arguments)

    def take(self, worker: str, number: int, entries: Sequence[bytes]) -> list[bool]:
        """Makes them the worker's batch of that number. False where another worker was first."""
        return [*map(bool, self._run("take", f"{worker} {number}", *entries))]

    def drop(self, worker: str, number: int) -> None:
        """The batch is safe in the queues."""
        self._nodes.one(self._root, "HDEL", self._key, f"{worker} {number}")

    def return_orphans(self) -> None:
        """Puts back the batches of workers that have left."""
        nodes, home = self._nodes, self._nodes.roots[HOME]
        batches = nodes.one(self._root, "HKEYS", self._key)
        workers = (home.encode() + b"worker:" + batch.rpartition(b" ")[0] for batch in batches)
        present = nodes.run([(home, ("EXISTS", worker)) for worker in workers])
        for batch, is_present in zip(batches, present, strict=True):
            if not is_present:
                self._run("return", batch)
