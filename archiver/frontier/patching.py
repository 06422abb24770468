"""A patch: a short run that adds to a crawl which has ended.

It has a place of its own in the state, so the collection's next crawl and `tick` do not see it. Its
seen set starts with all that the crawl has captured.
"""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord, read_crawl
from archiver.archive.missing import is_missed, still_missing
from archiver.archive.setups import Setup, read_setup
from archiver.catalog.captures import Query
from archiver.catalog.crawl_log import LogEntry
from archiver.config.collection import Override
from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.frontier.logins import Logins, require_cookies_file
from archiver.frontier.plan import Order, Plan, dump_overrides, patch_slot
from archiver.frontier.redirects import is_same_site, moved_roots, resolve_location
from archiver.frontier.revision import record_steering
from archiver.frontier.target import Target, link_for, root_entry, seen_entry
from archiver.policy.overrides import Overrides
from archiver.policy.rules import SEED_ROOT, Rules
from archiver.reasons import Reason
from archiver.state.base import State
from archiver.times import iso, now
from archiver.web.links import Kind
from archiver.web.urls import normalize, seen_key

_BATCH = 2000


@dataclass(frozen=True)
class Patch:
    record: CrawlRecord  # of the crawl that it adds to
    urls: int  # how many it begins with; with none, it was not begun
    resumed: bool = False


def begin_patch(
    archive: Archive,
    state: State,
    order: Order,
    record: CrawlRecord,
    urls: Sequence[str],
    reasons: Sequence[str],
) -> Patch:
    """Queues `urls`, or else the crawl's gaps and what it left out for one of `reasons`.

    The order's given settings win over the crawl's. An unfinished patch of
    that crawl goes on instead, with these URLs too.
    """
    _check_ended(record)
    missing = (
        {}
        if urls
        else still_missing(archive, record, lambda e: is_missed(e) or e.reason in reasons)
    )
    left = _Left(urls, {url: entry for url, entry in missing.items() if normalize(url) == url})
    plan = _unfinished_patch(state, record)
    is_resumed = plan is not None
    if plan is None and not left:
        return Patch(record, 0)
    setup = _setup_of(archive, state, order, record)
    if setup.has_cookies_file:
        require_cookies_file(order, record.id)
    Logins(order.settings, order.collection.credentials).check(setup.seeds)
    if plan is None:
        plan = _begin(archive, state, order, record, setup, len(left))
    rules = Rules(Settings(**plan.values), Overrides(plan.overrides, Settings(**plan.values).scope))
    roots = _roots(archive, record, setup, rules)
    for at in range(0, len(roots), _BATCH):
        state.seed(plan.key, [], roots[at : at + _BATCH], False)
    depths = _mark_captured(archive, state, plan, left)
    # Those of an unfinished patch are in its seen set already, so they are not queued twice.
    links = (
        link_for(target, rules.overrides, again=is_resumed and bool(urls))
        for target in left.targets(rules, {*setup.seeds}, depths)
    )
    while batch := [*islice(links, _BATCH)]:
        state.seed(plan.key, batch, [], False)
    state.seed(plan.key, [], [], True)
    return Patch(record, len(left), is_resumed)


class _Left:
    """What a patch begins with."""

    def __init__(self, named: Sequence[str], logged: dict[str, LogEntry]) -> None:
        self._named, self._logged = dict.fromkeys(named), logged
        self.keys = {seen_key(url) for url in (*named, *logged)}
        self.referrers = {entry.referrer for entry in logged.values()}

    def __len__(self) -> int:
        return len(self._named) + len(self._logged)

    def targets(self, rules: Rules, seeds: set[str], depths: dict[str, int]) -> Iterator[Target]:
        """Where nothing says that a URL was an embed, one outside the scope is taken for one."""
        for url in self._named:
            yield Target(url, Kind.PAGE if rules.scope.covers(url) else Kind.EMBED)
        for url, entry in self._logged.items():
            depth, page = depths.get(entry.referrer or "", 0), entry.referrer
            is_link = rules.scope.covers(url) or entry.reason == Reason.OUT_OF_SCOPE
            kind = Kind[entry.kind.upper()] if entry.kind else Kind.PAGE if is_link else Kind.EMBED
            if url in seeds or kind is Kind.SEED:
                yield Target(url, Kind.SEED)
            elif kind is Kind.PAGE:
                yield Target(url, kind, depth + 1, page, paid=is_missed(entry))
            else:
                yield Target(url, kind, depth, page, embeds=1)


def _check_ended(record: CrawlRecord) -> None:
    if not record.ended:
        raise UsageError(
            f"The crawl {record.id} is unfinished: let it end or `archiver stop` it first, or give "
            "it a URL with `archiver steer --add-seed`"
        )


def _unfinished_patch(state: State, record: CrawlRecord) -> Plan | None:
    info = state.crawls().get(patch_slot(record.collection))
    if info is None or info.over:
        return None
    plan = Plan.of(info)
    if plan.record.id != record.id:
        raise UsageError(
            f"A patch of the crawl {plan.record.id} is unfinished: finish it with `archiver patch "
            f"--crawl-id {plan.record.id}`, or end it with `archiver stop --patch`"
        )
    return plan


def _setup_of(archive: Archive, state: State, order: Order, record: CrawlRecord) -> Setup:
    """The crawl's seeds and settings at its end."""
    setup = read_setup(archive.store, record.collection, record.id)
    setup = setup or _setup_of_first_release(archive, state, order, record)
    seeds, settings, overrides = [*setup.seeds], {**setup.settings}, [*setup.overrides]
    for step in record.steering:
        seeds += step.get("seeds", ())
        if "domain" in step and "settings" in step:
            overrides.insert(0, {"domain": step["domain"], **step["settings"]})
        else:
            settings |= step.get("settings", {})
        for name in step.keys() & {"include", "exclude"}:
            settings[name] = [*settings.get(name, ()), *step[name]]
    return replace(setup, seeds=seeds, settings=settings, overrides=overrides)


def _setup_of_first_release(
    archive: Archive, state: State, order: Order, record: CrawlRecord
) -> Setup:
    """Release 0.1.0 kept none. The state has the last crawl's settings, or else today's hold."""
    entries = archive.log.of_crawl(record.collection, record.id)
    seeds = [entry.url for entry in entries if entry.referrer is None and is_missed(entry)]
    info = state.crawls().get(record.collection)
    if info and (plan := Plan.load(info.plan)).record.id == record.id:
        return Setup(seeds, plan.values, dump_overrides(plan.overrides))
    return Setup(seeds, Plan.shared_values(order.settings), dump_overrides(order.overrides))


def _begin(
    archive: Archive, state: State, order: Order, record: CrawlRecord, setup: Setup, urls: int
) -> Plan:
    latest = read_crawl(archive.store, record.collection) or record
    # Its revisits must not point behind a clean crawl that has come since.
    own = replace(
        record, ended=None, outcome=None, counts={}, steering=[], last_clean=latest.last_clean
    )
    overrides = tuple(Override(**override) for override in setup.overrides)
    values = {name: value for name, value in setup.settings.items() if value is not None}
    plan = Plan(own, "", "", False, False, values, overrides, patch=os.urandom(4).hex())
    settings = replace(Settings(**Plan.load(plan.dump()).values), **order.configuration.given)
    plan = replace(plan, values=Plan.shared_values(settings))
    state.begin(plan.slot, plan.key, plan.dump())
    step: dict[str, Any] = {"time": iso(now()), "action": "patch", "urls": urls}
    state.revise(plan.key, 1, json.dumps({"steering": [*record.steering, step]}))
    plan = Plan.of(state.crawls()[plan.slot])  # another command may have been first
    record_steering(archive, plan)
    return plan


def _roots(
    archive: Archive, record: CrawlRecord, setup: Setup, rules: Rules
) -> list[tuple[int, str]]:
    """The crawl's scope, with the places that its seeds redirected to. The rules get them too."""
    query = Query(collection=record.collection, crawl=record.id)
    captured = sorted(archive.catalog.of_seeds(query), key=lambda row: row.time)
    moves = [(row.url, resolve_location(row.location, row.url)) for row in captured if row.location]
    landings = {url for _, url in moves}
    # Seeds that were pushed to a feed, or that a spider gave, are known only from their captures.
    seeds = dict.fromkeys([*setup.seeds, *(r.url for r in captured if r.url not in landings)])
    roots = [root_entry(SEED_ROOT, url) for url in seeds]
    for source, url in moves:
        if url and is_same_site(source, url):
            roots += moved_roots(rules, Target(source, Kind.SEED), url)
    roots = [*dict.fromkeys(roots)]
    rules.add_roots([root for _, root in roots])
    return roots


def _mark_captured(archive: Archive, state: State, plan: Plan, left: _Left) -> dict[str, int]:
    """Keeps the patch from what the crawl has. Gives the depth of each page that led to a gap."""
    query = Query(collection=plan.record.collection, crawl=plan.record.id)
    rows = archive.catalog.visits(query)
    depths: dict[str, int] = {}
    while batch := [*islice(rows, _BATCH)]:
        depths.update((url, depth or 0) for url, _, depth in batch if url in left.referrers)
        captured = {seen_entry(url) for url, *_ in batch}
        state.see(plan.key, [seen for seen in captured if seen[0] not in left.keys])
    return depths
