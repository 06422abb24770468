"""Limits of pages, bytes and time, for the crawl, a domain or a seed. All workers share them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from archiver.policy.rules import Rules
from archiver.reasons import Reason

_CRAWL = "*"  # in place of a domain, for the whole crawl
_SEED = "seed "  # before a seed's URL, in place of a domain


class LimitReached(NamedTuple):
    reason: Reason
    detail: str


def _owners(domain: str, seed: str | None) -> tuple[str, ...]:
    return (domain, _SEED + seed) if seed else (domain,)


class Budget:
    """This worker's view of the sums in the state. Times are by the state's clock."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._used: dict[str, tuple[int, int]] = {}  # bytes, and when the first was asked for
        self.read_limits()

    def read_limits(self) -> None:
        """To be called when the rules have changed."""
        settings, overrides = self._rules.settings, self._rules.overrides
        self._by_domain = any(
            getattr(settings, f"domain_{name}") or name in overrides.names
            for name in ("max_bytes", "max_time")
        )
        self.counts_pages = bool(
            settings.max_pages or settings.domain_max_pages or "max_pages" in overrides.names
        )
        self.is_metered = bool(self._by_domain or settings.max_bytes or settings.max_time)
        self._out_of_pages: set[str] = set()

    def _limit(self, name: str, place: str) -> float | None:
        settings = self._rules.settings
        if place.startswith(_SEED):
            own: float | None = self._rules.overrides.of_seed(name, place.removeprefix(_SEED))
            return own
        usual: float | None = getattr(settings, name if place == _CRAWL else f"domain_{name}")
        return usual if place == _CRAWL else self._rules.overrides.get(name, usual, place)

    def _reached(self, name: str, place: str) -> LimitReached:
        code = name.replace("_", "-")
        owner = "seed" if place.startswith(_SEED) else "domain"
        reason = Reason(code if place == _CRAWL else f"{owner}-{code}")
        return LimitReached(
            reason, f"The limit of {self._limit(name, place) or 0:,.0f} was reached."
        )

    def places(self, domains: Iterable[str]) -> list[str]:
        """The names of the sums that these domains' bytes go to."""
        return [_CRAWL, *domains] if self._by_domain else [_CRAWL]

    def spend_bytes(self, domain: str, seed: str | None, size: int) -> list[str]:
        """Counts them here at once, and gives the sums that the state should add them to."""
        places = self.places(_owners(domain, seed))
        for place in places:
            if used := self._used.get(place):
                self._used[place] = (used[0] + size, used[1])
        return places

    def learn(self, sums: dict[str, tuple[int, int]], unsent: dict[str, int]) -> None:
        """Takes the state's totals, to which the `unsent` bytes have yet to be added."""
        for place, (total, since) in sums.items():
            self._used[place] = total + unsent.get(place, 0), since

    def time_left(self, now: float) -> float:
        """Seconds until the crawl's max_time."""
        limit, used = self._rules.settings.max_time, self._used.get(_CRAWL)
        return limit - self._time_run(_CRAWL, used[1], now) if limit and used else math.inf

    def _time_run(self, place: str, since: int, now: float) -> float:
        return self._rules.pauses.running_time(
            None if place == _CRAWL else place, since / 1000, now
        )

    def forget(self, domain: str) -> None:
        """Frees what is kept for a domain that this worker has let go."""
        self._used.pop(domain, None)
        self._out_of_pages.discard(domain)

    def page_counters(self, domain: str, seed: str | None) -> list[tuple[str, int]]:
        """The counters in the state that a page of this domain is charged to, and their limits."""
        places = (_CRAWL, *_owners(domain, seed))
        limits = ((place, self._limit("max_pages", place)) for place in places)
        return [(f"pages {place}", int(limit)) for place, limit in limits if limit]

    def note_full(self, counter: str) -> LimitReached:
        """Remembers that the state refused a page, so that the next is refused without asking."""
        place = counter.removeprefix("pages ")
        self._out_of_pages.add(place)
        return self._reached("max_pages", place)

    def refusal(
        self, domain: str, seed: str | None, now: float, *, needs_page: bool
    ) -> LimitReached | None:
        """The limit that stops a URL of this domain, if one is known to."""
        for place in (_CRAWL, *_owners(domain, seed)):
            if needs_page and place in self._out_of_pages:
                return self._reached("max_pages", place)
            if used := self._used.get(place):
                time = self._time_run(_CRAWL if place == _CRAWL else domain, used[1], now)
                for name, amount in (("max_bytes", used[0]), ("max_time", time)):
                    if (limit := self._limit(name, place)) and amount >= limit:
                        return self._reached(name, place)
        return None
