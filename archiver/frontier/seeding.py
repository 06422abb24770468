"""Reads seeds, and puts them and the URLs that are due into a new crawl."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from archiver.config.collection import Collection
from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.frontier.intervals import Intervals
from archiver.frontier.plan import Plan
from archiver.frontier.seed_list import SeedList, read_seed_file
from archiver.frontier.target import Target, link_for, root_entry, seen_entry
from archiver.policy.overrides import Overrides
from archiver.policy.rules import SEED_ROOT, Rules, build_scope
from archiver.reasons import Reason
from archiver.state.base import Link, State
from archiver.state.history import History
from archiver.state.ring import hash64
from archiver.web.links import Kind
from archiver.web.seeds import parse_seed
from archiver.web.urls import host_of

_BATCH = 2000


def typed_seed(text: str, settings: Settings) -> str:
    """A seed as a user gave it, in any scheme that the crawl has a client for."""
    scheme = re.match(r"([a-z][a-z0-9+.-]*)://\S+$", text)
    return text if scheme and scheme[1] in settings.protocols else parse_seed(text)


def seeds_of(collection: Collection, settings: Settings, *, quiet: bool = False) -> SeedList:
    """Those that the collection lists, and then those in its file."""
    try:
        seeds = [typed_seed(text, settings) for text in collection.seeds]
    except UsageError as error:
        raise UsageError(f"A seed of the collection {collection.name}: {error}") from None
    name = collection.seeds_file
    return SeedList(tuple(seeds)) + (read_seed_file(name, quiet=quiet) if name else SeedList())


def _due(history: History, plan: Plan, settings: Settings, seeds: list[str]) -> Iterator[Link]:
    """What an adaptive crawl fetches even if no page that is due links to it."""
    name, overrides = plan.record.collection, Overrides(plan.overrides, settings.scope)
    rules = Rules(settings, overrides)
    scope = build_scope(replace(settings, include=(), exclude=()))
    intervals = Intervals(settings, overrides)
    sites = {host_of(seed).removeprefix("www.") for seed in seeds}
    for seed in seeds:
        scope.add_root(seed, overrides.scope_of(seed))
    for past in history.scan(name):  # where the seeds redirected to
        if past.kind is Kind.SEED and host_of(past.url).removeprefix("www.") in sites:
            scope.add_root(past.url, overrides.scope_of(past.url))
    now = plan.record.start_time.timestamp()
    for past in history.scan(name):
        if past.kind in (Kind.SEED, Kind.ROBOTS) or scope.judge(past.url, past.kind):
            continue
        # A URL that a pattern takes too long on is queued, so that a worker logs it as a gap.
        if rules.filters(past.url, past.kind) not in (None, Reason.SLOW_PATTERN):
            continue
        if plan.record.clean or intervals.is_due(past, now):
            # What changes most often goes first, in case a limit ends the crawl.
            slowness = intervals.bounded(past.url, past.interval) / intervals.bounded(past.url, 0)
            rank = 1 + round(2 * math.log2(slowness))
            yield link_for(Target(past.url, past.kind, past.depth), overrides, rank=rank)


def _in_batches(state: State, crawl: str, links: Iterable[Link]) -> None:
    stream = iter(links)
    while batch := [*islice(stream, _BATCH)]:
        state.seed(crawl, batch, [], False)


def _add_seeds(state: State, crawl: str, seeds: Sequence[str], overrides: Overrides) -> None:
    """Queues the seeds that are new, and widens the scope to all of them."""
    for at in range(0, len(seeds), _BATCH):
        batch = seeds[at : at + _BATCH]
        links = [link_for(Target(url, Kind.SEED), overrides) for url in batch]
        state.seed(crawl, links, [root_entry(SEED_ROOT, url) for url in batch], False)


def add_late_seeds(state: State, crawl: str, seeds: Sequence[str], overrides: Overrides) -> None:
    """For a crawl that is under way. Each is queued once, even if it was seen.

    The crawl may have had it as an embed, or have left it out, and so has not followed its links.
    """
    for at in range(0, len(seeds), _BATCH):
        batch = seeds[at : at + _BATCH]
        links = [
            link_for(Target(url, Kind.SEED), overrides)._replace(key=hash64(f"seed {url}"))
            for url in batch
        ]
        state.seed(crawl, links, [root_entry(SEED_ROOT, url) for url in batch], False)
        state.see(crawl, [*map(seen_entry, batch)])


def seed_crawl(
    state: State, history: History, plan: Plan, settings: Settings, seeds: list[str]
) -> None:
    """Doing it again, after a kill or beside another worker, adds nothing."""
    _add_seeds(state, plan.key, seeds, Overrides(plan.overrides, settings.scope))
    if settings.recrawl == "adaptive":
        _in_batches(state, plan.key, _due(history, plan, settings, seeds))
    state.seed(plan.key, [], [], True)
