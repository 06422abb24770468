"""Adaptive recrawl: how long a URL is left alone."""

from archiver.config.load import Configuration
from archiver.config.settings import Settings
from archiver.policy.overrides import Overrides
from archiver.state.base import State
from archiver.state.history import History, Past
from archiver.web.urls import domain_of

_SHRINK, _GROW = 0.5, 1.4
# A daily crawl reaches a URL some time after it starts, so next day the URL is not quite a day old.
_EARLY = 0.8


class Intervals:
    def __init__(self, settings: Settings, overrides: Overrides) -> None:
        self._settings, self._overrides = settings, overrides

    def bounded(self, url: str, interval: float) -> float:
        """The interval, brought within the URL's min_interval and max_interval."""
        domain = domain_of(url)
        least = self._overrides.get("min_interval", self._settings.min_interval, domain, url)
        most = self._overrides.get("max_interval", self._settings.max_interval, domain, url)
        return float(min(max(interval, least), most))

    def learn(self, url: str, interval: float, age: float, changed: bool) -> float:
        """The next interval: shorter if the URL had changed after `age` seconds, else longer."""
        interval = self.bounded(url, interval)
        if changed:
            return self.bounded(url, interval * _SHRINK)
        # An early look, as in a clean crawl, says little of what a whole interval would bring.
        return self.bounded(url, interval + (_GROW - 1) * min(age, interval))

    def is_due(self, past: Past, now: float) -> bool:
        """Whether the URL's interval has nearly passed, or its last capture is of no use."""
        return not past.version or now - past.time >= _EARLY * self.bounded(past.url, past.interval)


def history_for(state: State, settings: Settings, overrides: Overrides | None = None) -> History:
    """The URL history, which learns intervals by these settings."""
    intervals = Intervals(settings, overrides or Overrides(()))
    return History(state, wide=settings.dedup == "archive", learn=intervals.learn)


def history_of_collection(state: State, configuration: Configuration, name: str) -> History:
    """The URL history, by one collection's own settings."""
    collection = configuration.collections.get(name)
    overrides = Overrides(collection.overrides) if collection else None
    return history_for(state, configuration.settings_of(name), overrides)
