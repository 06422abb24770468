"""Changes the plan of a crawl that is under way."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from archiver.config.collection import Override
from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.frontier.plan import REVISABLE, Plan
from archiver.frontier.seeding import add_seeds, typed_seed
from archiver.policy.overrides import Overrides
from archiver.policy.rules import Rules
from archiver.state.base import State


def revise_plan(
    state: State,
    collection: str,
    settings: Mapping[str, Any] | None = None,
    overrides: Sequence[Override] | None = None,
    seeds: Sequence[str] = (),
) -> Plan:
    """Stores the next version of a collection's unfinished crawl, and gives it.

    `settings` holds parsed values by name. `overrides` replace the crawl's, and `seeds` add to its
    own. Two callers at once both take effect. A UsageError leaves the plan as it was.
    What a limit measures is counted only while there is one, so a new limit counts from now.
    """
    for name, value in (settings or {}).items():
        if name not in REVISABLE:
            raise UsageError(f"The setting {name} cannot be changed while a crawl is under way")
        if value is None and getattr(Settings(), name) is not None:
            raise UsageError(f"The setting {name} needs a value")
    while True:
        info = state.crawls().get(collection)
        if info is None or info.over:
            raise UsageError(f"The collection {collection} has no unfinished crawl")
        found = json.loads(info.revision or "{}")
        found["settings"] = {**found.get("settings", {}), **(settings or {})}
        if overrides is not None:
            found["overrides"] = [asdict(override) for override in overrides]
        revision = json.dumps(found)
        plan = Plan.load(info.plan).with_revision(info.version + 1, revision)
        # Rules that cannot be built would stop every worker.
        rules = Rules(plan.revised(Settings(**plan.values)), Overrides(plan.overrides))
        urls = [typed_seed(seed, rules.settings) for seed in seeds]
        # The seeds go first: if the crawl has just ended without them, the version is refused too.
        add_seeds(state, info.key, urls, rules.overrides)
        if state.revise(info.key, plan.version, revision):
            return plan
