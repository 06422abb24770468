"""Bounds the pages that have been fetched and wait for the browser.

Fetching is much quicker than rendering. When too many pages wait, those that might join them are
parked in their lanes. All other URLs go on, and so do the requests of the pages in the browser.
"""

from collections import Counter

from archiver.frontier.dispatcher import Dispatcher
from archiver.frontier.domain_queue import LeasedUrl
from archiver.frontier.lane import Lane
from archiver.policy.rules import Rules

_MOST_OF_A_DOMAIN = 128
_MOST = 512
_MOST_BYTES = 48 << 20


class RenderBacklog:
    def __init__(self, rules: Rules, dispatcher: Dispatcher) -> None:
        self._rules, self._dispatcher = rules, dispatcher
        self._pages: Counter[str] = Counter()  # by domain
        self.pages = 0
        self._bytes = 0
        self._with_parked: dict[Lane, None] = {}  # the one that has waited longest comes first

    def add(self, domain: str, size: int) -> None:
        """A page of this size has begun to wait."""
        self._pages[domain] += 1
        self.pages += 1
        self._bytes += size

    def remove(self, domain: str, size: int) -> None:
        """The reverse of `add`."""
        self._pages[domain] -= 1
        if not self._pages[domain]:
            del self._pages[domain]
        self.pages -= 1
        self._bytes -= size

    def _room(self, domain: str) -> int:
        if self._bytes > _MOST_BYTES:
            return 0
        return min(_MOST - self.pages, _MOST_OF_A_DOMAIN - self._pages[domain])

    def parks(self, lane: Lane, url: LeasedUrl) -> bool:
        """Parks a page that may need the browser, if there is no room for it."""
        if not self.pages or not url.target.is_page or self._room(lane.domain) > 0:
            return False
        if self._rules.render_mode(lane.domain, url.target.url) == "never":
            return False
        lane.queue.park(url)
        self._with_parked[lane] = None
        return True

    def make_way(self) -> None:
        """Makes parked pages ready again, as far as there is room. Lanes take turns."""
        left = _MOST - self.pages
        for lane in [*self._with_parked]:
            room = min(left, self._room(lane.domain))
            if not lane.lease.held:
                del self._with_parked[lane]
            elif room > 0:
                del self._with_parked[lane]
                before = lane.queue.ready
                if lane.queue.unpark(room):
                    self._with_parked[lane] = None
                left -= lane.queue.ready - before
                self._dispatcher.consider(lane)
