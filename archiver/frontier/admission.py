"""Starts, resumes or joins a collection's crawl, and records its end."""

import logging
import os
import time
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from pathlib import Path

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord, note_one_off, read_crawl, save_crawl
from archiver.archive.setups import About, Setup, save_about, save_setup
from archiver.config.crawling import ScopeSettings
from archiver.config.settings import Settings
from archiver.config.values import nearest
from archiver.errors import UsageError
from archiver.frontier.intervals import history_for
from archiver.frontier.logins import Logins, require_cookies_file
from archiver.frontier.patch_record import record_patch
from archiver.frontier.plan import SCOPE, Order, Plan, dump_overrides, fingerprint, patch_slot
from archiver.frontier.seeding import seed_crawl, seeds_of
from archiver.policy.overrides import Overrides
from archiver.policy.rules import Rules, load_plugin
from archiver.reasons import Reason
from archiver.render.programs import find_browser
from archiver.state.base import CrawlInfo, State
from archiver.times import from_iso, iso, now, timestamp
from archiver.web.seeds import parse_seed

logger = logging.getLogger(__name__)

LIMITS = (Reason.MAX_PAGES, Reason.MAX_BYTES, Reason.MAX_TIME)
SEEDS_REACHED = "seeds reached"
_SEEDING_PATIENCE = 10
_LONGEST_SEEDING = timedelta(hours=1)
_EDITED = (
    "The unfinished crawl %s %s, since the collection %s has been edited. It goes on as it began, "
    "and the next crawl has the change. To begin that one now, add --restart."
)


@dataclass(frozen=True)
class Admission:
    """The crawl that a worker has been let into, with the worker's own settings and seeds."""

    plan: Plan
    settings: Settings
    seeds: list[str]
    resumed: bool


def gather_seeds(order: Order) -> tuple[Order, list[str]]:
    """Checks an order as far as that needs no archive. Gives it completed, and its seeds."""
    settings, seeds = order.settings, order.seeds
    if not seeds and not order.patch:
        order = replace(order, seed_list=seeds_of(order.collection, settings))
        seeds = order.seed_list.urls
    rules = Rules(settings, Overrides(order.overrides, settings.scope))
    if rules.may_render and not settings.scrapyd:
        find_browser(settings.browser)
    for name in ("extractors", "protocols"):
        for path in getattr(settings, name).values():
            load_plugin(path, name)
    for credential in order.collection.credentials:
        credential.login()
        parse_seed(credential.origin)
    if settings.ca_file and not Path(settings.ca_file).is_file():
        raise UsageError(f"The ca_file {settings.ca_file} does not exist")
    Logins(settings, order.collection.credentials).check(seeds)
    return order, [*dict.fromkeys(seeds)]


def new_crawl_id(start: datetime) -> str:
    """One that sorts by time, and that no other crawl of that second has."""
    return f"{timestamp(start)}-{os.urandom(2).hex()}"


def new_record(
    archive: Archive, settings: Settings, crawl_id: str | None, clean: bool
) -> CrawlRecord:
    """The record of a crawl that starts now. It is a clean one if asked, or if one is due."""
    last, start = read_crawl(archive.store, settings.collection), now()
    crawl_id = crawl_id or new_crawl_id(start)
    name, time = settings.collection, iso(start)
    if last is not None:
        old = start - from_iso(last.period_start) >= timedelta(settings.clean_days) > timedelta(0)
        many = last.since_clean + 1 >= settings.clean_crawls > 0
        owed = last.clean and last.outcome in ("abandoned", "failed")
        clean = clean or old or many or owed
    if clean or last is None:
        return CrawlRecord(name, crawl_id, time, clean, time if clean else None, time, 0)
    since = last.last_clean, last.period_start, last.since_clean + 1
    return CrawlRecord(name, crawl_id, time, False, *since)


def outcome_of(counts: dict[str, int], feed: bool) -> str:
    """How a crawl ended: `failed` if it reached no seed, the limit that it met, or `finished`."""
    if not feed and not counts.get(SEEDS_REACHED):
        return "failed"
    for limit in LIMITS:
        if any(counts.get(f"{outcome} {limit}") for outcome in ("skipped", "failed", "partial")):
            return limit.value
    return "finished"


def record_end(archive: Archive, info: CrawlInfo, outcome: str | None = None) -> None:
    """Stores the crawl's outcome and counts in its record, unless it has an end already."""
    plan = Plan.load(info.plan)
    if plan.patch:
        record_patch(archive, plan, info.counts)
        return
    outcome = outcome or outcome_of(info.counts, plan.feed)
    ended = replace(plan.record, ended=iso(now()), outcome=outcome, counts=info.counts)
    save_crawl(archive.store, ended)


def no_seeds(order: Order) -> UsageError:
    name, known = order.collection.name, [*order.configuration.collections]
    if name != "default" and name not in known:
        hint = nearest(name, known) or ": give URLs, or add it to archiver.toml"
        return UsageError(f"There is no collection {name!r} with seeds{hint}")
    if order.crawl_id:
        return UsageError(
            f"There is no crawl {order.crawl_id} to join, and no seeds to start it: is this "
            "worker given the same archive and Redis as the others?"
        )
    choices = f" (one of {', '.join(known)})" if known else ""
    return UsageError(f"There is nothing to crawl: give a URL, --seeds or --collection{choices}")


def _difference(plan: Plan, settings: Settings, seeds: list[str]) -> str | None:
    """How an unfinished crawl differs from one with these seeds and settings."""
    if seeds and fingerprint(seeds) != plan.seeds:
        return "has other seeds"
    theirs = Settings(**plan.values)
    for name in SCOPE:
        if getattr(theirs, name) != getattr(settings, name):
            return f"has another scope (its {name} differs)"
    return None


def _check_match(order: Order, plan: Plan, settings: Settings, seeds: list[str]) -> None:
    problem = _difference(plan, settings, seeds)
    if order.crawl_id and order.crawl_id != plan.record.id:
        problem = f"is not {order.crawl_id}"
    elif not problem and order.clean and not plan.record.clean:
        problem = "is not a clean one"
    elif not problem and order.feed and not plan.feed:
        problem = "takes no seeds from Redis"
    if problem is None:
        return
    name = plan.record.collection
    resume = "archiver crawl" + (f" --collection {name}" if name != "default" else "")
    raise UsageError(
        f"The unfinished crawl {plan.record.id} of {plan.example or name} {problem}: finish it "
        f"with `{resume}`, abandon it with --restart, or use another --collection"
    )


def _is_one_off(order: Order, seeds: list[str]) -> bool:
    """Whether the command gave other seeds, another scope or other limits than the collection's."""
    usual = replace(order.configuration, given={}).settings_of(order.collection.name)
    settings, names = order.settings, (field.name for field in fields(ScopeSettings))
    if any(getattr(settings, name) != getattr(usual, name) for name in names):
        return True
    if not order.seeds:
        return not seeds
    try:
        return {*seeds} != {*seeds_of(order.collection, settings, quiet=True).urls}
    except UsageError:  # its own seeds are not what this crawl is about
        return True


def _begin(archive: Archive, state: State, order: Order, seeds: list[str]) -> None:
    name, settings = order.collection.name, order.settings
    record = new_record(archive, settings, order.crawl_id, order.clean)
    first = read_crawl(archive.store, name) is None
    values, overrides = Plan.shared_values(settings), order.overrides
    example = seeds[0] if seeds else ""
    plan = Plan(record, fingerprint(seeds), example, order.feed, first, values, overrides)
    plan = replace(plan, has_cookies_file=bool(settings.cookies_file))
    if _is_one_off(order, seeds):
        note_one_off(archive.store, record)
    descriptions = order.seed_list.descriptions
    setup = Setup(seeds, values, dump_overrides(overrides), descriptions, plan.has_cookies_file)
    save_setup(archive.store, name, record.id, setup)
    save_about(archive.store, name, About(order.collection.title, order.collection.description))
    state.begin(name, plan.key, plan.dump())


def abandon(archive: Archive, state: State, info: CrawlInfo) -> None:
    """Ends an unfinished crawl. Its captures stay, and its queue is dropped."""
    record_end(archive, info, "abandoned")
    state.finish(info.key, force=True)


def admit(archive: Archive, state: State, order: Order, seeds: list[str]) -> Admission | None:
    """Begins the order's crawl, or finds its unfinished one. None if it names one that is over."""
    name = order.collection.name
    info = state.crawls().get(name)
    if info and info.over:
        record_end(archive, info)  # its last worker may have died just before doing so
    unfinished = info if info and not info.over else None
    if unfinished and _has_ended(archive, unfinished):
        # Whoever abandoned it did not get this far, or the state has forgotten its end in a crash.
        state.finish(unfinished.key, force=True)
        unfinished = None
    known = read_crawl(archive.store, name, order.crawl_id) if order.crawl_id else None
    if known and known.ended:
        return None
    named = info is not None and info.key == f"{name}/{order.crawl_id}"
    from_file = bool(seeds) and not order.seeds
    # With its seeds half queued and since edited, a crawl can neither go on nor has it fetched.
    is_stuck = bool(unfinished and from_file and _lacks_its_seeds(unfinished, seeds))
    is_new = unfinished is None or (order.restart and not named) or is_stuck
    if is_new:
        if not (seeds or order.brings_seeds_later):
            raise no_seeds(order)
        if unfinished:
            abandon(archive, state, unfinished)
            order = replace(order, crawl_id=None) if named else order
        _begin(archive, state, order, seeds)
    info = state.crawls()[name]  # another worker may have been first
    plan, settings = Plan.load(info.plan), order.settings
    if from_file and info.seeded and not is_new:
        difference = _difference(plan, settings, seeds)
        if difference and not named and not order.configuration.given.keys() & {*SCOPE}:
            logger.warning(_EDITED, plan.record.id, difference, name)
        if difference or named:
            seeds = []  # the crawl goes on as it began, whatever the file says now
    if seeds:
        plan = replace(plan, overrides=order.overrides)
    else:
        settings = plan.settings_for(order)
    _check_match(order, plan, settings, seeds)
    if plan.has_cookies_file:
        require_cookies_file(order, plan.record.id)
    save_crawl(archive.store, plan.record)
    plan = plan.with_revision(info.version, info.revision)
    admission = Admission(plan, settings, seeds, resumed=not is_new)
    ensure_seeded(state, admission)
    return admission


def admit_to_patch(state: State, order: Order) -> Admission | None:
    """Finds the collection's unfinished patch. None if it is over."""
    info = state.crawls().get(patch_slot(order.collection.name))
    if info is None or info.over:
        return None
    plan = Plan.of(info)
    return Admission(plan, plan.settings_for(order), [], resumed=True)


def _has_ended(archive: Archive, info: CrawlInfo) -> bool:
    collection, _, crawl = info.key.partition("/")
    record = read_crawl(archive.store, collection, crawl)
    return record is not None and record.ended is not None


def _lacks_its_seeds(info: CrawlInfo, seeds: list[str]) -> bool:
    """Whether the crawl was killed long ago while it queued other seeds than these."""
    plan = Plan.load(info.plan)
    if info.seeded or plan.seeds == fingerprint(seeds):
        return False
    return now() - plan.record.start_time > _LONGEST_SEEDING


def ensure_seeded(state: State, admission: Admission) -> None:
    """Also mends a crawl whose start the state has forgotten in a crash."""
    plan, settings = admission.plan, admission.settings
    deadline = time.monotonic() + _SEEDING_PATIENCE
    while True:
        info = state.crawls().get(plan.slot)
        if info is None or (
            info.over and Plan.load(info.plan).record.started < plan.record.started
        ):
            state.begin(plan.slot, plan.key, plan.dump())
        elif info.key != plan.key or info.seeded or info.over:
            return
        elif fingerprint(admission.seeds) == plan.seeds:
            history = history_for(state, settings)
            seed_crawl(state, history, plan, settings, admission.seeds)
        elif time.monotonic() > deadline:
            raise UsageError(
                f"The crawl {plan.record.id} does not have all its seeds yet: run the command "
                "that started it again, or abandon it with --restart"
            )
        else:
            time.sleep(0.2)
