"""Changes the plan of a crawl that is under way, and writes each change in the crawl's record."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.crawls import save_steering
from archiver.config.collection import Override
from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.frontier.plan import REVISABLE, Plan, dump_overrides
from archiver.frontier.seeding import add_late_seeds, typed_seed
from archiver.policy.overrides import Overrides
from archiver.policy.pauses import Pauses
from archiver.policy.rules import Rules
from archiver.state.base import State
from archiver.times import iso, now


@dataclass(frozen=True)
class Change:
    """What the next version does otherwise than the last."""

    action: str  # for the record: steer, pause, resume or stop
    told: Mapping[str, Any] = field(default_factory=dict)  # what the record says besides
    settings: Mapping[str, Any] = field(default_factory=dict)  # parsed values, by name
    overrides: Sequence[Override] | None = None  # in place of the crawl's
    seeds: Sequence[str] = ()  # besides the crawl's
    pauses: Pauses | None = None  # in place of the crawl's


def unfinished_plan(state: State, collection: str) -> Plan:
    """The latest version. Raises UsageError if the collection has no unfinished crawl."""
    info = state.crawls().get(collection)
    if info is None or info.over:
        raise UsageError(f"The collection {collection} has no unfinished crawl")
    return Plan.of(info)


def change_plan(state: State, collection: str, decide: Callable[[Plan], Change | None]) -> Plan:
    """Stores the next version of a collection's unfinished crawl, and gives it.

    `decide` gets the latest version, and again if another caller was first, so both take effect.
    With None from it, or a UsageError, the plan stays as it was.
    """
    while True:
        last = unfinished_plan(state, collection)
        change = decide(last)
        if change is None:
            return last
        if last.is_stopped:
            raise UsageError(f"The crawl {last.record.id} has been stopped for good")
        revision = _revision(last, change)
        plan = last.with_revision(last.version + 1, revision)
        # Rules that cannot be built would stop every worker.
        settings = plan.revised(Settings(**plan.values))
        rules = Rules(settings, Overrides(plan.overrides, settings.scope))
        urls = [typed_seed(seed, settings) for seed in change.seeds]
        # The seeds go first: if the crawl has just ended without them, the version is refused too.
        add_late_seeds(state, plan.key, urls, rules.overrides)
        if state.revise(plan.key, plan.version, revision):
            return plan


def _revision(last: Plan, change: Change) -> str:
    for name, value in change.settings.items():
        if name not in REVISABLE:
            raise UsageError(f"The setting {name} cannot be changed while a crawl is under way")
        if value is None and getattr(Settings(), name) is not None:
            raise UsageError(f"The setting {name} needs a value")
    found: dict[str, Any] = {
        "settings": {**last.changes, **change.settings},
        "pauses": (change.pauses or last.pauses).all,
        "steering": [*last.steering, {"time": iso(now()), "action": change.action, **change.told}],
    }
    if change.overrides is not None or last.has_revised_overrides:
        overrides = last.overrides if change.overrides is None else change.overrides
        found["overrides"] = dump_overrides(overrides)
    return json.dumps(found)


def record_steering(archive: Archive, plan: Plan) -> None:
    """Copies the plan's changes to the crawl's record. Doing it again adds nothing."""
    if plan.steering:
        archive.raise_format()  # release 0.1.0 fails on a record with a field that it lacks
        save_steering(archive.store, replace(plan.record, steering=[*plan.steering]))
