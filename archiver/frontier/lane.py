"""A domain while this worker holds it: a queue, a pace, a lease, and the health of its sites."""

import json
import math
from collections.abc import Container
from typing import Any

from archiver.frontier.domain_lease import DomainLease
from archiver.frontier.domain_queue import DomainQueue, LeasedUrl
from archiver.frontier.health import MEMORY, Sites
from archiver.frontier.pace import Pace
from archiver.state.base import Lease, Release
from archiver.web.cookies import CookieJar

LONGEST_HOLD = 5.0  # a lane that has to wait longer is released, and waits in the state
_MOST_CRAWLS = 16


class Lane:
    def __init__(self, pace: Pace, lease: DomainLease, cookies: CookieJar | None) -> None:
        self.domain = lease.domain
        self.queue = DomainQueue()
        self.pace = pace
        self.lease = lease
        self.sites = Sites()
        self.cookies = cookies
        self.is_paused = False  # by `archiver pause`
        self.active = 0  # visits that have one of its connections
        self.unsent = 0  # those of them that have not sent a request yet
        self._cookies_changed = False
        self._other_crawls: dict[str, Any] = {}  # their parts of the gate's note

    def take_connection(self) -> None:
        """A visit begins."""
        self.active += 1
        self.unsent += 1

    def note_sent(self) -> None:
        """A visit has sent its first request, or will send none."""
        self.unsent -= 1

    def free_connection(self) -> None:
        """A visit has no more requests to send."""
        self.active -= 1

    def store_cookies(self, url: str, values: list[str]) -> None:
        """Takes in the values of Set-Cookie headers."""
        self.cookies = self.cookies or CookieJar()
        self.cookies.store(url, values)
        self._cookies_changed = True

    def changed_cookies(self) -> str | None:
        """The jar as text, if it has changed since this was last called."""
        changed, self._cookies_changed = self._cookies_changed, False
        return self.cookies.dump() if changed and self.cookies is not None else None

    def next_ready(self) -> tuple[float, str]:
        """When the queue next has a URL to give, and what it waits for until then."""
        if self.queue.ready:
            return -math.inf, ""
        waits = [(math.inf, "")]
        if self.queue.next_retry is not None:
            waits.append((self.queue.next_retry, "retry"))
        for origin in self.queue.held_origins:
            outage = self.sites[origin].outage
            if outage is None or (outage.given_up and not outage.probing):
                return -math.inf, ""
            if not outage.probing:
                waits.append((outage.next_probe, f"a failing site ({outage.failure.reason})"))
        return min(waits)

    def next_start(self) -> float:
        """When a visit may next start. Infinity if that waits for something other than time."""
        if self.lease.leaving or self.lease.awaits_embeds or self.active >= self.pace.connections:
            return math.inf
        if self.is_paused:
            return math.inf
        if self.unsent and self.pace.gap:  # the gap is counted from a start that is yet to come
            return math.inf
        return max(self.pace.opens, self.next_ready()[0])

    def take(self, now: float) -> LeasedUrl | None:
        """The URL to visit next. Of a failing site, that is only ever a probe."""
        if probe := self._take_held(now):
            return probe
        while url := self.queue.pop(now):
            if not self.sites[url.origin].holds_urls_back:
                return url
            self.queue.hold(url)
        return self._take_held(now)

    def _take_held(self, now: float) -> LeasedUrl | None:
        for origin in self.queue.held_origins:
            site = self.sites[origin]
            outage = site.outage
            if outage is None or not site.holds_urls_back:
                self.queue.stop_holding(origin)
            elif not outage.probing and outage.next_probe <= now:
                # If the URLs that failed may be at fault, the one farthest from them is asked for.
                return self.queue.pop_held(origin, first=outage.failure.of_site)
        return None

    def waits_for(self, now: float) -> tuple[float, str]:
        """How long the lane has waited for an answer, or will wait for its turn, and why."""
        if self.active > self.unsent:
            return round(now - self.pace.last_start, 1), "a response"
        time, why = (now, "`archiver resume`") if self.is_paused else self._next_turn(now)
        return round(max(0.0, time - now), 1), why

    def _next_turn(self, now: float) -> tuple[float, str]:
        time, why = self.next_ready()
        if self.pace.opens < time < math.inf:
            return time, why
        return self.pace.opens, self.pace.why(now)

    def read_note(self, note: str, crawl: str, offset: float) -> None:
        """What the last holder knew. Each crawl has its own outages, so a new one tries afresh.

        `offset` is what the state's clock is ahead of ours.
        """
        if not note:
            return
        quickest, aside_until, self._other_crawls = json.loads(note)
        crawl_delay, latency, sites = self._other_crawls.pop(crawl, (0.0, 0.0, {}))
        self.pace.restore(quickest, latency, crawl_delay)
        self.pace.set_aside_until(aside_until - offset)
        self.sites.load(sites, offset)

    def release(self, owner: str, crawl: str, now: float, offset: float) -> Release:
        """Gives the state back the unused URLs, the time of the next request, and a note."""
        pace = self.pace
        unused = [
            Lease(url.ticket, url.priority, url.target.pack(self.domain))
            for url in self.queue.in_order()
        ]
        opens, why = pace.opens, pace.why(now)
        has_no_other_work = self.lease.more is None or self.queue.held_origins
        # A crawl that wants the domain must not have to wait for our retry.
        if has_no_other_work and not self.lease.wanted:
            opens, why = self._next_turn(now)
        wait = max(0.0, opens - now)
        mine = round(pace.crawl_delay, 4), round(pace.latency, 4), self.sites.dump(offset)
        crawls = dict([*self._other_crawls.items(), (crawl, mine)][-_MOST_CRAWLS:])
        aside_until = pace.aside_until + offset if pace.aside_until > now else 0
        note = json.dumps([round(pace.quickest, 4), aside_until, crawls], separators=(",", ":"))
        keep = max(wait + MEMORY, pace.aside_until - now)
        # The state's clock counts whole milliseconds, so one more keeps the gap whole.
        millis = int(wait * 1000) + 2 if wait else 0
        return Release(self.domain, unused, millis, why, owner, note, int(keep * 1000))


def note_of_only(crawls: Container[str], note: str) -> str:
    """A gate's note with the domain's pace, and without what any other crawl knew of its pages."""
    *pace, by_crawl = json.loads(note)
    kept = {crawl: part for crawl, part in by_crawl.items() if crawl in crawls}
    return json.dumps([*pace, kept], separators=(",", ":"))
