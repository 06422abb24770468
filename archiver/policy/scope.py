"""Which URLs belong to a crawl. All URLs here are normalised."""

from collections import Counter
from collections.abc import Callable, Iterable

from archiver.errors import UsageError
from archiver.patterns import Pattern, SlowPatternError, search_any
from archiver.reasons import Reason
from archiver.web.links import Kind
from archiver.web.urls import domain_of_host, host_of, split_url

MODES = ("page", "prefix", "host", "domain", "any")
_LEFT_OUT = "Those URLs are not fetched, and count as gaps."

# Gives None to let a URL through, or the reason to report for leaving it out.
Rule = Callable[[str, Kind], str | None]


class _Roots:
    """The roots of one mode. A look-up takes the same time for one root and for a million."""

    def __init__(self, mode: str) -> None:
        self.mode = mode
        # Sites, and sites with a path after them. The slash keeps the two apart.
        self._roots: Counter[str] = Counter()

    def add_root(self, url: str) -> None:
        """Widens the scope by a seed, as far as the mode says."""
        for key in self._keys(url):
            self._roots[key] += 1

    def remove_root(self, url: str) -> None:
        """Undoes one `add_root`, and does nothing if there was none."""
        keys = self._keys(url)
        if all(key in self._roots for key in keys):
            for key in keys:
                self._roots[key] -= 1
                if not self._roots[key]:
                    del self._roots[key]

    def covers(self, url: str) -> bool:
        """Whether the URL is inside the roots, so that its links are followed."""
        if self.mode not in ("page", "prefix"):
            return self.on_site(url)
        site, rest = self._locate(url)
        if site not in self._roots:
            return False
        if self.mode == "page":
            return site + rest in self._roots
        path = rest.partition("?")[0]
        end = 0
        while end := path.find("/", end) + 1:
            if site + path[:end] in self._roots:
                return True
        return False

    def on_site(self, url: str) -> bool:
        """Whether the URL has a root's host and port, or in domain mode its domain."""
        return self.mode == "any" or self._locate(url)[0] in self._roots

    def _locate(self, url: str) -> tuple[str, str]:
        scheme, host, port, rest = split_url(url)
        if self.mode == "domain":
            return domain_of_host(host), rest
        if not port and scheme not in ("http", "https"):
            port = scheme
        return (f"{host}:{port}" if port else host), rest or "/"

    def _keys(self, url: str) -> tuple[str, ...]:
        if self.mode == "any":
            return ()
        site, rest = self._locate(url)
        if self.mode == "page":
            return site, site + rest
        if self.mode == "prefix":
            return site, f"{site}{rest.partition('?')[0].rpartition('/')[0]}/"
        return (site,)


class Scope:
    """The URLs that any root covers, less those that the patterns and rules leave out."""

    def __init__(
        self,
        mode: str,
        include: Iterable[Pattern] = (),
        exclude: Iterable[Pattern] = (),
        offsite_embeds: bool = True,
        schemes: Iterable[str] = ("http", "https", "ftp"),
        rules: Iterable[Rule] = (),
    ) -> None:
        if mode not in MODES:
            raise UsageError(f"The scope must be one of {', '.join(MODES)}, not {mode!r}.")
        self.mode = mode
        self._include = tuple(include)
        self._exclude = tuple(exclude)
        self._offsite_embeds = offsite_embeds
        self._schemes = tuple(f"{scheme}:" for scheme in schemes)
        self._rules = tuple(rules)
        self._roots = {mode: _Roots(mode)}

    def add_root(self, url: str, mode: str | None = None) -> None:
        """Widens the scope by a seed, as far as its mode says, or else the crawl's."""
        mode = mode or self.mode
        if mode not in self._roots:
            self._roots[mode] = _Roots(mode)
        self._roots[mode].add_root(url)

    def remove_root(self, url: str, mode: str | None = None) -> None:
        """Undoes one `add_root`, and does nothing if there was none."""
        if roots := self._roots.get(mode or self.mode):
            roots.remove_root(url)

    def covers(self, url: str) -> bool:
        """Whether the URL is inside the roots, so that its links are followed."""
        return any(roots.covers(url) for roots in self._roots.values())

    def on_site(self, url: str) -> bool:
        """Whether the URL has a root's host and port, or in domain mode its domain."""
        return any(roots.on_site(url) for roots in self._roots.values())

    def judge(self, url: str, kind: Kind, offsite_embeds: bool | None = None) -> str | None:
        """None to fetch the URL, or the name of the rule that says no.

        `offsite_embeds` is the linking page's own, if it has one.
        """
        if not url.startswith(self._schemes):
            return Reason.SCHEME
        if kind == Kind.ROBOTS:  # it governs URLs that were let in already
            return None
        if kind != Kind.SEED and (reason := self._judge_found(url, kind, offsite_embeds)):
            return reason
        for rule in self._rules:
            if reason := rule(url, kind):
                return reason
        return None

    def filters(self, url: str, kind: Kind) -> str | None:
        """The verdict of `exclude` and `include` alone, for a URL that is queued already."""
        if kind in (Kind.SEED, Kind.ROBOTS):
            return None
        return filter_url(url, self._include if kind == Kind.PAGE else (), self._exclude)

    def _judge_found(self, url: str, kind: Kind, offsite_embeds: bool | None) -> str | None:
        if self._exclude and (reason := filter_url(url, (), self._exclude)):
            return reason
        if kind == Kind.EMBED:
            may_leave = self._offsite_embeds if offsite_embeds is None else offsite_embeds
            return None if may_leave or self.on_site(url) else Reason.OFFSITE_EMBED
        if kind == Kind.SITEMAP:
            wider = (roots for mode, roots in self._roots.items() if mode != "page")
            return None if any(roots.on_site(url) for roots in wider) else Reason.OUT_OF_SCOPE
        if not self.covers(url):
            return Reason.OUT_OF_SCOPE
        return self.filters(url, kind) if self._include else None


def filter_url(url: str, include: tuple[Pattern, ...], exclude: tuple[Pattern, ...]) -> str | None:
    """Why the patterns leave the URL out, if they do."""
    try:
        if search_any(exclude, url, _LEFT_OUT):
            return Reason.EXCLUDED
        if include and not search_any(include, url, _LEFT_OUT):
            return Reason.NOT_INCLUDED
    except SlowPatternError:
        return Reason.SLOW_PATTERN
    return None


def same_site(a: str, b: str) -> bool:
    """The same host, but for scheme, port and a leading `www.`."""
    host = host_of(a).removeprefix("www.")
    return bool(host) and host == host_of(b).removeprefix("www.")
