"""A collection: named seeds, with their settings, overrides and credentials."""

import os
from dataclasses import dataclass, field
from typing import Any

from archiver.config import values as v
from archiver.config.rendering import render_mode
from archiver.config.schema import setting
from archiver.errors import UsageError


@dataclass(frozen=True)
class Override:
    """Other values for one domain, for a seed's URLs, or for those that match a pattern."""

    domain: str | None = setting(None, v.text, "A registered domain.")
    match: str | None = setting(None, v.regex, "A regular expression, searched in the URL.")
    delay: float | None = setting(None, v.duration, "For a domain only.")
    per_domain: int | None = setting(None, v.positive(v.count), "For a domain only.")
    max_pages: int | None = setting(None, v.positive(v.count), "For a domain only.")
    max_bytes: int | None = setting(None, v.positive(v.size), "For a domain only.")
    max_time: float | None = setting(None, v.positive(v.duration), "For a domain only.")
    max_depth: int | None = setting(None, v.count, "The most links from a seed.")
    priority: int | None = setting(None, v.at_most(9, v.count), "0 to 9; higher goes first.")
    min_interval: float | None = setting(None, v.positive(v.duration), "For adaptive recrawl.")
    max_interval: float | None = setting(None, v.positive(v.duration), "For adaptive recrawl.")
    seed: str | None = setting(None, v.text, "A seed. It stands for the URLs in its scope.")
    render: str | None = setting(None, render_mode, "`never`, `auto` or `always`.")


DOMAIN_ONLY = ("delay", "per_domain", "max_pages", "max_bytes", "max_time")


@dataclass(frozen=True)
class Credential:
    """Secrets that are sent to one origin and to no other."""

    origin: str = setting(None, v.text, "The scheme, host and port that receive them.")
    user: str | None = setting(None, v.text, "For HTTP Basic or FTP.")
    password: str | None = setting(None, v.text, "The user's password.", secret=True)
    password_env: str | None = setting(None, v.text, "The variable that holds the password.")
    headers: dict[str, str] = setting({}, v.table_of(v.text, v.text), "Tokens.", secret=True)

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
