"""What a crawl has waiting, and what it has just fetched."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from archiver.frontier.fetched import FetchedTickets
from archiver.frontier.target import Target
from archiver.state.base import Overview, State
from archiver.times import from_micros
from archiver.web.url_patterns import pattern_of, regex_of
from archiver.web.urls import domain_of

MOST_READ = 100_000  # URLs of the queues. Of more, the patterns come from a sample.
_DOMAINS = 200


@dataclass
class Queue:
    waiting: int = 0
    read: int = 0  # how many of those the patterns are from
    domains: list[dict[str, Any]] = field(default_factory=list)  # the longest queues first
    patterns: list[dict[str, Any]] = field(default_factory=list)  # the commonest first
    urls: list[dict[str, Any]] = field(default_factory=list)  # some that wait, the leased first
    fetched: list[dict[str, Any]] = field(default_factory=list)  # the latest first


def leased_urls(
    state: State, crawl: str, view: Overview, only: str | None
) -> Iterator[tuple[str, Target, bool]]:
    """Each URL on a lease, with its domain, and whether it is fetched and waits for its commit."""
    fetched = {
        worker: FetchedTickets.load(json.loads(about or "{}").get("fetched"))
        for worker, about in view.workers.items()
    }
    for worker, ticket, domain, data in state.leases(crawl):
        if only in (None, domain):
            yield domain, Target.unpack(data, domain), ticket in fetched.get(worker, ())


class _Tally:
    def __init__(self, most: int) -> None:
        self._most = most
        self.waiting: Counter[str] = Counter()
        self.fetched: Counter[str] = Counter()
        self.examples: dict[str, str] = {}
        self.urls: list[dict[str, Any]] = []

    def add(self, target: Target, *, is_fetched: bool = False) -> None:
        pattern = pattern_of(target.url)
        self.examples.setdefault(pattern, target.url)
        (self.fetched if is_fetched else self.waiting)[pattern] += 1
        if not is_fetched and len(self.urls) < self._most:
            self.urls.append(
                {"url": target.url, "depth": target.depth, "referrer": target.referrer}
            )

    def commonest(self) -> list[dict[str, Any]]:
        return [
            {"pattern": pattern, "waiting": self.waiting[pattern], "fetched": self.fetched[pattern]}
            | {"example": self.examples[pattern], "regex": regex_of(pattern)}
            for pattern, _ in (self.waiting + self.fetched).most_common(self._most)
        ]


def look_at_queue(state: State, crawl: str, domain: str | None = None, most: int = 10) -> Queue:
    """`crawl` is its key in the state. Each list has at most `most` entries."""
    view, tally = state.overview(crawl, _DOMAINS), _Tally(most)
    sizes: Counter[str] = Counter()
    for its_domain, target, is_fetched in leased_urls(state, crawl, view, domain):
        tally.add(target, is_fetched=is_fetched)
        sizes[its_domain] += not is_fetched
    on_lease = sizes.total()
    queued = {waiting.domain: waiting.queued for waiting in view.largest}
    if domain or view.queued <= MOST_READ:
        listed = state.waiting(crawl, domain)
        for number, (its_domain, data) in enumerate(listed):
            if number == MOST_READ and domain in queued:
                sizes[its_domain] = on_lease + queued[its_domain]
                break
            if number < MOST_READ:
                tally.add(Target.unpack(data, its_domain))
            sizes[its_domain] += 1
        waiting = sizes.total()
    else:
        for name, size in queued.items():  # each of the longest queues gives its share
            share = MOST_READ * size // sum(queued.values())
            for _, data in islice(state.waiting(crawl, name), share):
                tally.add(Target.unpack(data, name))
        sizes.update(queued)
        waiting = on_lease + view.queued + view.deferred
    domains = [{"domain": name, "waiting": size} for name, size in sizes.most_common(most) if size]
    fetched = just_fetched(view, domain)[:most]
    return Queue(waiting, tally.waiting.total(), domains, tally.commonest(), tally.urls, fetched)


def just_fetched(view: Overview, domain: str | None = None) -> list[dict[str, Any]]:
    """The time, status and URL of the workers' last answers, the latest first."""
    lists = (json.loads(about or "{}").get("latest", ()) for about in view.workers.values())
    latest = sorted((entry for entries in lists for entry in entries), key=lambda e: -e[0])
    return [
        {"time": from_micros(int(time * 1e6)), "status": status, "url": url}
        for time, status, url in latest
        if domain in (None, domain_of(url))
    ]
