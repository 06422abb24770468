"""A collection: named seeds, with their settings, overrides and credentials."""

import os
from dataclasses import dataclass, field
from typing import Any

from archiver.config import values as v
from archiver.config.rendering import render_mode
from archiver.config.retention import Retention
from archiver.config.schema import setting
from archiver.config.settings import DECLARED
from archiver.errors import UsageError


def _as_in_a_crawl(name: str) -> Any:
    return setting(None, DECLARED[name].parse, "As the setting of that name.")


@dataclass(frozen=True)
class Override:
    """Other values for one domain, for a seed's URLs, or for those that match a pattern."""

    domain: str | None = setting(None, v.text, "A registered domain.")
    match: str | None = setting(None, v.regex, "A regular expression, searched in the URL.")
    delay: float | None = setting(None, v.duration, "Not with `match`.")
    per_domain: int | None = setting(None, v.positive(v.count), "Not with `match`.")
    max_pages: int | None = setting(None, v.positive(v.count), "Not with `match`.")
    max_bytes: int | None = setting(None, v.positive(v.size), "Not with `match`.")
    max_time: float | None = setting(None, v.positive(v.duration), "Not with `match`.")
    max_depth: int | None = setting(None, v.count, "The most links from a seed.")
    priority: int | None = setting(None, v.at_most(9, v.count), "0 to 9; higher goes first.")
    min_interval: float | None = setting(None, v.positive(v.duration), "For adaptive recrawl.")
    max_interval: float | None = setting(None, v.positive(v.duration), "For adaptive recrawl.")
    seed: str | None = setting(None, v.text, "A seed. It stands for the URLs in its scope.")
    render: str | None = setting(None, render_mode, "`never`, `auto` or `always`.")
    scope: str | None = setting(None, v.choice("page", "prefix", "host", "domain"), "Of its seeds.")
    include: tuple[str, ...] | None = _as_in_a_crawl("include")
    exclude: tuple[str, ...] | None = _as_in_a_crawl("exclude")
    offsite_embeds: bool | None = _as_in_a_crawl("offsite_embeds")
    sitemaps: bool | None = _as_in_a_crawl("sitemaps")
    obey_nofollow: bool | None = _as_in_a_crawl("obey_nofollow")
    media_types: tuple[str, ...] | None = _as_in_a_crawl("media_types")
    exclude_media_types: tuple[str, ...] | None = _as_in_a_crawl("exclude_media_types")
    obey_robots: bool | None = _as_in_a_crawl("obey_robots")
    max_crawl_delay: float | None = _as_in_a_crawl("max_crawl_delay")
    user_agent: str | None = _as_in_a_crawl("user_agent")
    max_size: int | None = _as_in_a_crawl("max_size")


CHOOSERS = ("domain", "match", "seed")  # of the URLs that an override is for
NOT_FOR_PATTERNS = ("delay", "per_domain", "max_pages", "max_bytes", "max_time")


@dataclass(frozen=True)
class Credential:
    """Secrets that are sent to one origin and to no other."""

    origin: str = setting(None, v.text, "The scheme, host and port that receive them.")
    user: str | None = setting(None, v.text, "For HTTP Basic or FTP.")
    password: str | None = setting(None, v.text, "The user's password.", secret=True)
    password_env: str | None = setting(None, v.text, "The variable that holds the password.")
    headers: dict[str, str] = setting({}, v.table_of(v.text, v.text), "Tokens.", secret=True)
    cookies_file: str | None = setting(None, v.text, "A browser's cookies.txt.")

    def login(self) -> tuple[str, str] | None:
        if self.user is None:
            return None
        if self.password_env is None:
            return self.user, self.password or ""
        if self.password_env not in os.environ:
            raise UsageError(f"The password for {self.origin} is missing: set {self.password_env}")
        return self.user, os.environ[self.password_env]


@dataclass(frozen=True)
class Collection:
    name: str
    seeds: tuple[str, ...] = ()  # URLs
    seeds_file: str | None = None
    values: dict[str, Any] = field(default_factory=dict, repr=False)  # parsed settings
    overrides: tuple[Override, ...] = ()
    credentials: tuple[Credential, ...] = ()
    title: str | None = None
    description: str | None = None
    retention: Retention = ()
