"""What a crawl was meant to capture and did not, by seed and by site.

A URL that the scope, robots.txt or a limit left out is no gap, since somebody chose that. Gaps are
kept among the crawl's counts, so they are shared by its workers and stored in its record.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from archiver.display import plural
from archiver.reasons import Reason

MOST_NAMES = 50  # of sites, and of seeds; the crawl log has every URL
_SHOWN = 3
_URLS, _SEEDS, _SITE, _SEED = "gap urls", "gap seeds", "gap site ", "gap seed "
_SET_ASIDE = (Reason.RETRY_AFTER, Reason.CRAWL_DELAY, Reason.ROBOTS_ELSEWHERE)
_CUT_OFF = (Reason.TRUNCATED_DISCONNECT, Reason.TRUNCATED_TIME)
_NOT_RENDERED = (Reason.RENDER_FAILED, Reason.RENDER_INCOMPLETE)
_SEED_REFUSED = (Reason.ROBOTS, Reason.PRIVATE_ADDRESS)


def is_gap(outcome: str, reason: str, *, is_seed: bool) -> bool:
    """Whether this entry of the crawl log stands for something that the user will miss."""
    if reason == Reason.SLOW_PATTERN or reason in _NOT_RENDERED:  # nobody chose that
        return True
    if outcome == "failed" or reason in _SET_ASIDE or reason in _CUT_OFF:
        return True
    return is_seed and reason in _SEED_REFUSED


class GapCounter:
    """Adds gaps to a worker's counts, and names no more than MOST_NAMES of each kind."""

    def __init__(self) -> None:
        self._names: dict[str, set[str]] = {_SITE: set(), _SEED: set()}

    def learn(self, counts: Mapping[str, int]) -> None:
        """Takes in the names that the crawl's other workers have used."""
        if _URLS in counts:
            for kind, names in self._names.items():
                names.update(name for name in counts if name.startswith(kind))

    def add(self, counts: Counter[str], origin: str, seed: str | None) -> None:
        """Counts one missing URL of `origin`. `seed` is that URL, if it is a seed."""
        counts[_URLS] += 1
        self._name(counts, _SITE, origin)
        if seed:
            counts[_SEEDS] += 1
            self._name(counts, _SEED, seed)

    def _name(self, counts: Counter[str], kind: str, text: str) -> None:
        names = self._names[kind]
        if kind + text in names or len(names) < MOST_NAMES:
            names.add(kind + text)
            counts[kind + text] += 1


@dataclass(frozen=True)
class Gaps:
    urls: int
    sites: dict[str, int]  # the missing URLs of each origin, most first
    seeds: list[str]
    seed_count: int  # with those that `seeds` has no room for

    @classmethod
    def of(cls, counts: Mapping[str, int]) -> "Gaps | None":
        """None for a crawl that has none."""
        if not counts.get(_URLS):
            return None
        sites = Counter({n[len(_SITE) :]: c for n, c in counts.items() if n.startswith(_SITE)})
        seeds = sorted(name[len(_SEED) :] for name in counts if name.startswith(_SEED))
        return cls(counts[_URLS], dict(sites.most_common()), seeds, counts.get(_SEEDS, 0))

    def __str__(self) -> str:
        shown = [*self.sites.items()][:_SHOWN]
        places = [f"{count:,} on {site}" for site, count in shown]
        if elsewhere := self.urls - sum(count for _, count in shown):
            places.append(f"{elsewhere:,} on other sites")
        text = f"Gaps: {plural(self.urls, 'URL')} missing ({', '.join(places)})"
        if self.seeds:
            seeds = self.seeds[:_SHOWN]
            text += f". Seeds not captured: {' '.join(seeds)}"
            if len(self.seeds) > _SHOWN:
                text += f" and {self.seed_count - _SHOWN:,} more"
        return text
