"""Limits of pages, bytes and time, for the crawl and for each domain. All workers share them."""

import math
from collections.abc import Iterable

from archiver.config.settings import Settings
from archiver.frontier.overrides import Overrides
from archiver.frontier.visit import SkipError, Visit
from archiver.state.base import Charge
from archiver.state.ring import hash64
from archiver.web.links import Kind

_CRAWL = "*"


class Budget:
    def __init__(self, settings: Settings, overrides: Overrides) -> None:
        self._settings, self._overrides = settings, overrides
        self._by_domain = any(
            getattr(settings, f"domain_{name}") or overrides.sets(name)
            for name in ("max_bytes", "max_time")
        )
        self.counts_pages = bool(
            settings.max_pages or settings.domain_max_pages or overrides.sets("max_pages")
        )
        self.is_metered = bool(self._by_domain or settings.max_bytes or settings.max_time)
        self._full: set[str] = set()
        self._used: dict[str, tuple[int, int]] = {}  # bytes, and when the first was asked for

    def _limit(self, name: str, place: str) -> float | None:
        if place == _CRAWL:
            return getattr(self._settings, name)  # type: ignore[no-any-return]
        usual = getattr(self._settings, f"domain_{name}")
        return self._overrides.get(name, usual, place)  # type: ignore[no-any-return]

    def _refuse(self, name: str, place: str) -> SkipError:
        reason = ("" if place == _CRAWL else "domain-") + name.replace("_", "-")
        return SkipError(reason, f"The limit of {self._limit(name, place):,.0f} was reached.")

    def places(self, domains: Iterable[str]) -> list[str]:
        """The names of the sums that these domains' bytes go to."""
        return [_CRAWL, *(domains if self._by_domain else ())]

    def spend_bytes(self, domain: str, size: int) -> list[str]:
        """Counts them here at once, and gives the sums that the state should add them to."""
        places = self.places([domain])
        for place in places:
            if used := self._used.get(place):
                self._used[place] = (used[0] + size, used[1])
        return places

    def learn(self, sums: dict[str, tuple[int, int]], unsent: dict[str, int]) -> None:
        self._used |= {p: (total + unsent.get(p, 0), since) for p, (total, since) in sums.items()}

    def time_left(self, clock: float) -> float:
        limit, used = self._settings.max_time, self._used.get(_CRAWL)
        return limit - (clock - used[1] / 1000) if limit and used else math.inf

    def forget(self, domain: str) -> None:
        self._used.pop(domain, None)
        self._full.discard(domain)

    def charge(self, visit: Visit) -> Charge | None:
        """What the state is to be asked before a page is fetched."""
        target = visit.target
        if target.kind not in (Kind.PAGE, Kind.SEED) or target.redirects or target.attempts:
            return None
        limits = ((p, self._limit("max_pages", p)) for p in (_CRAWL, visit.lane.domain))
        counters = [(f"pages {place}", int(limit)) for place, limit in limits if limit]
        return (hash64(f"page {target.url}"), counters) if counters else None

    def refused(self, counter: str) -> SkipError:
        self._full.add(place := counter.removeprefix("pages "))
        return self._refuse("max_pages", place)

    def refusal(self, visit: Visit, clock: float) -> SkipError | None:
        for place in (_CRAWL, visit.lane.domain):
            if place in self._full and self.charge(visit):
                return self._refuse("max_pages", place)
            if used := self._used.get(place):
                for name, amount in (("max_bytes", used[0]), ("max_time", clock - used[1] / 1000)):
                    if (limit := self._limit(name, place)) and amount >= limit:
                        return self._refuse(name, place)
        return None
