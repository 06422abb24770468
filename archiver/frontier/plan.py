"""What a user asks of a crawl, and the plan that all of its workers agree on.

The plan is stored when the crawl begins, as version 0. Each later version is stored as the changes
since then, which win over any worker's own settings. Workers take them at their next sync.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from typing import Any

from archiver.archive.crawls import CrawlRecord
from archiver.config import crawling
from archiver.config.collection import Collection, Override
from archiver.config.load import Configuration
from archiver.config.rendering import RenderSettings
from archiver.config.settings import DECLARED, Settings, parse_value
from archiver.frontier.seed_list import SeedList
from archiver.policy.pauses import Pause, Pauses
from archiver.state.base import CrawlInfo

STOPPED = "stopped"  # the outcome of a crawl that `archiver stop` has ended
SCOPE = ("scope", "include", "exclude", "offsite_embeds")
_GROUPS = (
    crawling.ScopeSettings,
    crawling.PolitenessSettings,
    crawling.FetchSettings,
    RenderSettings,
    crawling.RecrawlSettings,
)
# Secrets stay out of the state, and so do the names of code and of local files. Each machine
# decides for itself whether its browser has a sandbox.
_PRIVATE = (
    "scope_rules",
    "extractors",
    "protocols",
    "ca_file",
    "cookies_file",
    "browser",
    "render_sandbox",
)
_SHARED = [
    *(f.name for group in _GROUPS for f in fields(group) if not DECLARED[f.name].secret),
    *("lease_seconds", "segment_size", "segment_age", "compression"),
]
# What a worker can change while it runs.
REVISABLE = (
    *(*SCOPE, "sitemaps", "obey_nofollow", "max_depth", "max_redirects", "traps", "allow_private"),
    *("private_seeds", "max_pages", "max_bytes", "max_time"),
    *("domain_max_pages", "domain_max_bytes", "domain_max_time"),
    *("delay", "per_domain", "concurrency", "latency_factor", "max_crawl_delay", "max_pause"),
    *("per_address", "per_network"),
    *("retries", "retry_delay", "retry_at_end", "outage_patience"),
    *("screenshots", "render_time", "render_requests", "render_bytes", "render_routes"),
)


@dataclass(frozen=True)
class Order:
    """A request to start, resume or join a collection's crawl."""

    configuration: Configuration
    seeds: tuple[str, ...] = ()  # besides the collection's own
    crawl_id: str | None = None
    clean: bool = False
    restart: bool = False
    feed: bool = False
    spider_seeds: bool = False  # the spider's `start` brings seeds of its own
    patch: bool = False  # it joins the collection's unfinished patch, and not its crawl
    seed_list: SeedList = field(default_factory=SeedList)  # with what its columns say of the seeds

    @property
    def overrides(self) -> tuple[Override, ...]:
        """A seed's own values come before the collection's."""
        return self.seed_list.overrides + self.collection.overrides

    @property
    def brings_seeds_later(self) -> bool:
        """Whether the crawl may begin with no seeds."""
        return self.feed or self.spider_seeds

    @property
    def collection(self) -> Collection:
        """As the configuration has it, or an empty one of that name."""
        name = self.configuration.settings.collection
        return self.configuration.collections.get(name, Collection(name))

    @property
    def settings(self) -> Settings:
        """The collection's settings."""
        return self.configuration.settings_of(self.collection.name)


def fingerprint(seeds: list[str]) -> str:
    """The same text for the same seeds, in any order."""
    return hashlib.sha256("\n".join(sorted(seeds)).encode()).hexdigest()


def patch_slot(collection: str) -> str:
    """No collection can have this name."""
    return f"{collection}+patch"


def dump_overrides(overrides: Iterable[Override]) -> list[dict[str, Any]]:
    """Only what each sets, so that release 0.1.0 reads those that set nothing new."""
    found = map(vars, overrides)
    return [{name: value for name, value in each.items() if value is not None} for each in found]


@dataclass(frozen=True)
class Plan:
    record: CrawlRecord
    seeds: str  # their fingerprint
    example: str  # the first seed, for messages
    feed: bool
    first: bool  # no crawl of this collection came before
    values: dict[str, Any]  # the shared settings that are not at their defaults
    overrides: tuple[Override, ...]
    patch: str = ""  # the patch's own id, if this is the plan of one
    has_cookies_file: bool = False  # so each worker needs one
    version: int = 0
    changes: dict[str, Any] = field(default_factory=dict)  # settings, as of that version
    has_revised_overrides: bool = False
    pauses: Pauses = field(default_factory=Pauses)
    steering: tuple[dict[str, Any], ...] = ()  # as in the crawl's record

    @classmethod
    def of(cls, info: CrawlInfo) -> "Plan":
        """The latest version that the state has."""
        return cls.load(info.plan).with_revision(info.version, info.revision)

    @property
    def is_stopped(self) -> bool:
        """It has been told to end for good."""
        return bool(self.steering) and self.steering[-1]["action"] == "stop"

    @property
    def key(self) -> str:
        """The crawl's name in the state."""
        patch = f"+{self.patch}" if self.patch else ""
        return f"{self.record.collection}{patch}/{self.record.id}"

    @property
    def slot(self) -> str:
        """Its place among `State.crawls`, where a collection and its patch each have one."""
        return patch_slot(self.record.collection) if self.patch else self.record.collection

    @staticmethod
    def shared_values(settings: Settings) -> dict[str, Any]:
        """The settings that a worker with no seeds takes over from the crawl."""
        usual = Settings()
        values = {name: getattr(settings, name) for name in _SHARED if name not in _PRIVATE}
        return {name: value for name, value in values.items() if value != getattr(usual, name)}

    def settings_for(self, order: Order) -> Settings:
        """For a worker that brings no seeds: the crawl's settings, and over them its own."""
        own = order.configuration
        values: dict[str, Any] = {**own.shared, **order.collection.values, **self.values}
        began_with = Settings(**self.values)  # `values` lacks those that were at their defaults
        values |= {name: getattr(began_with, name) for name in (REVISABLE if self.patch else SCOPE)}
        values |= {**own.given, "collection": self.record.collection}
        return Settings(**values)

    def revised(self, settings: Settings) -> Settings:
        """A worker's own settings, with this version's changes."""
        return replace(settings, **self.changes)

    def with_revision(self, version: int, revision: str) -> "Plan":
        """The plan at a version that the state holds."""
        found = json.loads(revision or "{}")
        changes = {
            name: None if value is None else parse_value(DECLARED[name], value, name)
            for name, value in found.get("settings", {}).items()
            if name in REVISABLE
        }
        overrides = self.overrides
        if "overrides" in found:
            overrides = tuple(Override(**override) for override in found["overrides"])
        return replace(
            self,
            version=version,
            changes=changes,
            overrides=overrides,
            has_revised_overrides="overrides" in found,
            pauses=Pauses(tuple(Pause(*pause) for pause in found.get("pauses", ()))),
            steering=tuple(found.get("steering", ())),
        )

    def dump(self) -> str:
        """Version 0, as the state keeps it."""
        names = ["seeds", "example", "feed", "first", "values"]
        names += [name for name in ("patch", "has_cookies_file") if getattr(self, name)]
        facts = {"record": self.record.dump(), **{name: getattr(self, name) for name in names}}
        return json.dumps(facts | {"overrides": dump_overrides(self.overrides)})

    @classmethod
    @lru_cache(maxsize=4)  # with many seeds' settings it is large, and is asked for often
    def load(cls, text: str) -> "Plan":
        """The reverse of `dump`."""
        found = json.loads(text)
        found["record"] = CrawlRecord(**found["record"])
        found["overrides"] = tuple(Override(**override) for override in found["overrides"])
        found["values"] = {
            name: parse_value(DECLARED[name], value, name)
            for name, value in found["values"].items()
            if name in _SHARED and name not in _PRIVATE
        }
        return cls(**found)
