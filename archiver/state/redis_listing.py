"""Reads what a crawl has in Redis, for an operator. It changes nothing."""

from collections.abc import Iterator

from archiver.state.base import Overview, Waiting
from archiver.state.redis_nodes import Nodes
from archiver.state.redis_partitions import HOME, Partitions

_PAGE = 1000


class Listing:
    """Its methods are those of `State`."""

    def __init__(self, nodes: Nodes, partitions: Partitions) -> None:
        self._nodes, self._partitions = nodes, partitions

    def overview(self, crawl: str, most: int) -> Overview:
        answers = self._partitions.run("overview", crawl, self._partitions.each(most))
        views = [Overview(*answer) for answer in answers.values()]
        now = views[HOME].now
        largest: list[Waiting] = []
        latest: list[Waiting] = []
        for view in views:
            for merged, rows in (largest, view.largest), (latest, view.latest):
                merged += (  # each node has its own clock
                    Waiting(domain, size, due and due + now - view.now, why)
                    for domain, size, due, why in rows
                )
        return Overview(
            now,
            views[HOME].workers,
            sum(view.queued for view in views),
            sum(view.leased for view in views),
            sum(view.domains for view in views),
            sorted(largest, key=lambda waiting: -waiting.queued)[:most],
            sorted(latest, key=lambda waiting: -(waiting.due or 0))[:most],
            sum(view.deferred for view in views),
        )

    def _entries(self, root: str, key: str) -> Iterator[str]:
        """A list's entries from the tail, since workers take from the head meanwhile."""
        end = -1
        while page := self._nodes.one(root, "LRANGE", key, end - _PAGE + 1, end):
            yield from (entry.decode() for entry in page)
            end -= _PAGE

    def _domains(self, root: str, key: str) -> Iterator[str]:
        start = 0
        while page := self._nodes.one(root, "ZRANGE", key, start, start + _PAGE - 1):
            yield from (domain.decode() for domain in page)
            start += _PAGE

    def waiting(self, crawl: str, domain: str | None) -> Iterator[tuple[str, str]]:
        partitions = self._partitions
        for partition in partitions.all if domain is None else [partitions.of_name(domain)]:
            root = self._nodes.roots[partition]
            at = f"{root}crawl:{crawl}:"
            for name in self._domains(root, at + "sizes") if domain is None else [domain]:
                for priority in partitions.run("priorities", crawl, {partition: [name]})[partition]:
                    queue = self._entries(root, f"{at}q:{name}:{priority}")
                    yield from ((name, data) for data in queue)
            for entry in self._entries(root, at + "deferred"):
                _, name, data = entry.split(" ", 2)
                if domain in (None, name):
                    yield name, data

    def leases(self, crawl: str) -> Iterator[tuple[str, int, str, str]]:
        for root in self._nodes.roots:
            for member in self._nodes.one(root, "SMEMBERS", f"{root}crawl:{crawl}:workers"):
                worker, cursor = member.decode(), None
                while cursor != 0:
                    scan = "HSCAN", f"{root}leases:{worker}", cursor or 0, "COUNT", _PAGE
                    cursor, page = self._nodes.one(root, *scan)
                    for ticket, lease in page.items():
                        _, domain, data = lease.decode().split(" ", 2)
                        yield worker, int(ticket), domain, data
