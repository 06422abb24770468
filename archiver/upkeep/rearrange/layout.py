"""Decides which object each waiting record goes to. It does no I/O.

A domain with enough waiting gets packs of its own. The others go, in order, to staging files or,
on a flush, to shared packs. Such a domain is never split, so one restore brings all of it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field

from archiver.archive.layout import PACKS, STAGING
from archiver.config.storage import StorageSettings

MIXED = "_mixed"
_SAMPLES = 512  # for each pack of a domain that is cut

Position = tuple[str, int]  # a SURT, and a time in microseconds


@dataclass(frozen=True, slots=True)
class DomainSize:
    """A domain's bytes and weight, in new segments and in staging."""

    domain: str
    new: int
    new_weight: int
    staged: int = 0
    staged_weight: int = 0


@dataclass(slots=True)
class Output:
    folder: str | None  # a domain or MIXED; None for a staging file
    size: int = 0
    weight: int = 0

    def key(self, run: str, number: int, dense: bool) -> str:
        """`run` is an object id, whose end gives way to the number."""
        day, name = f"{run[:4]}/{run[4:6]}/{run[6:8]}", f"{run[:-6]}{number:06x}"
        if self.folder is None:
            return f"{STAGING}{day}/{name}.warc.gz"
        folder = re.sub(r"^\.|[^a-z0-9_.-]", "_", self.folder)[:200] or "_none"
        return f"{PACKS}{day}/{folder}/{name}.warc.{'zst' if dense else 'gz'}"


@dataclass
class Layout:
    outputs: list[Output] = field(default_factory=list)
    own: dict[str, range] = field(default_factory=dict)  # the numbers of a domain's outputs
    cuts: dict[str, list[Position]] = field(default_factory=dict)  # where its next ones start
    starts: list[str] = field(default_factory=list)  # the first domain of each other output
    others: list[int] = field(default_factory=list)  # and its number
    # Which staged rows move: those of these domains, and of all domains up to that one.
    promoted: list[str] = field(default_factory=list)
    flushed_to: str | None = None
    unfinished: bool = False  # some were left for another round

    def route(self, domain: str, surt: str, time: int) -> int:
        """The number of the output that a row goes to."""
        if domain not in self.own:
            return self.others[bisect_right(self.starts, domain) - 1]
        return self.own[domain][bisect_right(self.cuts.get(domain, ()), (surt, time))]

    def add_own(self, domain: str, size: int, weight: int, pack_size: int) -> None:
        """Gives a domain packs of its own, each of about `pack_size`."""
        count = max(1, round(weight / pack_size))
        self.own[domain] = range(len(self.outputs), len(self.outputs) + count)
        self.outputs += [Output(domain, size // count, weight // count) for _ in range(count)]

    def add_other(self, domain: str, folder: str | None, size: int, weight: int, goal: int) -> None:
        """Puts a domain in the last shared output, or in a new one if that is full."""
        last = self.outputs[self.others[-1]] if self.others else None
        # A shared pack is cut by its bytes, which a restore pays for. Staging files are never cold.
        if (
            last is None
            or last.folder != folder
            or (last.size + size / 2 if folder else last.weight + weight / 2) > goal
        ):
            self.starts.append(domain)
            self.others.append(len(self.outputs))
            self.outputs.append(last := Output(folder))
        last.size += size
        last.weight += weight

    def cut(self, rows: Iterable[tuple[str, str, int, int]]) -> None:
        """Finds where to cut from a sample, by weight, of (domain, SURT, time, weight)."""
        steps = {d: max(1, self.outputs[n[0]].weight // _SAMPLES) for d, n in self.own.items()}
        passed = dict.fromkeys(steps, 0)
        samples: dict[str, list[Position]] = {}
        for domain, surt, time, weight in rows:
            count, passed[domain] = divmod(passed[domain] + weight, steps[domain])
            if count:
                samples.setdefault(domain, []).extend([(surt, time)] * count)
        for domain, sample in samples.items():
            sample.sort()
            parts = len(self.own[domain])
            self.cuts[domain] = [sample[len(sample) * n // parts] for n in range(1, parts)]


def lay_out(domains: Iterable[DomainSize], settings: StorageSettings, *, flush: bool) -> Layout:
    """`domains` come in order. About `rearrange_batch` is taken out of staging, and no more."""
    layout, room = Layout(), settings.rearrange_batch
    for waiting in domains:
        domain, size = waiting.domain, waiting.new + waiting.staged
        weight, large = waiting.new_weight + waiting.staged_weight, size >= settings.own_pack_size
        if (large and not waiting.staged) or ((large or flush) and room > 0):
            if flush and room > 0:
                layout.flushed_to = domain
            elif waiting.staged:
                layout.promoted.append(domain)
            room -= waiting.staged_weight
            if large:
                layout.add_own(domain, size, weight, settings.pack_size)
            else:
                layout.add_other(domain, MIXED, size, weight, settings.shared_pack_size)
            continue
        layout.unfinished |= large or flush
        if waiting.new:
            layout.add_other(domain, None, waiting.new, waiting.new_weight, settings.pack_size)
    return layout
