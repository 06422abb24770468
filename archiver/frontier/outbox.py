"""What a worker has to tell the state and the journal at its next sync."""

import time
from collections import Counter
from dataclasses import dataclass, field

from archiver.recording.journal import Skip
from archiver.state.base import Link


@dataclass(slots=True)
class Outbox:
    links: list[Link] = field(default_factory=list)
    roots: list[tuple[int, str]] = field(default_factory=list)
    adopted: list[Link] = field(default_factory=list)  # robots.txt files, already written
    notes: dict[str, str] = field(default_factory=dict)
    finished: list[int] = field(default_factory=list)  # tickets
    skips: list[Skip] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    amounts: Counter[str] = field(default_factory=Counter)  # for the sums that budgets read

    def log(
        self,
        outcome: str,
        url: str,
        domain: str,
        reason: str,
        detail: str | None,
        referrer: str | None,
    ) -> None:
        now = time.time_ns() // 1000
        self.skips.append(Skip(url, domain, now, outcome, reason, detail, referrer))
        self.counts[f"{outcome} {reason}"] += 1

    def __len__(self) -> int:
        return len(self.links) + len(self.skips) + len(self.finished) + len(self.adopted)
