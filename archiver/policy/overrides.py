"""Looks up a collection's value for a domain or a URL. The first override that sets it wins."""

from collections.abc import Callable, Sequence
from typing import Any

from archiver.config.collection import Override
from archiver.errors import UsageError
from archiver.patterns import Pattern, SlowPatternError
from archiver.policy.scope import Scope
from archiver.web.seeds import parse_seed
from archiver.web.urls import domain_of, host_of, is_address, normalize


class Overrides:
    def __init__(self, overrides: Sequence[Override], scope: str = "prefix") -> None:
        """`scope` is the crawl's, and says which URLs belong to a seed."""
        self._entries = [(override, _test_for(override, scope)) for override in overrides]

    def values(self, name: str) -> list[Any]:
        """Each value that an override has of this name."""
        found = (getattr(override, name) for override, _ in self._entries)
        return [value for value in found if value is not None]

    def sets(self, name: str) -> bool:
        """Whether any override has a value of this name."""
        return bool(self.values(name))

    def get(self, name: str, default: Any, domain: str, url: str = "") -> Any:
        """The value for this domain or URL, or `default` if no override has one."""
        for override, applies in self._entries:
            value = getattr(override, name)
            if value is not None and applies(domain, url):
                return value
        return default


def _test_for(override: Override, scope: str) -> Callable[[str, str], bool]:
    """Given a domain and a URL, it says whether the override is for them."""
    if override.match:
        pattern = Pattern(override.match)
        return lambda domain, url: _matches(pattern, url)
    if override.seed:
        its_scope = _scope_of(parse_seed(override.seed), scope)
        return lambda domain, url: bool(url) and its_scope.covers(url)
    its_domain = override.domain and _registered(override.domain)
    return lambda domain, url: domain == its_domain


def _scope_of(seed: str, mode: str) -> Scope:
    """With and without `www.`, since a seed may redirect from one to the other."""
    scope = Scope("domain" if mode == "any" else mode)
    bare = seed.replace("://www.", "://", 1)
    scope.add_root(bare)
    if not is_address(host_of(bare)):
        scope.add_root(bare.replace("://", "://www.", 1))
    return scope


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
