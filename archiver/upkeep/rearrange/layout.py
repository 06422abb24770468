"""Decides which object each waiting record goes to. It does no I/O.

A domain with enough waiting gets packs of its own. The others go, in order, to staging files or,
on a flush, to shared packs. Such a domain is never split, so one restore brings all of it.

Domains that will leave staging later in the same run get staging files to themselves. Those files,
and the catalog's files of their rows, can then go without touching the small domains.

With `dense`, large domains wait for the flush too, so that a pack holds many versions of a page.
Until then each merge puts the new versions beside the earlier ones, in dense staging files.
"""

import re
from bisect import bisect_right
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from archiver.archive.layout import PACKS, STAGING
from archiver.config.storage import StorageSettings

MIXED = "_mixed"
_SAMPLES = 512  # for each pack of a domain that is cut

Position = tuple[str, int]  # a SURT, and a time in microseconds
Span = tuple[str, str]  # the first and the last of some domains


@dataclass(frozen=True, slots=True)
class DomainSize:
    """A domain's bytes and weight, in new segments and in staging."""

    domain: str
    new: int
    new_weight: int
    staged: int = 0
    staged_weight: int = 0
    dense: bool = False  # some of what is staged is

    @property
    def size(self) -> int:
        return self.new + self.staged

    @property
    def weight(self) -> int:
        return self.new_weight + self.staged_weight

    def is_large(self, settings: StorageSettings) -> bool:
        """Many versions take little room, but one object must not hold too many."""
        is_heavy = self.dense and self.weight >= settings.pack_size
        return is_heavy or self.size >= settings.own_pack_size


@dataclass(slots=True)
class Output:
    folder: str | None  # a domain or MIXED; None for a staging file
    dense: bool
    size: int = 0
    weight: int = 0
    is_passing: bool = False  # a staging file whose domains leave later in this run

    def key(self, run: str, number: int, since: str | None) -> str:
        """`run` is an object id, whose end gives way to the number.

        A staging file is filed under `since`, a timestamp, if records in it have waited since then.
        """
        name = f"{run[:-6]}{number:06x}.warc.{'zst' if self.dense else 'gz'}"
        stamp = since if since and self.folder is None else run
        day = f"{stamp[:4]}/{stamp[4:6]}/{stamp[6:8]}"
        if self.folder is None:
            return f"{STAGING}{day}/{name}"
        folder = re.sub(r"^\.|[^a-z0-9_.-]", "_", self.folder)[:200] or "_none"
        return f"{PACKS}{day}/{folder}/{name}"


@dataclass
class Layout:
    outputs: list[Output] = field(default_factory=list)
    own: dict[str, range] = field(default_factory=dict)  # the numbers of a domain's outputs
    parts: dict[str, int] = field(default_factory=dict)  # how many it needs for all of its rows
    cuts: dict[str, list[Position]] = field(default_factory=dict)  # where its next ones start
    starts: list[str] = field(default_factory=list)  # the first domain of each other output
    others: list[int] = field(default_factory=list)  # and its number
    # Which staged rows move: those of these domains, and of all domains up to that one.
    promoted: list[str] = field(default_factory=list)
    flushed_to: str | None = None
    stops_at: tuple[str, str] | None = None  # but of this domain, only those up to this SURT
    later: list[Span] = field(default_factory=list)  # what is due and was left, for a round each
    _later_weight: int = 0  # of the last of those

    def route(self, domain: str, surt: str, time: int) -> int:
        """The number of the output that a row goes to."""
        if domain not in self.own:
            return self.others[bisect_right(self.starts, domain) - 1]
        return self.own[domain][bisect_right(self.cuts.get(domain, ()), (surt, time))]

    def add_own(self, domain: str, whole: Output, pack_size: int, room: int | None = None) -> None:
        """Gives a domain outputs of its own, each of about `pack_size`, as far as `room` goes."""
        parts = count = max(1, round(whole.weight / pack_size))
        if room is not None:
            count = min(parts, max(1, room // pack_size))
            if count < parts:
                self.leave(domain, whole.weight, room)
        self.own[domain] = range(len(self.outputs), len(self.outputs) + count)
        self.parts[domain] = parts
        size, weight = whole.size // parts, whole.weight // parts
        self.outputs += [Output(whole.folder, whole.dense, size, weight) for _ in range(count)]

    def add_other(self, domain: str, part: Output, settings: StorageSettings) -> None:
        """Puts a domain in the last shared output, or in a new one if that is full."""
        last = self.outputs[self.others[-1]] if self.others else None
        if last is None or not _has_room(last, part, settings):
            self.starts.append(domain)
            self.others.append(len(self.outputs))
            self.outputs.append(last := Output(part.folder, part.dense))
        last.dense |= part.dense
        last.size += part.size
        last.weight += part.weight

    def add_passing(self, parts: dict[str, Output], settings: StorageSettings) -> None:
        """Puts domains in staging files that come after all other outputs."""
        last = None
        for domain, part in parts.items():
            if last is None or not _has_room(last, part, settings):
                self.outputs.append(last := Output(None, False, is_passing=True))
            last.size += part.size
            last.weight += part.weight
            self.own[domain] = range(len(self.outputs) - 1, len(self.outputs))

    def leave(self, domain: str, weight: int, batch: int) -> None:
        """Notes a domain for a later round."""
        if self.later and self._later_weight < batch:
            self.later[-1] = self.later[-1][0], domain
            self._later_weight += weight
        else:
            self.later.append((domain, domain))
            self._later_weight = weight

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
            parts, count = self.parts[domain], len(self.own[domain])
            cuts = [sample[len(sample) * n // parts] for n in range(1, parts)]
            self.cuts[domain] = cuts[: count - 1]
            if count < parts:
                self.stops_at = domain, cuts[count - 1][0]


def _has_room(output: Output, part: Output, settings: StorageSettings) -> bool:
    if output.folder != part.folder:
        return False
    weight = output.weight + part.weight / 2
    if part.folder is None:
        return output.dense == part.dense and weight <= settings.pack_size
    # A shared pack is cut by its bytes, which a restore pays for. Staging files are never cold.
    is_heavy = (output.dense or part.dense) and weight > settings.pack_size
    return not is_heavy and output.size + part.size / 2 <= settings.shared_pack_size


def lay_out(
    domains: Iterable[DomainSize],
    settings: StorageSettings,
    *,
    flush: bool,
    merge: bool = False,
    growing: Container[str] = (),
) -> Layout:
    """`domains` come in order. About `rearrange_batch` is taken out of staging, and no more.

    On a flush all of it goes to packs, and on a merge to dense staging files. The `growing` domains
    will be large once all segments are in.
    """
    layout, room, passing = Layout(), settings.rearrange_batch, {}
    for waiting in domains:
        domain, large = waiting.domain, waiting.is_large(settings)
        due = flush or merge or (large and not settings.dense)
        in_parts = due and large and waiting.staged_weight > settings.rearrange_batch
        if in_parts and waiting.new_weight:
            room = 0  # a later round, which has no new rows to place, can take a part of it
        if due and (room > 0 or (large and not waiting.staged_weight)):
            if (flush or merge) and room > 0:
                layout.flushed_to = domain
            elif waiting.staged_weight:
                layout.promoted.append(domain)
            folder = None if merge else domain if large else MIXED
            whole = Output(folder, settings.dense or waiting.dense, waiting.size, waiting.weight)
            if large:
                layout.add_own(domain, whole, settings.pack_size, room if in_parts else None)
            else:
                layout.add_other(domain, whole, settings)
            room -= waiting.staged_weight
            continue
        if due:
            layout.leave(domain, waiting.weight, settings.rearrange_batch)
        new = Output(None, False, waiting.new, waiting.new_weight)
        if waiting.new >= settings.own_pack_size and waiting.new_weight > settings.pack_size:
            layout.add_own(domain, new, settings.pack_size)
        elif waiting.new and (domain in growing or (due and not flush and not merge)):
            passing[domain] = new
        elif waiting.new:
            layout.add_other(domain, new, settings)
    layout.add_passing(passing, settings)
    return layout
