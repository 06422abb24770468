"""The state's tables in Redis. Each partition has a share of every table."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from archiver.state.redis_nodes import Nodes, Script
from archiver.state.redis_partitions import grouped

_BUCKETS = 64  # read at once
_packed = struct.Struct("<q").pack


class Tables:
    """Its methods are those of `State`."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes, self._script = nodes, Script("buckets", "tables")

    def _partition_of(self, key: int) -> int:
        return (key >> 32) % len(self._nodes.roots)  # the low half chooses its bucket

    def _run(self, action: str, table: str, parts: Mapping[int, list[bytes]]) -> list[Any]:
        nodes, commands = self._nodes, []
        for partition, members in parts.items():
            root = nodes.roots[partition]
            arguments = action, f"{root}table:{table}", *members
            commands.append((root, (self._script, *nodes.keys_of_script(root), *arguments)))
        return nodes.run(commands)

    def get(self, table: str, keys: Sequence[int]) -> list[bytes | None]:
        groups = grouped(keys, self._partition_of)
        answers = self._run("get", table, {n: [*map(_packed, some)] for n, some in groups.items()})
        found: dict[int, bytes | None] = {}
        for some, members in zip(groups.values(), answers, strict=True):
            found.update(zip(some, (m[8:] if m else None for m in members), strict=True))
        return [found[key] for key in keys]

    def put(self, table: str, items: Mapping[int, bytes | None]) -> None:
        def member(key: int) -> bytes:
            value = items[key]
            return b"-" + _packed(key) if value is None else b"+" + _packed(key) + value

        groups = grouped(items, self._partition_of)
        self._run("put", table, {n: [*map(member, some)] for n, some in groups.items()})

    def scan(self, table: str) -> Iterator[bytes]:
        # A split moves members only to a later bucket, so a scan in order misses none.
        for root in self._nodes.roots:
            name, start = f"{root}table:{table}", 0
            while start < (buckets := int(self._nodes.one(root, "HGET", name, "buckets") or 0)):
                some = range(start, start := min(start + _BUCKETS, buckets))
                found = self._nodes.run([(root, ("LRANGE", f"{name}:{n}", 0, -1)) for n in some])
                yield from (member[8:] for bucket in found for member in bucket)
