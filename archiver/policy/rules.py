"""The rules that a worker follows: its settings and overrides, and the scope that they give."""

from dataclasses import fields
from functools import lru_cache
from importlib import import_module
from typing import Any

from archiver.config.settings import Settings
from archiver.config.values import nearest
from archiver.errors import UsageError
from archiver.patterns import Pattern
from archiver.policy.addresses import AllowedAddresses
from archiver.policy.overrides import Overrides
from archiver.policy.pauses import Pauses
from archiver.policy.scope import Scope, filter_url
from archiver.policy.traps import TrapDetector, TrapRules
from archiver.web.head import is_among
from archiver.web.links import Kind
from archiver.web.urls import domain_of

# The first character of a root, as the state keeps it. The URL follows.
SEED_ROOT, REDIRECTED_ROOT, REMOVED_ROOT = "+", ">", "-"
FROM = " "  # between a redirected root and the URL that led to it, where seeds have overrides
_TYPES = {"media_types", "exclude_media_types"}
_OF_THE_OWNER = ("obey_robots",)  # a site's leave does not cover what it embeds from others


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
        self.filters_types = bool(
            settings.media_types or settings.exclude_media_types or overrides.names & _TYPES
        )
        self._has_own_filters = bool(overrides.names & {"include", "exclude", "offsite_embeds"})
        for name in ("include", "exclude"):  # a bad one is refused now, and not in mid-crawl
            for texts in overrides.values(name):
                _patterns(tuple(texts))
        self.may_render = bool({settings.render, *overrides.values("render")} - {"never"})

    def add_roots(self, roots: list[str]) -> None:
        """Takes in the seeds, and the places that they redirected to, in the state's order."""
        for root in roots:
            sign, (url, _, source) = root[0], root[1:].partition(FROM)
            if source:
                self.overrides.note_redirect(source, url)
            if sign == REMOVED_ROOT:
                self.scope.remove_root(url, self.overrides.scope_of(url))
                self.overrides.note_folder(url)
            else:
                self.scope.add_root(url, self.overrides.scope_of(url))
                self.addresses.add_seed(url, typed=sign == SEED_ROOT)

    def value(self, name: str, url: str, page: str | None = None) -> Any:
        """A setting as it holds for a URL. An embed with no override has that of its `page`."""
        if name in self.overrides.names:
            own = self._own(name, url, page)
            if own is not None:
                return own
        return getattr(self.settings, name)

    def _own(self, name: str, url: str, page: str | None) -> Any:
        own = self.overrides.get(name, None, domain_of(url), url)
        if (
            own is None
            and page
            and (name not in _OF_THE_OWNER or domain_of(page) == domain_of(url))
        ):
            return self.overrides.get(name, None, domain_of(page), page)
        return own

    def judge(self, url: str, kind: Kind, source: str | None) -> str | None:
        """As `Scope.judge`, with the overrides too. `source` is the URL that led to it."""
        if not self._has_own_filters:
            return self.scope.judge(url, kind)
        offsite = self._own("offsite_embeds", source, None) if source else None
        return self.scope.judge(url, kind, offsite) or self._own_filters(url, kind, source)

    def filters(self, url: str, kind: Kind) -> str | None:
        """As `Scope.filters`, with the patterns of the URL's overrides too."""
        return self.scope.filters(url, kind) or self._own_filters(url, kind, None)

    def _own_filters(self, url: str, kind: Kind, source: str | None) -> str | None:
        if not self._has_own_filters or kind in (Kind.SEED, Kind.ROBOTS):
            return None
        page = None if kind is Kind.PAGE else source
        exclude = _patterns(tuple(self._own("exclude", url, page) or ()))
        include = self._own("include", url, None) if kind is Kind.PAGE else None
        return filter_url(url, _patterns(tuple(include or ())), exclude)

    def seed_of(self, url: str, page: str | None) -> str | None:
        """The seed with overrides that a URL belongs to, or else the one that its page does."""
        return self.overrides.seed_of(url) or (self.overrides.seed_of(page) if page else None)

    def render_mode(self, domain: str, url: str) -> str:
        """`never`, `auto` or `always`."""
        mode: str = self.overrides.get("render", self.settings.render, domain, url)
        return mode

    def keeps(self, mime: str | None, url: str, page: str | None) -> bool:
        """Whether the crawl stores this media type for this URL."""
        only = self.value("media_types", url, page)
        never = self.value("exclude_media_types", url, page)
        return (not only or is_among(mime, only)) and not is_among(mime, never)


@lru_cache(maxsize=4096)
def _patterns(texts: tuple[str, ...]) -> tuple[Pattern, ...]:
    return tuple(map(Pattern, texts))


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
