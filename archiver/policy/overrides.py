"""Looks up a collection's value for a domain or a URL. The first override that sets it wins.

A look-up takes the same time for one seed and for 100,000. Only patterns are tried in turn.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from archiver.config.collection import CHOOSERS, Override
from archiver.errors import UsageError
from archiver.patterns import Pattern, SlowPatternError
from archiver.web.seeds import parse_seed
from archiver.web.urls import domain_of, domain_of_host, normalize, split_url

_NAMES = [field.name for field in fields(Override) if field.name not in CHOOSERS]
# These belong to a domain. Of its seeds' values, the politest holds.
_POLITEST = {"delay": max, "per_domain": min}


class Overrides:
    def __init__(self, overrides: Sequence[Override], scope: str = "prefix") -> None:
        """`scope` is the crawl's, and says which URLs belong to a seed that has none of its own."""
        self._all, self._scope = overrides, scope
        self.names = {n for n in _NAMES if any(getattr(o, n) is not None for o in overrides)}
        # Each holds places in `_all`.
        self._of_domain: dict[str, list[int]] = defaultdict(list)
        self._of_seed: dict[str, list[int]] = defaultdict(list)
        self._patterns: list[tuple[int, Pattern]] = []
        # By name and domain: the place of its first seed that has a value, and the politest value.
        self._of_seeds_domain: dict[tuple[str, str], tuple[int, Any]] = {}
        for place, override in enumerate(overrides):
            if override.match:
                self._patterns.append((place, Pattern(override.match)))
            elif override.seed:
                self._add_for_seed(place, parse_seed(override.seed))
            elif override.domain:
                self._of_domain[_registered(override.domain)].append(place)
        self._seeds = {_page_key(seed): seed for seed in reversed(self._of_seed)}
        self._areas: dict[str, str] = {}  # the seed for each key of `_area_key`
        for seed in self._of_seed:
            self._areas.setdefault(_area_key(self.scope_of(seed), seed), seed)

    def _add_for_seed(self, place: int, seed: str) -> None:
        self._of_seed[seed].append(place)
        for name, politest in _POLITEST.items():
            if (value := getattr(self._all[place], name)) is not None:
                key = name, domain_of(seed)
                first, other = self._of_seeds_domain.get(key, (place, value))
                self._of_seeds_domain[key] = first, politest(value, other)

    @property
    def has_seeds(self) -> bool:
        """Whether any override is for a seed."""
        return bool(self._of_seed)

    def values(self, name: str) -> list[Any]:
        """Each value that an override has of this name."""
        found = (getattr(override, name) for override in self._all)
        return [value for value in found if value is not None]

    def get(self, name: str, default: Any, domain: str, url: str = "") -> Any:
        """The value for this domain or URL, or `default` if no override has one."""
        if name not in self.names:
            return default
        if of_seeds := self._of_seeds_domain.get((name, domain)):
            place, value = of_seeds
            earlier = (self._all[p] for p in self._of_domain.get(domain, ()) if p < place)
            return next((v for each in earlier if (v := getattr(each, name)) is not None), value)
        value = self._first(name, domain, url, self.seed_of(url) if url else None)
        return default if value is None else value

    def of_seed(self, name: str, seed: str) -> Any:
        """The value that the seed itself has, or None."""
        found = (getattr(self._all[place], name) for place in self._of_seed.get(seed, ()))
        return next((value for value in found if value is not None), None)

    def _first(self, name: str, domain: str, url: str, seed: str | None) -> Any:
        places = [*self._of_domain.get(domain, ()), *self._of_seed.get(seed or "", ())]
        first = min((p for p in places if getattr(self._all[p], name) is not None), default=None)
        for place, pattern in self._patterns:
            if first is not None and place > first:
                break
            if getattr(self._all[place], name) is not None and _matches(pattern, url):
                return getattr(self._all[place], name)
        return None if first is None else getattr(self._all[first], name)

    def scope_of(self, root: str) -> str:
        """How far links are followed from a seed, or from where it redirected to."""
        if "scope" not in self.names:
            return self._scope
        own = self._first("scope", domain_of(root), root, self._seeds.get(_page_key(root)))
        return str(own or self._scope)

    def seed_of(self, url: str) -> str | None:
        """Of the seeds with overrides, the one with the narrowest scope that covers the URL."""
        if not self._of_seed:
            return None
        if seed := self._seeds.get(_page_key(url)):
            return seed
        return next((self._areas[key] for key in _covering_keys(url) if key in self._areas), None)

    def note_redirect(self, source: str, url: str) -> None:
        """If `source` stands for a seed, the URL that it redirects to does too."""
        if seed := self._seeds.get(_page_key(source)):
            self._seeds.setdefault(_page_key(url), seed)
            self._areas.setdefault(_area_key(self.scope_of(url), url), seed)

    def note_folder(self, url: str) -> None:
        """The URL has turned out to name a folder, so it does not stand for the folder above."""
        key = _area_key("prefix", url)
        if key in self._areas and self._areas[key] == self._seeds.get(_page_key(url)):
            del self._areas[key]


def _site_and_rest(url: str) -> tuple[str, str]:
    """With no scheme and no `www.`, since a site may use both forms."""
    _, host, port, rest = split_url(url)
    return f"{host.removeprefix('www.')}:{port}", rest or "/"


def _page_key(url: str) -> str:
    return "".join(_site_and_rest(url))


def _area_key(scope: str, seed: str) -> str:
    site, rest = _site_and_rest(seed)
    if scope == "prefix":
        return f"{site}{rest.partition('?')[0].rpartition('/')[0]}/"
    return {"page": "", "host": site}.get(scope, domain_of(seed))


def _covering_keys(url: str) -> Iterator[str]:
    """The narrowest first."""
    site, rest = _site_and_rest(url)
    path = rest.partition("?")[0]
    end = len(path)
    while (end := path.rfind("/", 0, end)) >= 0:
        yield site + path[: end + 1]
    yield site
    yield domain_of_host(split_url(url)[1])


def _matches(pattern: Pattern, url: str) -> bool:
    try:
        return pattern.search(url)
    except SlowPatternError:
        pattern.warn("Its override does not apply to those URLs.")
        return False


def _registered(name: str) -> str:
    url = normalize(f"http://{name}/")
    if url is None or url.count("/") > 3:
        raise UsageError(f"The override's domain {name!r} is not a domain name")
    domain = domain_of(url)
    if url not in (f"http://{domain}/", f"http://[{domain}]/"):
        raise UsageError(
            f"An override takes a registered domain: write {domain!r} for {name!r}, or use `match`"
        )
    return domain
