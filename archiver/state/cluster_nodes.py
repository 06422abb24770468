"""Finds the node of each partition in a Redis Cluster, through failovers and moves of slots.

All keys of a partition have one hash tag, so they are in one slot and a script can reach them all.
The slots are evenly spaced, so a node's share of the partitions is its share of the slots.

While a slot moves, its keys are on two nodes, and a script would fail halfway. So each script
declares a key that never exists. For that the old node answers ASK, before the script begins, and
the command waits here until the move is over.
"""

import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import AskError, ClusterDownError, MovedError, TryAgainError

from archiver.errors import UsageError
from archiver.state.base import MovingError
from archiver.state.redis_nodes import PREFIX, Command, Nodes, connect, exchange

_PARTITIONS_A_NODE = 4
_FIRST_SLOT = 8  # a little past the start, so that no slot falls just short of a node's range
_PAUSE = 0.02
LONGEST_MOVE = 10.0  # that a call waits for

Address = tuple[str, int]


def tags_for(slots: Iterable[int]) -> list[str]:
    """For each slot, a hash tag that puts a key there."""
    tags = dict.fromkeys(slots, "")
    missing, numbers = {*tags}, count()
    while missing:
        number = next(numbers)
        if (slot := key_slot(b"%d" % number)) in missing:
            missing.remove(slot)
            tags[slot] = f"{{{number}}}"
    return [*tags.values()]


class ClusterNodes(Nodes):
    acl = Nodes.acl.replace("+time", "+time +cluster|slots +wait")

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        """`parameters` are as for `connect`, and name any node. Call `divide` next."""
        super().__init__(connect(parameters))
        where = self._client.connection_pool.connection_kwargs
        if where.get("path"):
            raise UsageError(f"{self.name} is in a cluster: give a node's host and port")
        self.name = self.name.replace("Redis", "Redis Cluster", 1)
        self._parameters = parameters
        self._given: Address = where.get("host", "localhost"), where.get("port", 6379)
        self._clients = {self._given: self._client}
        self._known = deque([self._given])  # whom to ask for the slots, replicas too
        self._ranges: list[tuple[int, int, Address]] = []
        self._owners: dict[str, Address] = {}  # by place
        self._is_stale = True

    def divide(self, wanted: int | None, *, read_only: bool) -> None:
        """Takes the number of partitions from the cluster, which keeps the first one given."""
        key = f"{PREFIX}{tags_for([_FIRST_SLOT])[0]}:partitions"
        stored = self.one(key, "GET", key)
        number = wanted or _PARTITIONS_A_NODE * len({owner for *_, owner in self._ranges})
        if stored is None and not read_only:
            stored = self.run([(key, ("SET", key, number, "NX")), (key, ("GET", key))])[1]
        number = int(stored or number)
        if wanted not in (None, number):
            raise UsageError(
                f"{self.name} has its state in {number} partitions, and that cannot be changed: "
                "leave redis_partitions out, or empty the cluster and run `archiver reindex`"
            )
        slots = (_FIRST_SLOT + n * REDIS_CLUSTER_HASH_SLOTS // number for n in range(number))
        self.roots = [f"{PREFIX}{number}:{tag}:" for tag in tags_for(slots)]
        self.any_root = f"{PREFIX}{number}:{{*}}:"

    def close(self) -> None:
        for client in [*self._clients.values()]:
            client.close()

    def owners(self) -> list[object]:
        with self.errors():
            return [*map(self._owner, self.roots)]

    def keys_of_script(self, root: str) -> Command:
        return 1, root + "absent"

    def _look_again(self) -> None:
        self._is_stale = True

    def _client_at(self, address: Address) -> redis.Redis:
        if address not in self._clients:
            host, port = address
            place: dict[str, Any] = {"host": host, "port": port}
            if url := self._parameters.get("url"):  # its login and options hold for every node
                parts = urlsplit(url)
                login = "".join(parts.netloc.rpartition("@")[:2])
                host = f"[{host}]" if ":" in host else host
                place = {"url": parts._replace(netloc=f"{login}{host}:{port}").geturl()}
            self._clients.setdefault(address, connect({**self._parameters, **place}))
        return self._clients[address]

    def _read_slots(self) -> None:
        """Asks another node each time, since one that is cut off has an old answer."""
        for left in reversed(range(len(self._known))):
            self._known.rotate(-1)
            asked = self._known[0]
            try:
                (found,) = exchange([(self._client_at(asked), ("CLUSTER", "SLOTS"))])
                break
            except (redis.ConnectionError, redis.TimeoutError):
                if not left:
                    raise
        if isinstance(found, redis.RedisError):
            raise found
        ranges, known = [], {self._given}
        for first, last, *nodes in found:
            # A node with no name is at the host that was asked.
            addresses = [((host or b"").decode() or asked[0], port) for host, port, *_ in nodes]
            ranges.append((first, last, addresses[0]))
            known.update(addresses)
        self._known.extend(sorted(known.difference([*self._known])))
        self._ranges, self._owners, self._is_stale = ranges, {}, False

    def _owner(self, place: str) -> Address:
        if self._is_stale:
            self._read_slots()
        if (owner := self._owners.get(place)) is None:
            slot = key_slot(place.encode())
            owner = next(
                (node for first, last, node in self._ranges if first <= slot <= last), None
            )
            if owner is None:
                raise ClusterDownError(f"no node has the slot {slot}")
            self._owners[place] = owner
        return owner

    def _note_move(self, place: str, owner: Address) -> None:
        self._owners[place] = owner
        if owner not in [*self._known]:  # it may be all that is left of the cluster one day
            self._known.append(owner)

    def _exchange(self, commands: Sequence[tuple[str, Command]]) -> list[Any]:
        """Sends a command again only if a node has said that it did not run it."""
        answers: list[Any] = [None] * len(commands)
        waiting, deadline = dict(enumerate(commands)), time.monotonic() + LONGEST_MOVE
        while True:
            owners = [self._owner(place) for place, _ in waiting.values()]
            sent = zip(map(self._client_at, owners), (c for _, c in waiting.values()), strict=True)
            for number, owner, answer in zip([*waiting], owners, exchange([*sent]), strict=True):
                if isinstance(answer, MovedError):
                    self._note_move(waiting[number][0], (answer.host or owner[0], answer.port))
                elif not isinstance(answer, AskError | TryAgainError):
                    answers[number] = answer
                    del waiting[number]
            if not waiting:
                return answers
            if time.monotonic() > deadline:
                self._look_again()
                slot = key_slot(next(iter(waiting.values()))[0].encode())
                raise MovingError(
                    f"{self.name} is moving the slot {slot} to another node. If that was cut "
                    "off, `redis-cli --cluster fix` ends it"
                )
            time.sleep(_PAUSE)
