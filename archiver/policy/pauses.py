"""When a crawl, or some of its domains, stood still. Times are seconds by the state's clock."""

import math
from dataclasses import dataclass
from typing import NamedTuple


class Pause(NamedTuple):
    domain: str | None  # None for the whole crawl
    start: float
    end: float | None = None  # None while it lasts


@dataclass(frozen=True)
class Pauses:
    all: tuple[Pause, ...] = ()  # by their starts

    def _open(self) -> list[str | None]:
        return [pause.domain for pause in self.all if pause.end is None]

    @property
    def whole(self) -> bool:
        """Whether the whole crawl is paused now."""
        return None in self._open()

    @property
    def domains(self) -> list[str]:
        """Those that are paused by name."""
        return [domain for domain in self._open() if domain is not None]

    def holds(self, domain: str) -> bool:
        """Whether this domain must not be asked now."""
        return any(paused in (None, domain) for paused in self._open())

    def begun(self, domain: str | None, now: float) -> "Pauses":
        """With a pause of this domain, or with None of the crawl, unless it has one."""
        return self if domain in self._open() else Pauses((*self.all, Pause(domain, now)))

    def ended(self, domain: str | None, now: float) -> "Pauses":
        """With this domain's pause ended, or with None all of them."""
        return Pauses(
            tuple(
                pause._replace(end=now)
                if pause.end is None and domain in (None, pause.domain)
                else pause
                for pause in self.all
            )
        )

    def running_time(self, domain: str | None, since: float, now: float) -> float:
        """The time between the two in which this domain, or with None the crawl, was not paused."""
        running, counted_to = 0.0, since
        for pause in self.all:
            if pause.domain in (None, domain):
                running += max(0.0, min(pause.start, now) - counted_to)
                counted_to = max(counted_to, math.inf if pause.end is None else pause.end)
        return running + max(0.0, now - counted_to)
