"""Tells when what was written to a cluster will outlast the loss of any node.

That is so once each node's replicas have it, and the node has had time to sync its own file.
"""

import math
import time
from typing import NamedTuple

from archiver.state.redis_nodes import Nodes

TO_SYNC = 2.0  # the most that Redis loses with `appendfsync everysec`
_LONGEST_WAIT = 8.0


class Mark(NamedTuple):
    """How far the nodes had got at one time. A node goes by its replication id."""

    time: float
    primaries: list[str | None]  # of each partition. None if the node asked was a replica.
    written: dict[str | None, int]
    replicated: dict[str | None, float]  # what the slowest of its replicas has
    replicas: dict[str | None, int]

    def can_follow(self, earlier: "Mark") -> bool:
        """False after a failover, a restart or a move, when offsets cannot be compared."""
        return self.primaries == earlier.primaries and None not in self.primaries

    def secures(self, earlier: "Mark", age: float = 0) -> bool:
        """Whether all that the nodes had at the earlier mark is safe. It was `age` old by then."""
        if not self.can_follow(earlier) or self.time - earlier.time + age < TO_SYNC:
            return False
        return all(self.replicated[node] >= offset for node, offset in earlier.written.items())


def take_mark(nodes: Nodes) -> Mark:
    """Asks every node."""
    owners = nodes.owners()
    roots = dict(zip(owners, nodes.roots, strict=True))
    answers = nodes.run([(root, ("INFO", "replication")) for root in roots.values()])
    names, mark = {}, Mark(time.monotonic(), [], {}, {}, {})
    for owner, info in zip(roots, answers, strict=True):
        name = names[owner] = str(info["master_replid"]) if info["role"] == "master" else None
        replicas = (info.get(f"slave{n}", {}) for n in range(info["connected_slaves"]))
        offsets = [replica["offset"] for replica in replicas if replica.get("state") == "online"]
        mark.written[name], mark.replicas[name] = info["master_repl_offset"], len(offsets)
        mark.replicated[name] = min(offsets, default=math.inf)
    mark.primaries.extend(names[owner] for owner in owners)
    return mark


def wait_until_safe(nodes: Nodes, age: float = 0) -> bool:
    """For all that the nodes have now and that is `age` old. False if a replica stays behind."""
    first = mark = take_mark(nodes)
    deadline = first.time + _LONGEST_WAIT
    while not mark.secures(first, age):
        if mark.time > deadline:
            return False
        if not mark.can_follow(first):
            first = mark
        time.sleep(0.1)
        mark = take_mark(nodes)
    return True
