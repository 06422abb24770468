"""What a worker has to tell the state and the journal at its next sync."""

import time
from collections import Counter
from copy import copy

from archiver.catalog.crawl_log import NOTED
from archiver.recording.journal import Skip
from archiver.state.base import Link, Seen
from archiver.web.links import Kind


class Outbox:
    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.links: list[Link] = []
        self.requests: list[Link] = []  # a spider's own, which go before the links
        self.requested: list[Seen] = []  # their URLs, so that no link repeats one
        self.roots: list[tuple[int, str]] = []
        self.adopted: list[Link] = []  # robots.txt files, already written
        self.deferred: list[Link] = []
        self.deferred_wait = 0.0
        self.notes: dict[str, str] = {}
        self.finished: list[int] = []  # tickets
        self.skips: list[Skip] = []
        self.counts: Counter[str] = Counter()
        self.amounts: Counter[str] = Counter()  # for the sums that budgets read

    def take(self) -> "Outbox":
        """Gives all that it holds, and is then empty."""
        taken = copy(self)
        self._clear()
        return taken

    def log(
        self,
        outcome: str,
        url: str,
        domain: str,
        reason: str,
        detail: str | None,
        referrer: str | None,
        kind: Kind | None = None,
    ) -> None:
        """Adds an entry to the crawl log, and counts it unless it is a note."""
        now = time.time_ns() // 1000
        named = None if kind is None else kind.name.lower()
        self.skips.append(Skip(url, domain, now, outcome, reason, detail, referrer, named))
        if outcome != NOTED:
            self.counts[f"{outcome} {reason}"] += 1

    def __len__(self) -> int:
        links = len(self.links) + len(self.requests) + len(self.adopted) + len(self.deferred)
        return links + len(self.skips) + len(self.finished)
