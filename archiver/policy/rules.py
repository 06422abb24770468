"""The rules that a worker follows: its settings and overrides, and the scope that they give."""

from dataclasses import fields
from importlib import import_module
from typing import Any

from archiver.config.settings import Settings
from archiver.config.values import nearest
from archiver.errors import UsageError
from archiver.patterns import Pattern
from archiver.policy.addresses import AllowedAddresses
from archiver.policy.overrides import Overrides
from archiver.policy.pauses import Pauses
from archiver.policy.scope import Scope
from archiver.policy.traps import TrapDetector, TrapRules
from archiver.web.head import is_among

# The first character of a root, as the state keeps it. The URL follows.
SEED_ROOT, REDIRECTED_ROOT, REMOVED_ROOT = "+", ">", "-"


class Rules:
    """A new version of the plan changes it in place, so read its attributes at each use."""

    def __init__(self, settings: Settings, overrides: Overrides) -> None:
        self.pauses = Pauses()
        self.reset(settings, overrides)

    def reset(self, settings: Settings, overrides: Overrides) -> None:
        """Starts again from these values, with no roots."""
        self.settings = settings
        self.overrides = overrides
        self.scope = build_scope(settings)
        self.traps = build_traps(settings)
        self.addresses = AllowedAddresses(settings)
        self.filters_types = bool(settings.media_types or settings.exclude_media_types)
        self.may_render = bool({settings.render, *overrides.values("render")} - {"never"})

    def add_roots(self, roots: list[str]) -> None:
        """Takes in the seeds, and the places that they redirected to, in the state's order."""
        for root in roots:
            sign, url = root[0], root[1:]
            if sign == REMOVED_ROOT:
                self.scope.remove_root(url)
            else:
                self.scope.add_root(url)
                self.addresses.add_seed(url, typed=sign == SEED_ROOT)

    def render_mode(self, domain: str, url: str) -> str:
        """`never`, `auto` or `always`."""
        mode: str = self.overrides.get("render", self.settings.render, domain, url)
        return mode

    def keeps(self, mime: str | None) -> bool:
        """Whether the crawl stores this media type."""
        only, never = self.settings.media_types, self.settings.exclude_media_types
        return (not only or is_among(mime, only)) and not is_among(mime, never)


def load_plugin(path: str, setting: str) -> Any:
    """The object at an import path, or a UsageError that names the setting."""
    module, _, name = path.replace(":", ".").rpartition(".")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"Cannot load {path!r}, which `{setting}` names: {error}") from None


def build_scope(settings: Settings) -> Scope:
    """A scope with no roots yet. A rule that cannot be loaded is a UsageError."""
    return Scope(
        settings.scope,
        map(Pattern, settings.include),
        map(Pattern, settings.exclude),
        settings.offsite_embeds,
        ("http", "https", "ftp", *settings.protocols),
        [load_plugin(path, "scope_rules") for path in settings.scope_rules],
    )


def build_traps(settings: Settings) -> TrapDetector:
    """The trap rules with the settings' limits. An unknown name is a UsageError."""
    known = [field.name for field in fields(TrapRules)]
    for name in settings.traps.keys() - known:
        raise UsageError(f"Unknown trap rule {name!r}{nearest(name, known)}")
    return TrapDetector(TrapRules(**settings.traps))
