"""Which domains a worker takes, refills and gives up. It bounds the leased URLs in memory."""

from collections.abc import Callable

from archiver.frontier.dispatcher import Dispatcher
from archiver.frontier.domain_lease import FIRST_BATCH, LARGEST_BATCH, DomainLease
from archiver.frontier.domain_queue import LeasedUrl
from archiver.frontier.lane import LONGEST_HOLD, Lane
from archiver.frontier.outbox import Outbox
from archiver.frontier.pace import Pace
from archiver.frontier.session import SyncReport, SyncRequest, cookie_note
from archiver.policy.rules import Rules
from archiver.state.base import Batch, Link, Refill, Release
from archiver.state.ring import Ring
from archiver.web.cookies import CookieJar
from archiver.web.urls import origin_of

MOST_LANES = 4096
_MOST_LEASED = 16_384
_CLAIMS = 256
_FAIR_SHARE = 30.0  # after this long, a lane makes way for domains that are due and have none


class Leasing:
    def __init__(
        self,
        dispatcher: Dispatcher,
        rules: Rules,
        crawl: str,
        on_leased: Callable[[LeasedUrl], None],
    ) -> None:
        """`on_leased` is given each URL that an earlier crawl captured, ahead of its visit."""
        self._dispatcher, self._lanes = dispatcher, dispatcher.lanes
        self._rules, self._crawl, self._on_leased = rules, crawl, on_leased
        self._ring = Ring([])
        self._worker = ""
        self._others_due = False  # domains wait for this worker, and it has no room

    @property
    def room(self) -> int:
        """How many more domains to claim."""
        if self._rules.pauses.whole:
            return 0
        return max(0, min(_CLAIMS - self._dispatcher.backlog, MOST_LANES - len(self._lanes)))

    def route(self, links: list[Link]) -> list[Link]:
        """Names an owner for each link's domain, and tells held lanes what is coming."""
        owners: dict[str, str] = {}
        routed = []
        for key, domain, priority, data, _ in links:
            if domain not in owners:
                owners[domain] = self._ring.owner(domain)
            routed.append(Link(key, domain, priority, data, owners[domain]))
            if (lane := self._lanes.get(domain)) is not None:
                lane.lease.note_more(priority)
                self._dispatcher.changed.add(lane)
        return routed

    def review(
        self, outbox: Outbox, now: float, offset: float, *, stopping: bool
    ) -> tuple[list[Release], list[Refill]]:
        """Which lanes to give up and which to refill. Changed cookies go to the outbox."""
        dispatcher = self._dispatcher
        releases, refills = [], []
        lanes = [*(self._lanes.values() if stopping else dispatcher.changed)]
        lanes.sort(key=lambda lane: lane.domain)  # so that a seeded test can be repeated
        dispatcher.changed.clear()
        for lane in lanes:
            if (cookies := lane.changed_cookies()) is not None:
                outbox.notes[cookie_note(lane.domain)] = cookies
            most = self._largest_batch(lane, now)
            if stopping or self._should_leave(lane, now, can_refill=most > 0):
                lane.lease.leave()
            if lane.lease.leaving and not lane.active:
                owner = self._ring.owner(lane.domain)
                releases.append(lane.release(owner, self._crawl, now, offset))
                dispatcher.drop(lane)
            elif refill := lane.lease.next_refill(lane.queue, lane.pace, most, now):
                refills.append(refill)
        return releases, refills

    def _largest_batch(self, lane: Lane, now: float) -> int:
        """0 if the lane has had its share of memory or of time."""
        largest = max(FIRST_BATCH, min(LARGEST_BATCH, _MOST_LEASED // len(self._lanes)))
        is_overdue = self._others_due and now - lane.lease.since > _FAIR_SHARE
        return 0 if is_overdue or len(lane.queue) >= 2 * largest else largest

    def _should_leave(self, lane: Lane, now: float, *, can_refill: bool) -> bool:
        lease, pace = lane.lease, lane.pace
        if lane.is_paused and (lease.wanted or self._rules.pauses.whole):
            return True
        if (lease.wanted and pace.requests) or pace.opens - now > LONGEST_HOLD:
            return True
        if lane.queue.ready or lane.active or (lease.more is not None and can_refill):
            return False
        if not len(lane.queue):
            return True
        # All that it has waits for a retry or a probe. That can be done in the state too.
        is_long = lane.next_ready()[0] - now > LONGEST_HOLD
        return lease.wanted or (self._others_due and is_long)

    def receive(self, request: SyncRequest, report: SyncReport, now: float, offset: float) -> None:
        """Takes in the state's answer to `review`, and its news."""
        heartbeat, dispatcher = report.heartbeat, self._dispatcher
        if heartbeat.workers != self._ring.workers or report.settled.worker != self._worker:
            self._ring, self._worker = Ring(heartbeat.workers), report.settled.worker
            for lane in self._lanes.values():
                self._check_owner(lane)
        if report.plan is not None:
            for lane in self._lanes.values():
                lane.pace.configure(*self._pace_of(lane.domain))
                lane.is_paused = self._rules.pauses.holds(lane.domain)
                dispatcher.consider(lane)
        self._others_due = heartbeat.due and not self.room
        asked = {refill.domain: refill for refill in request.refills}
        for batch in report.refilled:
            lane = self._lanes[batch.domain]
            lane.lease.refilled(asked[batch.domain], batch)
            self._fill(lane, batch, report)
        for batch in report.claimed:
            lease = DomainLease(batch, request.gap, now)
            self._fill(self._open(lease, batch.note, report, offset), batch, report)
        for domain, priority in heartbeat.grown.items():
            if (grown := self._lanes.get(domain)) is not None:
                grown.lease.note_more(priority)
                dispatcher.consider(grown)
        for domain in self._lanes.keys() & heartbeat.wanted:
            self._lanes[domain].lease.note_wanted()
            dispatcher.changed.add(self._lanes[domain])

    def _check_owner(self, lane: Lane) -> None:
        if self._ring.owner(lane.domain) != self._worker:
            lane.lease.leave()
            self._dispatcher.changed.add(lane)

    def _pace_of(self, domain: str) -> tuple[float, int, float]:
        settings, overrides = self._rules.settings, self._rules.overrides
        delay = overrides.get("delay", settings.delay, domain)
        connections = overrides.get("per_domain", settings.per_domain, domain)
        return delay, connections, settings.latency_factor

    def _open(self, lease: DomainLease, note: str, report: SyncReport, offset: float) -> Lane:
        domain, cookies = lease.domain, report.cookies.get(lease.domain)
        jar = CookieJar.load(cookies) if cookies else None
        lane = self._lanes[domain] = Lane(Pace(*self._pace_of(domain)), lease, jar)
        lane.is_paused = self._rules.pauses.holds(domain)
        lane.read_note(note, self._crawl, offset)
        self._check_owner(lane)
        return lane

    def _fill(self, lane: Lane, batch: Batch, report: SyncReport) -> None:
        for lease in batch.leases:
            target, past = report.targets[lease.ticket]
            url = LeasedUrl(target, origin_of(target.url), lease.priority, lease.ticket, past)
            if past is not None and not lane.lease.leaving:
                self._on_leased(url)
            lane.queue.add(url)
        self._dispatcher.consider(lane)
