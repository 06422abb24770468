"""Builds the scope and trap rules from settings, and queue entries from URLs."""

import re
from dataclasses import fields
from importlib import import_module
from typing import Any

from archiver.config.settings import Settings
from archiver.config.values import nearest
from archiver.errors import UsageError
from archiver.frontier.overrides import Overrides
from archiver.frontier.visit import EMBEDS_NEXT, ROBOTS_FIRST, Target, page_priority
from archiver.policy.scope import Scope
from archiver.policy.traps import TrapDetector, TrapRules
from archiver.state.base import Link
from archiver.state.ring import hash64
from archiver.web.links import Kind
from archiver.web.urls import domain_of, seen_key

_USUAL_LEVEL = 5


def load_plugin(path: str, setting: str) -> Any:
    module, _, name = path.replace(":", ".").rpartition(".")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"Cannot load {path!r}, which `{setting}` names: {error}") from None


def build_scope(settings: Settings) -> Scope:
    return Scope(
        settings.scope,
        map(re.compile, settings.include),
        map(re.compile, settings.exclude),
        settings.offsite_embeds,
        ("http", "https", "ftp", *settings.protocols),
        [load_plugin(path, "scope_rules") for path in settings.scope_rules],
    )


def build_traps(settings: Settings) -> TrapDetector:
    known = [field.name for field in fields(TrapRules)]
    for name in settings.traps.keys() - known:
        raise UsageError(f"Unknown trap rule {name!r}{nearest(name, known)}")
    return TrapDetector(TrapRules(**settings.traps))


def root_entry(sign: str, url: str) -> tuple[int, str]:
    """Adds a seed (+) or where one redirects (>) to a crawl's scope, or takes one away (-)."""
    return hash64(f"root {sign}{url}"), sign + url


def link_for(
    target: Target, overrides: Overrides, *, rank: int | None = None, again: bool = False
) -> Link:
    """With `again`, it is queued even if it was seen."""
    domain = domain_of(target.url)
    if target.kind is Kind.ROBOTS:
        priority = ROBOTS_FIRST
    elif rank is None and (target.kind is Kind.EMBED or target.redirects):
        priority = EMBEDS_NEXT
    else:
        level = overrides.get("priority", _USUAL_LEVEL, domain, target.url)
        priority = page_priority(level, target.depth if rank is None else rank)
    return Link(None if again else seen_key(target.url), domain, priority, target.pack(domain))
