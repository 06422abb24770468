"""Reads seeds, and puts them and the URLs that are due into a new crawl."""

import logging
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from archiver.config.collection import Collection
from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.frontier.intervals import Intervals
from archiver.frontier.plan import Plan
from archiver.frontier.target import Target, link_for, root_entry
from archiver.policy.overrides import Overrides
from archiver.policy.rules import SEED_ROOT, build_scope
from archiver.reasons import Reason
from archiver.state.base import Link, State
from archiver.state.history import History
from archiver.web.links import Kind
from archiver.web.seeds import parse_seed, parse_seeds
from archiver.web.urls import host_of

logger = logging.getLogger(__name__)

_BATCH = 2000
_MOST_REJECTS = 50


def read_seed_file(name: str) -> list[str]:
    """The seeds in a file, or in standard input for `-`. It warns of each bad line."""
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).expanduser().read_bytes()
        seeds = parse_seeds(data)
    except OSError as error:
        raise UsageError(f"Cannot read the seed list {name}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"Cannot read the seed list {name}: {error}") from None
    rejects = [f"{name}, line {reject.line}: {reject.problem}" for reject in seeds.rejects]
    if not seeds.urls:
        raise UsageError(f"{name} holds no valid seed" + "".join(f"; {r}" for r in rejects[:3]))
    for reject in rejects[:_MOST_REJECTS]:
        logger.warning("Left out %s", reject)
    if len(rejects) > _MOST_REJECTS:
        logger.warning("Left out %d more lines of %s", len(rejects) - _MOST_REJECTS, name)
    return seeds.urls


def typed_seed(text: str, settings: Settings) -> str:
    """A seed as a user gave it, in any scheme that the crawl has a client for."""
    scheme = re.match(r"([a-z][a-z0-9+.-]*)://\S+$", text)
    return text if scheme and scheme[1] in settings.protocols else parse_seed(text)


def seeds_of(collection: Collection, settings: Settings) -> list[str]:
    """Those that the collection lists, and then those in its file."""
    try:
        seeds = [typed_seed(text, settings) for text in collection.seeds]
    except UsageError as error:
        raise UsageError(f"A seed of the collection {collection.name}: {error}") from None
    return seeds + (read_seed_file(collection.seeds_file) if collection.seeds_file else [])


def _due(history: History, plan: Plan, settings: Settings, seeds: list[str]) -> Iterator[Link]:
    """What an adaptive crawl fetches even if no page that is due links to it."""
    name, overrides = plan.record.collection, Overrides(plan.overrides, settings.scope)
    patterns = build_scope(settings)
    scope = build_scope(replace(settings, include=(), exclude=()))
    intervals = Intervals(settings, overrides)
    sites = {host_of(seed).removeprefix("www.") for seed in seeds}
    for seed in seeds:
        scope.add_root(seed)
    for past in history.scan(name):  # where the seeds redirected to
        if past.kind is Kind.SEED and host_of(past.url).removeprefix("www.") in sites:
            scope.add_root(past.url)
    now = plan.record.start_time.timestamp()
    for past in history.scan(name):
        if past.kind in (Kind.SEED, Kind.ROBOTS) or scope.judge(past.url, past.kind):
            continue
        # A URL that a pattern takes too long on is queued, so that a worker logs it as a gap.
        if patterns.filters(past.url, past.kind) not in (None, Reason.SLOW_PATTERN):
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


def add_seeds(state: State, crawl: str, seeds: Sequence[str], overrides: Overrides) -> None:
    """Queues the seeds that are new, and widens the scope to all of them."""
    for at in range(0, len(seeds), _BATCH):
        batch = seeds[at : at + _BATCH]
        links = [link_for(Target(url, Kind.SEED), overrides) for url in batch]
        state.seed(crawl, links, [root_entry(SEED_ROOT, url) for url in batch], False)


def seed_crawl(
    state: State, history: History, plan: Plan, settings: Settings, seeds: list[str]
) -> None:
    """Doing it again, after a kill or beside another worker, adds nothing."""
    add_seeds(state, plan.key, seeds, Overrides(plan.overrides))
    if settings.recrawl == "adaptive":
        _in_batches(state, plan.key, _due(history, plan, settings, seeds))
    state.seed(plan.key, [], [], True)
