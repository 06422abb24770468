"""Looks up a collection's value for a domain or a URL. The first override that sets it wins."""

from collections.abc import Sequence
from typing import Any

from archiver.config.collection import Override
from archiver.errors import UsageError
from archiver.patterns import Pattern, SlowPatternError
from archiver.web.urls import domain_of, normalize


class Overrides:
    def __init__(self, overrides: Sequence[Override]) -> None:
        self._entries = [
            (o, o.domain and _registered(o.domain), o.match and Pattern(o.match)) for o in overrides
        ]

    def sets(self, name: str) -> bool:
        """Whether any override has a value of this name."""
        return any(getattr(override, name) is not None for override, _, _ in self._entries)

    def get(self, name: str, default: Any, domain: str, url: str = "") -> Any:
        """The value for this domain or URL, or `default` if no override has one."""
        for override, its_domain, pattern in self._entries:
            value = getattr(override, name)
            if value is not None and (_matches(pattern, url) if pattern else its_domain == domain):
                return value
        return default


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
