"""What each seed of a crawl gave. A URL counts for the narrowest seed whose scope covers it."""

from collections import Counter
from dataclasses import dataclass, field

from archiver.archive.setups import Setup
from archiver.catalog.captures import Fact
from archiver.catalog.crawl_log import LogEntry
from archiver.config.collection import Override
from archiver.frontier.redirects import is_same_site, resolve_location
from archiver.policy.overrides import Overrides
from archiver.web.urls import domain_of

_MOST_HOPS = 30
_MOST_FOLDERS = 50_000


@dataclass
class Amount:
    pages: int = 0  # that answered with content
    bytes: int = 0  # of all payloads

    def add(self, fact: Fact) -> None:
        """Counts one capture."""
        self.bytes += fact.size
        self.pages += fact.kind in ("seed", "page") and fact.has_content


@dataclass
class SeedReport:
    url: str
    description: dict[str, str]
    reached: bool = False
    status: int | None = None  # at the end of its redirects
    redirected_to: str | None = None
    problem: str | None = None  # the reason in the crawl log, or the status, if it was not reached
    now: Amount = field(default_factory=Amount)
    before: Amount | None = None  # in the last crawl, if that had this seed
    limits: Counter[str] = field(default_factory=Counter)  # the URLs that each limit left out

    @property
    def limit(self) -> str | None:
        """The one that left out most."""
        return max(self.limits, key=self.limits.__getitem__, default=None)


class SeedReports:
    def __init__(self, setup: Setup, answers: dict[str, Fact]) -> None:
        """`answers` has the last capture of each seed, and of each URL that one redirected to."""
        self.all = {url: SeedReport(url, setup.descriptions.get(url, {})) for url in setup.seeds}
        self.elsewhere = Amount()  # embeds from other domains
        scope = setup.settings.get("scope", "prefix")
        crawls = Overrides([Override(**override) for override in setup.overrides], scope)
        web = [url for url in self.all if url.startswith(("http:", "https:", "ftp:"))]
        own = [Override(seed=url, scope=crawls.scope_of(url)) for url in web]
        self._index = Overrides(own, scope)
        self._of_domain = {domain_of(url): url for url in reversed(self.all)}
        self._ends: dict[str, list[SeedReport]] = {}  # by where their redirects end
        for report in self.all.values():
            self._follow(report, answers)
        self._exact = {url.partition("//")[2].removeprefix("www.") for url in (*self.all, *answers)}
        self._of_folder: dict[str, SeedReport | None] = {}

    def _follow(self, report: SeedReport, answers: dict[str, Fact]) -> None:
        url = report.url
        for _ in range(_MOST_HOPS):
            fact = answers.get(url)
            report.status = fact.status if fact else None
            onward = resolve_location(fact.location, url) if fact and fact.location else None
            if onward is None:
                break
            if is_same_site(url, onward):
                self._index.note_redirect(url, onward)
            if onward == url + "/":
                self._index.note_folder(url)
            url = report.redirected_to = onward
        report.reached = fact is not None and fact.has_content
        if fact and not report.reached:
            report.problem = f"http-{fact.status}"
        self._ends.setdefault(url, []).append(report)

    def of(self, url: str, domain: str) -> SeedReport | None:
        """Outside all scopes, a URL counts for the first seed of its domain."""
        if url.partition("//")[2].removeprefix("www.") in self._exact:
            return self._look_up(url, domain)
        folder = url.partition("?")[0].rpartition("/")[0]  # all its URLs have the same answer
        if folder not in self._of_folder:
            if len(self._of_folder) > _MOST_FOLDERS:
                self._of_folder.clear()
            self._of_folder[folder] = self._look_up(url, domain)
        return self._of_folder[folder]

    def _look_up(self, url: str, domain: str) -> SeedReport | None:
        return self.all.get(self._index.seed_of(url) or self._of_domain.get(domain, ""))

    def count(self, fact: Fact) -> None:
        """Counts a capture of the crawl."""
        report = self.of(fact.url, fact.domain)
        (report.now if report else self.elsewhere).add(fact)

    def expect_before(self, seeds: list[str]) -> None:
        """Notes which seeds the last crawl had."""
        for url in self.all.keys() & seeds:
            self.all[url].before = Amount()

    def count_before(self, fact: Fact) -> None:
        """Counts a capture of the last crawl."""
        if (report := self.of(fact.url, fact.domain)) and report.before:
            report.before.add(fact)

    def note_left_out(self, entry: LogEntry, *, by_limit: bool) -> None:
        """Takes in the reason why a URL was not captured."""
        for report in self._ends.get(entry.url, ()):
            if entry.reason == "not-due":
                report.reached = True
            elif not report.reached:
                report.problem = entry.reason
        if by_limit and (owner := self.of(entry.url, entry.domain)):
            owner.limits[entry.reason] += 1

    def listed(self) -> list[SeedReport]:
        """Those that were not reached come first."""
        return sorted(self.all.values(), key=lambda report: report.reached)
