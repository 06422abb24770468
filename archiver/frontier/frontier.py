"""A worker's side of the frontier: it begins and ends visits, and syncs with the state in batches.

A URL's visit ends in memory. The URL is settled in the journal once its links are in the state, and
done in the state once its segment is committed. Whatever has not got that far is still on a lease.

Nothing here waits or does I/O, and the time comes from `clock`, so tests can drive it step by step.
"""

import math
from collections import Counter, deque
from collections.abc import Callable

from archiver.archive.blocks import Blocks, UndecidedBlock
from archiver.config.settings import Settings
from archiver.frontier.admission import SEEDS_REACHED, Admission
from archiver.frontier.dispatcher import Dispatcher
from archiver.frontier.domain_queue import LeasedUrl
from archiver.frontier.fetched import FetchedTickets
from archiver.frontier.intervals import Intervals
from archiver.frontier.leasing import Leasing
from archiver.frontier.outages import Outages
from archiver.frontier.outbox import Outbox
from archiver.frontier.outlinks import Outlinks
from archiver.frontier.render_backlog import RenderBacklog
from archiver.frontier.session import SyncReport, SyncRequest
from archiver.frontier.target import Target
from archiver.frontier.visit import Ending, Outcome, Stage, Visit
from archiver.policy.budget import Budget
from archiver.policy.gaps import GapCounter, is_gap
from archiver.policy.overrides import Overrides
from archiver.policy.rules import Rules
from archiver.reasons import Reason
from archiver.recording.journal import Settlement
from archiver.state.base import Heartbeat, Link
from archiver.web.links import Kind

_MOST_UNSYNCED = 50_000
_LATEST = 50
_LOGGED_AS = {Ending.CAPTURED: "partial", Ending.SKIPPED: "skipped", Ending.FAILED: "failed"}
_VERDICTS = ("partial ", "skipped ", "failed ", "gap ")  # how the names of those counts begin


class Frontier:
    def __init__(
        self,
        admission: Admission,
        clock: Callable[[], float],
        request_sync: Callable[[], None],
        on_known_url: Callable[[LeasedUrl], None],
    ) -> None:
        """`clock` is monotonic. `on_known_url` gets each due URL that an earlier crawl captured."""
        self._own_settings, self._plan = admission.settings, admission.plan
        self.clock, self._request_sync, self._on_known_url = clock, request_sync, on_known_url
        self.rules = Rules(*self._rules_of_plan())
        self.rules.pauses = self._plan.pauses
        self.budget = Budget(self.rules)
        self.blocks = Blocks([])
        self.outbox = Outbox()
        self._gaps = GapCounter()
        self.outlinks = Outlinks(self.rules, self.outbox, self._gaps, request_sync, self._plan.feed)
        self.outages = Outages(self.rules)
        self.dispatcher = Dispatcher(clock, request_sync)
        self.render_backlog = RenderBacklog(self.rules, self.dispatcher)
        self._leasing = Leasing(self.dispatcher, self.rules, self._plan.key, self._look_ahead)
        self.totals: Counter[str] = Counter()  # of this worker
        self.fetched = FetchedTickets()
        # The time, status and URL of its last few answers
        self.latest: deque[tuple[float, int | None, str]] = deque(maxlen=_LATEST)
        self.heartbeat: Heartbeat | None = None
        self.generation = 0  # of the session
        self.stopping = False
        self.open_visits = 0
        self.active = 0  # the open visits that have a connection
        self._deadline = -math.inf
        self._offset = 0.0  # what the state's clock is ahead of ours
        self._recalling = False
        self._links_under_way = False  # so the last heartbeat does not count them yet

    def _rules_of_plan(self) -> tuple[Settings, Overrides]:
        settings = self._plan.revised(self._own_settings)
        return settings, Overrides(self._plan.overrides, settings.scope)

    def state_time(self) -> float:
        """The time by the state's clock, in seconds."""
        return self.clock() + self._offset

    def time_left(self) -> float:
        """Seconds until the crawl's max_time."""
        return self.budget.time_left(self.state_time())

    @property
    def is_stopped(self) -> bool:
        """The crawl has been told to end for good."""
        return self._plan.is_stopped

    @property
    def may_send(self) -> bool:
        """False once the worker is stopping, or its lease may have run out."""
        return not self.stopping and self.clock() < self._deadline

    @property
    def congested(self) -> bool:
        """So much waits for the next sync that no more visits should start."""
        return len(self.outbox) > _MOST_UNSYNCED

    @property
    def is_idle(self) -> bool:
        """This worker has nothing to fetch and nothing to tell."""
        return not (self.dispatcher.lanes or self.open_visits or len(self.outbox))

    @property
    def is_drained(self) -> bool:
        """No URL is left anywhere in the crawl."""
        beat = self.heartbeat
        if beat is None or beat.queued or beat.leased or beat.deferred:
            return False
        return not len(self.outbox) and not self._links_under_way

    def next_visit(self) -> Visit | None:
        """Begins the visit that is due, if one is. The caller must `end` it."""
        now = self.clock()
        while self.may_send and (lane := self.dispatcher.next_lane(now)) is not None:
            leased = lane.take(now)
            if leased is None or self.render_backlog.parks(lane, leased):
                self.dispatcher.consider(lane)
                continue
            visit = Visit(leased, lane, self.generation, now)
            self.open_visits += 1
            self.active += 1
            if self.rules.overrides.has_seeds:
                visit.seed = self.rules.seed_of(visit.url, visit.target.page)
            visit.refusal = self._refusal(visit, now)
            if visit.refusal is None:
                self.outages.start(visit)
            elif not (visit.target.request or visit.target.subrequest):
                self.end(visit, visit.refusal)
                continue
            self.dispatcher.consider(lane)
            return visit
        return None

    def _is_due(self, url: LeasedUrl) -> bool:
        target, rules = url.target, self.rules
        if rules.settings.recrawl != "adaptive" or url.past is None or target.request:
            return True
        if target.kind is Kind.ROBOTS or target.subrequest:
            return True
        if (target.kind is Kind.SEED and self._plan.feed) or (
            self._plan.patch and not target.depth
        ):
            return True
        started = self._plan.record.start_time.timestamp()
        # A URL that this crawl has captured comes again only if that visit did not get all, as
        # when its links were lost in a crash. The history counts whole seconds.
        if url.past.time >= int(started):
            return True
        return Intervals(rules.settings, rules.overrides).is_due(url.past, started)

    def _look_ahead(self, url: LeasedUrl) -> None:
        if self._is_due(url):
            self._on_known_url(url)

    def _filtered(self, target: Target) -> str | None:
        """Asks the patterns again if an earlier plan, or the history, may have queued the URL."""
        if self._plan.patch and target.referrer is None:  # the user has named it
            return None
        if self.rules.settings.recrawl == "adaptive" and not target.request:
            return self.rules.filters(target.url, target.kind)
        return self.rules.scope.filters(target.url, target.kind) if self._plan.version else None

    def _refusal(self, visit: Visit, now: float) -> Outcome | None:
        """The refusals that need no request, and so cost the domain no turn."""
        lane, target = visit.lane, visit.target
        if self.blocks.entries and (block := self.blocks.blocking(visit.url)):
            why = Reason.SLOW_PATTERN if isinstance(block, UndecidedBlock) else Reason.BLOCKED
            return Outcome(Ending.SKIPPED, why, f"By the block {block.pattern}")
        if reason := self._filtered(target):
            if reason == Reason.SLOW_PATTERN and not self.outlinks.claim_log_entry(visit.url):
                return Outcome(Ending.SKIPPED)  # it was logged when a page linked to it
            return Outcome(Ending.SKIPPED, reason)
        if not self._is_due(visit.leased):
            visit.reached = True
            return Outcome(Ending.SKIPPED, Reason.NOT_DUE)
        if lane.pace.aside_until > now:
            detail = f"The site asked for a pause; {lane.pace.aside_until - now:.0f} s are left."
            return Outcome(Ending.SKIPPED, Reason.RETRY_AFTER, detail)
        limit = self.budget.refusal(
            lane.domain, visit.seed, now + self._offset, needs_page=target.needs_page
        )
        if limit is None:
            return self.outages.admit(visit, now)
        is_of_pages = limit.reason in (
            Reason.MAX_PAGES,
            Reason.DOMAIN_MAX_PAGES,
            Reason.SEED_MAX_PAGES,
        )
        if not is_of_pages and (target.last_try or lane.sites[visit.origin].outage):
            detail = f"{limit.detail} It was waiting for another try, after a failure."
            return Outcome(Ending.FAILED, limit.reason, detail)
        return Outcome(Ending.SKIPPED, limit.reason, limit.detail)

    def note_request(self, visit: Visit) -> None:
        """A request of the visit is being written to its connection."""
        lane = visit.lane
        lane.pace.note_request(self.clock())
        if visit.stage is Stage.WAITING:
            visit.advance(Stage.FETCHING)
        if lane.pace.connections > 1 and lane.pace.gap:
            self.dispatcher.consider(lane)

    def free_connection(self, visit: Visit) -> None:
        """Lets the domain go on while the visit is recorded. It cannot be retried after this."""
        self._leave_lane(visit)
        self.dispatcher.consider(visit.lane)

    def _leave_lane(self, visit: Visit) -> None:
        visit.advance(Stage.RECORDING)
        self.active -= 1
        self.outages.finish(visit)
        if self.dispatcher.backlog:  # another lane may have waited for this connection
            self.dispatcher.on_change()
        counts = self.outbox.counts
        for item in visit.exchanges:
            head, size = item.exchange.head, item.exchange.body.size
            if not item.is_robots:
                self.latest.append((self.state_time(), head.status if head else None, visit.url))
            counts["responses"] += 1
            counts["bytes"] += size
            if head and head.status >= 400 and not item.is_robots:
                counts[f"status {head.status}"] += 1
            if self.budget.is_metered:
                for place in self.budget.spend_bytes(visit.lane.domain, visit.seed, size):
                    self.outbox.amounts[place] += size

    def end(self, visit: Visit, outcome: Outcome) -> None:
        """Ends a visit, once. Its exchanges must have been given to the writer by now."""
        has_lane = visit.stage < Stage.RECORDING
        if has_lane:
            self._leave_lane(visit)
        visit.advance(Stage.ENDED)
        self.open_visits -= 1
        if visit.generation != self.generation or outcome.ending is Ending.UNFINISHED:
            pass  # its lease is queued again, by the new session or by the next run
        elif outcome.ending is Ending.RETRY:
            assert has_lane, "the lane may have been released since"
            self._put_back(visit, outcome.wait)
        else:
            self._finish(visit, outcome)
        if has_lane:
            self.dispatcher.consider(visit.lane)
        if not self.open_visits and not self.dispatcher.backlog and self._is_near_end():
            self._request_sync()

    def _put_back(self, visit: Visit, wait: float) -> None:
        queue, site, now = visit.lane.queue, visit.lane.sites[visit.origin], self.clock()
        if site.outage is not None and site.holds_urls_back:
            # No site is waited for past the crawl's own time limit.
            site.outage.next_probe = min(site.outage.next_probe, now + max(self.time_left(), 0.1))
            queue.hold(visit.leased, first=True)
        elif wait:
            queue.retry_at(now + wait, visit.leased)
        else:
            queue.add(visit.leased)

    def _finish(self, visit: Visit, outcome: Outcome) -> None:
        outbox, target, domain = self.outbox, visit.target, visit.lane.domain
        is_seed = target.kind is Kind.SEED
        outbox.finished.append(visit.leased.ticket)
        if outcome.ending is Ending.CAPTURED:
            self.fetched.add(visit.leased.ticket)
        if is_seed and visit.reached:
            outbox.counts[SEEDS_REACHED] += 1
        if outcome.ending is Ending.DEFERRED:
            target.last_try = True
            outbox.deferred.append(Link(None, domain, visit.leased.priority, target.pack(domain)))
            outbox.deferred_wait = max(outbox.deferred_wait, min(outcome.wait, self.time_left()))
        elif outcome.reason is not None:
            logged_as = _LOGGED_AS[outcome.ending]
            outbox.log(
                logged_as,
                visit.url,
                domain,
                outcome.reason,
                outcome.detail,
                target.referrer,
                target.kind,
            )
            if outcome.ending is not Ending.CAPTURED:
                self.outlinks.note_missing(visit.url, target.kind)
            if is_gap(logged_as, outcome.reason, is_seed=is_seed):
                self._gaps.add(outbox.counts, visit.origin, visit.url if is_seed else None)

    def _is_near_end(self) -> bool:
        lanes = self.dispatcher.lanes
        return len(lanes) < 16 and not any(len(lane.queue) for lane in lanes.values())

    def prepare_sync(self, committed: list[Settlement], about: str | None) -> SyncRequest:
        """Empties the outbox. Give the state's answer to `apply_sync`, or `abandon_session`."""
        outbox, leasing, beat = self.outbox.take(), self._leasing, self.heartbeat
        outbox.requests, outbox.links = leasing.route(outbox.requests), leasing.route(outbox.links)
        now, stopping = self.clock(), self.stopping
        releases, refills = leasing.review(outbox, now, self._offset, stopping=stopping)
        for release in releases:
            self.budget.forget(release.domain)
        recall = self._recalling and not stopping
        self._links_under_way = bool(outbox.links or outbox.requests)
        may_be_due = beat is None or beat.due or recall or self._links_under_way
        claims = leasing.room if may_be_due and not stopping else 0
        busy, gap = bool(self.dispatcher.lanes or self.open_visits), self.rules.settings.delay
        return SyncRequest(outbox, committed, releases, refills, claims, gap, recall, busy, about)

    def apply_sync(self, request: SyncRequest, report: SyncReport) -> None:
        """Takes in the state's answer: new URLs, the time, and any new version of the plan."""
        beat = self.heartbeat = report.heartbeat
        now, self._links_under_way = self.clock(), False
        self._offset, self._deadline = beat.now / 1000 - now, report.deadline
        self.totals.update(request.outbox.counts)
        for settlement in request.committed:
            if settlement.worker == report.settled.worker:
                self.fetched.discard(settlement.tickets)
        if report.plan is not None:
            self._plan = report.plan
            self.rules.reset(*self._rules_of_plan())
            self.rules.pauses = self._plan.pauses
            self.budget.read_limits()
        self.rules.add_roots(beat.roots)
        self.budget.learn(report.sums, self.outbox.amounts)
        self._gaps.learn(beat.counts)
        self._leasing.receive(request, report, now, self._offset)
        self.render_backlog.make_way()
        # Once the last round has begun, it goes on until all that was deferred is queued.
        is_over = not beat.queued and not beat.busy and self.is_idle
        is_due = beat.now >= beat.deferred_due
        self._recalling = beat.deferred > 0 and (self._recalling or (is_over and is_due))
        can_release = any(
            lane.lease.leaving and not lane.active for lane in self.dispatcher.changed
        )
        can_claim = beat.due and self._leasing.room and not self.stopping
        if self._recalling or can_release or can_claim:
            self._request_sync()

    def abandon_session(self) -> float:
        """Drops all that the state may have forgotten. Gives the longest gap of a dropped lane."""
        lanes = [*self.dispatcher.lanes.values()]
        for lane in lanes:
            self.dispatcher.drop(lane)
        self.generation += 1
        self.fetched = FetchedTickets()
        self.heartbeat, self._deadline, self._recalling = None, -math.inf, False
        # The URLs that were left out or missed come up again, and are counted then.
        for name, count in self.outbox.take().counts.items():
            if not name.startswith(_VERDICTS):
                self.outbox.counts[name] = count
        self.outlinks.reset()
        return max((lane.pace.gap for lane in lanes), default=0.0)
