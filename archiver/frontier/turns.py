"""Which lanes a worker takes, refills and gives up. It keeps the leased URLs in memory bounded."""

from collections.abc import Callable
from time import monotonic

from archiver.frontier.admission import Admission
from archiver.frontier.dispatch import Dispatcher
from archiver.frontier.lane import LONGEST_HOLD, Lane
from archiver.frontier.membership import FIRST_BATCH, Report, cookie_note
from archiver.frontier.outbox import Outbox
from archiver.frontier.overrides import Overrides
from archiver.frontier.visit import EMBEDS_NEXT, Visit
from archiver.state.base import Link, Release, Turn, Want
from archiver.state.ring import Ring
from archiver.web.cookies import CookieJar
from archiver.web.urls import origin_of

MOST_LANES = 4096
_MOST_LEASED = 16_384
_LARGEST_BATCH = 256
_CLAIMS = 256
_FAIR_SHARE = 30.0  # after this long, a lane makes way for domains that are due and have none
_ANY = 1 << 30


class Turns:
    def __init__(
        self,
        dispatcher: Dispatcher,
        admission: Admission,
        overrides: Overrides,
        on_visit: Callable[[Visit], None],
    ) -> None:
        self._dispatcher, self._lanes = dispatcher, dispatcher.lanes
        self._settings, self._crawl = admission.settings, admission.plan.key
        self._overrides, self._on_visit = overrides, on_visit
        self._ring = Ring([])
        self._worker = ""
        self._others_due = False

    @property
    def room(self) -> int:
        """How many more domains to claim."""
        if self._dispatcher.stopping:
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
                self._grew(lane, priority)
        return routed

    def _grew(self, lane: Lane, priority: int) -> None:
        lane.more = priority if lane.more is None else min(lane.more, priority)
        self._dispatcher.changed.add(lane)

    def review(self, outbox: Outbox, clock: float) -> tuple[list[Release], list[Want]]:
        dispatcher, now = self._dispatcher, monotonic()
        releases, wants = [], []
        lanes = [*(self._lanes.values() if dispatcher.stopping else dispatcher.changed)]
        dispatcher.changed.clear()
        for lane in lanes:
            lane.expects_more = False
            if lane.cookies_changed and lane.cookies is not None:
                outbox.notes[cookie_note(lane.domain)] = lane.cookies.dump()
                lane.cookies_changed = False
            lane.leaving = lane.leaving or dispatcher.stopping or self._should_leave(lane, now)
            if lane.leaving and not lane.active:
                releases.append(lane.release(self._ring.owner(lane.domain), self._crawl, clock))
                dispatcher.drop(lane)
            elif want := self._want(lane, now):
                wants.append(want)
        return releases, wants

    def _should_leave(self, lane: Lane, now: float) -> bool:
        if (lane.wanted and lane.sent) or lane.opens - now > LONGEST_HOLD:
            return True
        if lane.waiting or lane.active:
            return False
        if lane.more is None:
            return not len(lane)
        return self._others_due and now - lane.since > _FAIR_SHARE

    def _want(self, lane: Lane, now: float) -> Want | None:
        most, below = 0, 0
        overdue = self._others_due and now - lane.since > _FAIR_SHARE
        if lane.more is not None and not lane.leaving:
            if lane.waiting <= lane.batch // 2 and len(lane) < 2 * _LARGEST_BATCH and not overdue:
                largest = min(_LARGEST_BATCH, _MOST_LEASED // len(self._lanes))
                grown = lane.batch * 2 if now - lane.refilled < 1 else lane.batch // 2
                lane.batch = max(FIRST_BATCH, min(grown, largest))
                lane.refilled, most, below = now, lane.batch, _ANY
            elif lane.waiting < 2 * lane.batch + FIRST_BATCH and lane.more < lane.last_priority:
                most, below = lane.batch, lane.last_priority
        if not (most or lane.awaits_embeds or lane.gap > lane.shared_gap):
            return None
        # A little more than the gap, so that a server that keeps slowing costs few calls.
        lane.shared_gap = lane.gap if lane.gap == lane.delay else lane.gap * 1.25
        return Want(lane.domain, most, below, int(lane.shared_gap * 1000))

    def receive(self, report: Report, wants: list[Want]) -> None:
        pulse, dispatcher = report.pulse, self._dispatcher
        if pulse.workers != self._ring.workers or report.settled.worker != self._worker:
            self._ring, self._worker = Ring(pulse.workers), report.settled.worker
            for held in self._lanes.values():
                self._check_owner(held)
        self._others_due = pulse.due and not self.room
        asked = {want.domain: want for want in wants}
        for turn in report.refills:
            lane, want = self._lanes[turn.domain], asked[turn.domain]
            lane.awaits_embeds = lane.awaits_embeds and lane.expects_more
            if not turn.left:
                lane.more = None
            elif want.most:
                whole = len(turn.leases) == want.most or want.below == _ANY
                lane.more = turn.leases[-1].priority if whole else want.below
            self._fill(lane, turn, report)
        for turn in report.claimed:
            self._fill(self._open(turn, report), turn, report)
        for domain, priority in pulse.grown.items():
            if (grown := self._lanes.get(domain)) is not None:
                self._grew(grown, priority)
                dispatcher.consider(grown)
        for domain in self._lanes.keys() & pulse.wanted:
            self._lanes[domain].wanted = True
            dispatcher.changed.add(self._lanes[domain])

    def _check_owner(self, lane: Lane) -> None:
        if self._ring.owner(lane.domain) != self._worker:
            lane.leaving = True
            self._dispatcher.changed.add(lane)

    def _open(self, turn: Turn, report: Report) -> Lane:
        settings, domain = self._settings, turn.domain
        delay = self._overrides.get("delay", settings.delay, domain)
        connections = self._overrides.get("per_domain", settings.per_domain, domain)
        lane = self._lanes[domain] = Lane(domain, delay, connections, settings.latency_factor)
        lane.read_note(turn.note, self._crawl)
        lane.batch, lane.shared_gap = FIRST_BATCH, settings.delay
        lane.more = turn.leases[-1].priority if turn.left else None
        if cookies := report.cookies.get(domain):
            lane.cookies = CookieJar.load(cookies)
        self._check_owner(lane)
        return lane

    def _fill(self, lane: Lane, turn: Turn, report: Report) -> None:
        for lease in turn.leases:
            target, past = report.targets[lease.ticket]
            visit = Visit(target, lane, lease.priority, lease.ticket, origin_of(target.url))
            visit.past = past
            if past is not None and not lane.leaving:
                self._on_visit(visit)
            lane.put(visit)
        self._dispatcher.consider(lane)

    def expect(self, link: Link, lane: Lane) -> bool:
        """Holds a one-connection lane back until its page's embeds have come through the state."""
        first = link.priority <= EMBEDS_NEXT and link.domain == lane.domain
        if first and lane.connections == 1:
            lane.awaits_embeds = lane.expects_more = True
        return lane.awaits_embeds
