"""A real Redis Cluster of three primaries, on loopback."""

from contextlib import ExitStack
from itertools import combinations

from tests.support.cli import wait_for
from tests.support.ports import free_port
from tests.support.redis_server import RedisServer

SLOTS = 16384


class Node(RedisServer):
    def __init__(self, *options, password=None):
        self.bus_port = free_port()
        cluster = "--cluster-enabled", "yes", "--cluster-port", str(self.bus_port)
        # Otherwise a replica waits five seconds for its first copy.
        more = "--repl-diskless-sync-delay", "0", "--masterauth", password or ""
        super().__init__(*cluster, *more, *options, password=password)

    def cluster(self, *arguments):
        return self.client.execute_command("CLUSTER", *arguments)

    def meet(self, other):
        self.cluster("MEET", "127.0.0.1", other.port, other.bus_port)

    def follow(self, primary):
        self.meet(primary)
        wait_for(lambda: primary.id in self.cluster("NODES"))
        self.cluster("REPLICATE", primary.id)

    @property
    def id(self):
        return self.cluster("MYID")

    @property
    def is_ready(self):
        return b"cluster_state:ok" in self.cluster("INFO")

    @property
    def is_primary(self):
        return self.client.info("replication")["role"] == "master"


class RedisCluster:
    def __init__(self, *options, replicas=False, node_timeout=60, password=None):
        """With `replicas`, each primary has one, which takes over after `node_timeout` seconds."""
        options = "--cluster-node-timeout", str(node_timeout * 1000), *options
        self.nodes = [Node(*options, password=password) for _ in range(6 if replicas else 3)]
        self.primaries, self.replicas = self.nodes[:3], self.nodes[3:]
        self.url = self.nodes[0].url

    def __enter__(self):
        with ExitStack() as stack:
            for node in self.nodes:
                stack.enter_context(node)
            self._form()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _form(self):
        for number, node in enumerate(self.nodes):
            node.cluster("SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(self.primaries):
            node.cluster("ADDSLOTS", *range(number * SLOTS // 3, (number + 1) * SLOTS // 3))
        # Roles first, so that the nodes learn them as they meet and need not wait for gossip.
        for primary, replica in zip(self.primaries, self.replicas, strict=False):
            replica.follow(primary)
        for one, other in combinations(self.nodes, 2):
            one.meet(other)
        wait_for(lambda: all(node.is_ready for node in self.nodes))
        if self.replicas:
            wait_for(self._replicas_are_known)

    def _replicas_are_known(self):
        links = (replica.client.info()["master_link_status"] for replica in self.replicas)
        listed = (node.cluster("NODES").count(b"slave") for node in self.nodes)
        return {*links} == {"up"} and {*listed} == {3}

    def keys(self, pattern="*"):
        return [key for node in self.primaries for key in node.client.scan_iter(pattern, 1000)]

    def flush(self):
        for node in self.primaries:
            node.client.flushall()

    def slot_of(self, key):
        return self.primaries[0].cluster("KEYSLOT", key)

    def node_of(self, key):
        slot, ranges = self.slot_of(key), self.primaries[0].cluster("SLOTS")
        port = next(owner[1] for first, last, owner, *_ in ranges if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def fail_over(self, number):
        """Kills a primary, and waits until the others have elected its replica."""
        self.primaries[number].kill()
        self.primaries[number] = self.replicas[number]
        wait_for(lambda: self.primaries[number].is_primary)
        wait_for(lambda: all(node.is_ready for node in self.primaries))

    def move_slot_of(self, key, halfway=lambda: None):
        """Moves it to the next node as `redis-cli` does. Gives the number of keys that moved."""
        slot, source = self.slot_of(key), self.node_of(key)
        target = self.primaries[(self.primaries.index(source) + 1) % 3]

        def move(most):
            keys = source.cluster("GETKEYSINSLOT", slot, most) if most else []
            if keys:
                source.client.migrate("127.0.0.1", target.port, keys, 0, 60_000)
            return len(keys)

        target.cluster("SETSLOT", slot, "IMPORTING", source.id)
        source.cluster("SETSLOT", slot, "MIGRATING", target.id)
        moved = move(source.cluster("COUNTKEYSINSLOT", slot) // 2)
        halfway()
        while count := move(100):
            moved += count
        for node in dict.fromkeys([target, source, *self.primaries]):
            node.cluster("SETSLOT", slot, "NODE", target.id)
        return moved
