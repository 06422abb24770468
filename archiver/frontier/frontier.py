"""A worker's side of the frontier. It syncs with the state in batches, and survives losing it.

A visit is finished in memory, settled in the journal once its outlinks are in the state, and done
in the state once its segment is committed. Whatever has not got that far is still on a lease.
"""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import TypeVar

from archiver.archive.blocks import Blocks
from archiver.frontier.admission import SEEDS_REACHED, Admission
from archiver.frontier.budget import Budget
from archiver.frontier.dispatch import Dispatcher
from archiver.frontier.intervals import Intervals
from archiver.frontier.membership import Errand, Membership
from archiver.frontier.outbox import Outbox
from archiver.frontier.outlinks import Outlinks
from archiver.frontier.overrides import Overrides
from archiver.frontier.turns import Turns
from archiver.frontier.visit import SkipError, Visit
from archiver.recording.journal import Settlement
from archiver.recording.writer import SegmentWriter
from archiver.state.base import Link, Pulse, SessionLostError, UnreachableError
from archiver.web.links import Kind

logger = logging.getLogger(__name__)

T = TypeVar("T")
_TICK = 0.1
_LEAST_PAUSE = 0.002
_IDLE_BEFORE_SEAL = 5.0  # while others are busy, more work is likely to come
_MOST_UNSYNCED = 50_000


class Frontier:
    def __init__(
        self,
        admission: Admission,
        membership: Membership,
        budget: Budget,
        overrides: Overrides,
        writer: SegmentWriter,
        on_known_url: Callable[[Visit], None],
    ) -> None:
        settings = self._settings = admission.settings
        self._record = admission.plan.record
        self.membership, self.budget, self._writer = membership, budget, writer
        self.thread = ThreadPoolExecutor(1, "state")
        self.dispatcher = Dispatcher(settings.concurrency, self._passes, self.request_sync)
        self._turns = Turns(self.dispatcher, admission, overrides, self._prepare)
        self._on_demand = admission.plan.feed
        self.outlinks = Outlinks(
            settings, overrides, lambda: self.outbox, self._queue, self._on_demand
        )
        self._intervals = Intervals(settings, overrides) if settings.recrawl == "adaptive" else None
        self._on_known_url = on_known_url
        self.outbox = Outbox()
        self.blocks = Blocks([])
        self.totals: Counter[str] = Counter()  # of this worker
        self.pulse: Pulse | None = None
        self.generation = 0  # of the session
        self.open_visits = 0
        self.describe: Callable[[], str | None] = lambda: None
        self._committed: deque[tuple[Path | None, list[Settlement]]] = deque()
        self._urgent = asyncio.Event()
        self._offset = time.time() - monotonic()
        self._idle_since: float | None = None
        self._unsealed = False

    def clock(self) -> float:
        """The state's time, in seconds."""
        return monotonic() + self._offset

    @property
    def congested(self) -> bool:
        return len(self.outbox) > _MOST_UNSYNCED

    @property
    def is_drained(self) -> bool:
        """Nothing is queued or leased anywhere."""
        return self.pulse is not None and not self.pulse.queued and not self.pulse.leased

    def request_sync(self, urgent: bool = True) -> None:
        if urgent:
            self._urgent.set()

    def _is_due(self, visit: Visit) -> bool:
        if self._intervals is None or visit.past is None or visit.target.kind is Kind.ROBOTS:
            return True
        pushed = visit.target.kind is Kind.SEED and self._on_demand
        return pushed or self._intervals.is_due(visit.past, self._record.start_time.timestamp())

    def _prepare(self, visit: Visit) -> None:
        if self._is_due(visit):
            self._on_known_url(visit)

    def _passes(self, visit: Visit) -> bool:
        """The refusals that need no request, and so need not wait for the domain's turn."""
        self.open_visits += 1
        visit.generation = self.generation
        lane, clock = visit.lane, self.clock()
        if self.blocks.entries and (block := self.blocks.blocking(visit.url)):
            refusal: SkipError | None = SkipError("blocked", f"By the block {block.pattern}")
        elif not self._is_due(visit):
            refusal = SkipError("not-due")
            self.outbox.counts[SEEDS_REACHED] += visit.target.kind is Kind.SEED
        else:
            refusal = lane.refusal(visit.origin, clock) or self.budget.refusal(visit, clock)
        if refusal is not None:
            self.give_up(visit, refusal)
            self.finish(visit)
        return refusal is None

    def _queue(self, link: Link, source: Visit) -> None:
        self.outbox.links.append(link)
        self.request_sync(self._turns.expect(link, source.lane))

    def log(self, outcome: str, visit: Visit, reason: str, detail: str | None = None) -> None:
        self.outbox.log(
            outcome, visit.url, visit.lane.domain, reason, detail, visit.target.referrer
        )

    def give_up(self, visit: Visit, error: SkipError) -> None:
        self.log("failed" if error.failed else "skipped", visit, error.reason, error.detail)

    def count_response(self, domain: str, status: int, size: int) -> None:
        counts = self.outbox.counts
        counts["responses"] += 1
        counts["bytes"] += size
        if status >= 400:
            counts[f"status {status}"] += 1
        if self.budget.is_metered:
            for place in self.budget.spend_bytes(domain, size):
                self.outbox.amounts[place] += size

    def finish(self, visit: Visit | None) -> None:
        """Ends what `next_visit` began. None is for a visit that went back to its lane."""
        self.open_visits -= 1
        if visit and visit.ticket is not None and visit.generation == self.generation:
            self.outbox.finished.append(visit.ticket)
        self.request_sync(not self.open_visits and not self.dispatcher.backlog and self._is_last())

    def _is_last(self) -> bool:
        lanes = self.dispatcher.lanes
        return len(lanes) < 16 and not any(map(len, lanes.values()))

    def committed(self, journal: Path | None, settled: list[Settlement]) -> None:
        self._committed.append((journal, settled))
        self.request_sync()

    async def call(self, function: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.thread, function, *arguments)

    async def pause(self) -> None:
        """Until the next sync is due."""
        await asyncio.sleep(_LEAST_PAUSE * (1 + min(self.dispatcher.active, 200) / 10))
        with suppress(TimeoutError):
            async with asyncio.timeout(min(_TICK, self.membership.ttl / 4)):
                await self._urgent.wait()
        self._urgent.clear()

    async def sync(self) -> None:
        """Raises SessionLostError or UnreachableError, after which only `rejoin` helps."""
        about = self.describe()
        outbox, self.outbox = self.outbox, Outbox()
        committed = [self._committed.popleft() for _ in range(len(self._committed))]
        turns, dispatcher = self._turns, self.dispatcher
        outbox.links = turns.route(outbox.links)
        releases, wants = turns.review(outbox, self.clock())
        for release in releases:
            self.budget.forget(release.domain)
        likely = self.pulse is None or self.pulse.due or bool(outbox.links)
        busy = bool(dispatcher.lanes or self.open_visits)
        done = [settlement for _, settled in committed for settlement in settled]
        errand = Errand(outbox, done, releases, wants, turns.room * likely, busy, about)
        report = await self.call(self.membership.run, errand)
        self.totals.update(outbox.counts)
        if report.settled.tickets or outbox.skips:
            self._writer.settle(report.settled, outbox.skips)
            self._unsealed = True
        for journal, _ in committed:
            if journal:
                journal.unlink()
        pulse = self.pulse = report.pulse
        self._offset = pulse.now / 1000 - monotonic()
        dispatcher.fence = report.fence
        self.outlinks.take_roots(pulse.roots)
        self.budget.learn(report.sums, self.outbox.amounts)
        turns.receive(report, wants)
        self.request_sync(pulse.due and turns.room > 0)
        self.request_sync(any(lane.leaving and not lane.active for lane in dispatcher.changed))
        self._seal_if_idle(pulse)
        dispatcher.wake()

    def _seal_if_idle(self, pulse: Pulse) -> None:
        if self.dispatcher.lanes or self.open_visits or len(self.outbox):
            self._idle_since = None
            return
        self._idle_since = self._idle_since or monotonic()
        last = not pulse.queued and not pulse.busy
        if self._unsealed and (last or monotonic() - self._idle_since > _IDLE_BEFORE_SEAL):
            self._unsealed = False
            self._writer.seal()

    def abandon_session(self) -> float:
        """Drops all that the state may have forgotten. Gives the longest gap of a dropped lane."""
        lanes = [*self.dispatcher.lanes.values()]
        for lane in lanes:
            self.dispatcher.drop(lane)
        self.dispatcher.fence = 0.0
        self.generation += 1
        self.pulse, self.outbox = None, Outbox(counts=self.outbox.counts)
        self.outlinks.reset()
        return max((lane.gap for lane in lanes), default=0.0)

    async def rejoin(self, cause: Exception) -> bool:
        """False if the crawl is over. Raises UnreachableError once patience has run out."""
        # The state may have forgotten the last requests too, so their delay is waited out here.
        quiet = monotonic() + min(self.abandon_session(), self.membership.ttl) + 2 * _TICK
        deadline = monotonic() + self._settings.state_patience
        self._writer.seal()
        if not isinstance(cause, SessionLostError):
            logger.warning("%s. Trying again for %.0f s.", cause, self._settings.state_patience)
        while not self.dispatcher.stopping:
            await asyncio.sleep(min(max(quiet - monotonic(), 0.2), 0.5))
            if monotonic() < quiet:
                continue
            try:
                return await self.call(self.membership.join)
            except UnreachableError:
                if monotonic() > deadline:
                    raise
        return True
