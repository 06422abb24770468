"""What a worker knows of whether each site of a domain is answering. A site is an origin."""

from dataclasses import astuple, dataclass, field
from typing import Any

from archiver.frontier.denials import Denials
from archiver.frontier.target import Target

FIRST_CHECK = 3  # failures in a row, after which the site is in doubt
MEMORY = 600.0  # how long a site that was given up stays so
_MOST_SITES = 64
_MOST_NOTED = 4


@dataclass(frozen=True)
class Failure:
    """One try of a URL that gave no usable answer."""

    reason: str
    detail: str
    passing: bool  # a later try may do better
    of_site: bool = False  # it cannot be the URL's fault, as when no connection is made
    answered: bool = True  # a server took the connection


@dataclass
class Outage:
    failure: Failure  # the latest
    since: float
    next_probe: float = 0.0
    probes: int = 0
    given_up: bool = False
    probing: bool = False  # a probe is under way


@dataclass(slots=True)
class SiteHealth:
    exists: bool = False  # it has answered at some time, so its name is not mistyped
    witness: str | None = None  # a URL that it answered, and that shows whether it still does
    witness_rank: int = 0  # how much that URL says about the site's pages
    failures: int = 0  # since its last answer
    check_after: int = FIRST_CHECK
    charged: list[Target] = field(default_factory=list)  # for those failures
    outage: Outage | None = None
    denials: Denials = field(default_factory=Denials)

    def note_answer(self) -> None:
        """Any answer that is no failure ends an outage."""
        self.exists, self.failures, self.outage = True, 0, None
        self.charged.clear()

    def offer_witness(self, url: str, rank: int) -> None:
        """Keeps the latest of the URLs with the highest rank."""
        if rank >= self.witness_rank:
            self.witness, self.witness_rank = url, rank

    @property
    def holds_urls_back(self) -> bool:
        """Whether its URLs have to wait for a probe."""
        return self.outage is not None and (self.outage.probing or not self.outage.given_up)


class Sites:
    """The health of a domain's sites. It forgets the oldest, but never one that is waited for."""

    def __init__(self) -> None:
        self._sites: dict[str, SiteHealth] = {}

    def __getitem__(self, origin: str) -> SiteHealth:
        site = self._sites.get(origin)
        if site is None:
            if len(self._sites) >= _MOST_SITES:
                idle = (name for name, old in self._sites.items() if not old.holds_urls_back)
                self._sites.pop(next(idle, ""), None)
            site = self._sites[origin] = SiteHealth()
        return site

    def dump(self, offset: float) -> dict[str, Any]:
        """For the domain's next holder. `offset` turns our times into the state's."""
        latest = [*self._sites][-_MOST_NOTED:]
        found: dict[str, Any] = {}
        for origin, site in self._sites.items():
            if site.outage is None and origin not in latest:
                continue
            facts: dict[str, Any] = {"exists": site.exists, "failures": site.failures}
            if site.witness:
                facts["witness"] = site.witness.removeprefix(origin), site.witness_rank
            if outage := site.outage:
                times = outage.since + offset, outage.next_probe + offset
                facts["outage"] = astuple(outage.failure), *times, outage.probes, outage.given_up
            found[origin] = facts
        return found

    def load(self, dumped: dict[str, Any], offset: float) -> None:
        """The reverse of `dump`."""
        for origin, facts in dumped.items():
            if not isinstance(facts, dict):  # format 1 kept a list, and its site is tried afresh
                continue
            site = self._sites[origin] = SiteHealth(facts["exists"], failures=facts["failures"])
            if "witness" in facts:
                path, rank = facts["witness"]
                site.offer_witness(origin + path, rank)
            if "outage" in facts:
                failure, since, next_probe, probes, given_up = facts["outage"]
                times = since - offset, next_probe - offset
                site.outage = Outage(Failure(*failure), *times, probes, given_up)
