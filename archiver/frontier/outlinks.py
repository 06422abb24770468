"""Judges what a response points to: each URL is queued, or logged with the rule that stopped it."""

import asyncio
import mimetypes
from collections.abc import Callable

from archiver.config.settings import Settings
from archiver.frontier.outbox import Outbox
from archiver.frontier.overrides import Overrides
from archiver.frontier.rules import build_scope, build_traps, link_for, root_entry
from archiver.frontier.trust import Trust
from archiver.frontier.visit import Target, Visit
from archiver.policy.scope import same_site
from archiver.state.base import Link
from archiver.web.document import Document
from archiver.web.head import is_among
from archiver.web.limits import MAX_URL_LENGTH
from archiver.web.links import Kind, LinkResolver
from archiver.web.urls import domain_of, normalize, redact, seen_key, split_url

_MOST_EMBEDS = 8  # a frame in a frame in a frame...
_MOST_RETURNS = 5  # redirects back to a URL that was seen, as sites make to set a cookie
_REMEMBERED = 50_000
_AT_A_TIME = 2000
_PLAINLY_MEDIA = ("image/", "video/", "audio/", "font/")


class _Recent:
    """A set that forgets its older half when it is full."""

    def __init__(self) -> None:
        self.new: set[str] = set()
        self.old: set[str] = set()

    def add(self, item: str) -> bool:
        """True unless it was there."""
        if item in self.new or item in self.old:
            return False
        if len(self.new) >= _REMEMBERED:
            self.old, self.new = self.new, set()
        self.new.add(item)
        return True


class Outlinks:
    def __init__(
        self,
        settings: Settings,
        overrides: Overrides,
        outbox: Callable[[], Outbox],
        on_link: Callable[[Link, Visit], None],
        on_demand: bool,
    ) -> None:
        """If `on_demand`, a seed is fetched each time that it comes, and so is where it leads."""
        self._on_demand = on_demand
        self._settings, self._overrides = settings, overrides
        self._outbox, self._on_link = outbox, on_link
        self._traps, self._resolver = build_traps(settings), LinkResolver()
        self.filters_types = bool(settings.media_types or settings.exclude_media_types)
        self.reset()

    def reset(self) -> None:
        """For a new session: what the last one queued may have been lost."""
        self.scope = build_scope(self._settings)
        self.trust = Trust(self._settings)
        self._queued, self._logged = _Recent(), _Recent()

    def take_roots(self, roots: list[str]) -> None:
        for root in roots:
            if root[0] == "-":
                self.scope.remove_root(root[1:])
            else:
                self.scope.add_root(root[1:])
                self.trust.add_seed(root[1:], typed=root[0] == "+")

    def keeps(self, mime: str | None) -> bool:
        only, never = self._settings.media_types, self._settings.exclude_media_types
        return (not only or is_among(mime, only)) and not is_among(mime, never)

    async def follow(self, visit: Visit, document: Document, *, only_embeds: bool = False) -> None:
        found = self._resolver.resolve(document)
        for text, reason in found.rejected:
            self._skip(text, reason, visit)
        unfollowed = self._unfollowed(document) if self._settings.obey_nofollow else ()
        new, old = self._queued.new, self._queued.old
        links = [link for link in found.links if link[0] not in new and link[0] not in old]
        for number, (url, kind) in enumerate(links, 1):
            if kind is not Kind.EMBED and only_embeds:
                self._skip(url, "error-page", visit)
            elif kind is Kind.PAGE and url in unfollowed:
                self._skip(url, "nofollow", visit)
            else:
                self.offer(visit, url, kind)
            if number % _AT_A_TIME == 0:
                await asyncio.sleep(0)

    def _unfollowed(self, document: Document) -> set[str]:
        hrefs = document.links if document.nofollow else [*document.nofollow_links]
        found = self._resolver.resolve(Document(document.base, document.encoding, hrefs))
        return {url for url, _ in found.links}

    def offer(self, visit: Visit, url: str, kind: Kind) -> None:
        source = visit.target
        if kind is Kind.SITEMAP and not self._settings.sitemaps:
            return self._skip(url, "sitemaps-off", visit)
        if reason := self.scope.judge(url, kind):
            return self._skip(url, reason, visit)
        if kind is Kind.EMBED:
            target = Target(url, kind, source.depth, source.url, source.embeds + 1)
        elif kind is Kind.SITEMAP:
            target = Target(url, kind, 0, source.url, source.embeds + 1)
        else:
            target = Target(url, kind, source.depth + 1, source.url)
        self._queue(target, visit)
        return None

    def _refusal(self, target: Target) -> str | None:
        url = target.url
        if target.embeds > _MOST_EMBEDS:
            return "embed-depth"
        if target.kind is Kind.PAGE:
            most = self._overrides.get("max_depth", self._settings.max_depth, domain_of(url), url)
            if most is not None and target.depth > most:
                return "max-depth"
        elif target.kind is Kind.EMBED and self.filters_types:
            guess = mimetypes.guess_type(url.partition("?")[0])[0] or ""
            if guess.startswith(_PLAINLY_MEDIA) and not self.keeps(guess):
                return "media-type"
        return self._traps.judge(url, target.referrer)

    def _queue(self, target: Target, visit: Visit, *, again: bool = False) -> bool:
        if reason := self._refusal(target):
            self._skip(target.url, reason, visit)
            return False
        if visit.lane.held and (self._queued.add(target.url) or again):
            if "@" in target.url:  # a page's own credentials belong in no catalog or referrer
                target.url = redact(target.url)
            self._on_link(link_for(target, self._overrides, again=again), visit)
        return True

    def _skip(self, url: str, reason: str, visit: Visit) -> None:
        if visit.lane.held and self._logged.add(url):
            self._outbox().log("skipped", redact(url), domain_of(url), reason, None, visit.url)

    def redirect(self, visit: Visit, location: str) -> Target | None:
        """Queues where a redirect leads, and gives that; None if it is not followed."""
        source, url = visit.target, resolve_location(location, visit.url)
        if url is None or len(url) > MAX_URL_LENGTH:
            reason = "invalid-url" if url is None else "url-too-long"
            self._skip(redact(location)[:500], reason, visit)
            return None
        kind, refusal = self._after_redirect(source, url)
        key, first = _short_key(url), source.first or _short_key(source.url)
        back = url == source.url or (source.redirects > 0 and url == source.referrer)
        # A session id changes the URL and not its key, and a cookie changes neither.
        new_session = not back and key == _short_key(source.url)
        back = back or (key == first and not new_session)
        again = bool(visit.lane.cookies) if back else new_session
        if source.redirects >= self._settings.max_redirects:
            refusal = "too-many-redirects"
        elif (back and not again) or (again and source.redirects >= _MOST_RETURNS):
            refusal = "redirect-loop"
        if refusal:
            self._skip(url, refusal, visit)
            return None
        target = Target(url, kind, source.depth, source.url, source.embeds, source.redirects + 1)
        target.first = first
        if kind is Kind.SEED and not back and visit.lane.held:
            self._outbox().roots += _moved_roots(source, url)
            again = again or self._on_demand
        return target if self._queue(target, visit, again=again) else None

    def _after_redirect(self, source: Target, url: str) -> tuple[Kind, str | None]:
        if source.kind is Kind.SEED and is_same_site(source.url, url):
            reason = self.scope.judge(url, Kind.EMBED)
            return Kind.SEED, None if reason == "offsite-embed" else reason
        kind = Kind.PAGE if source.kind is Kind.SEED else source.kind
        reason = self.scope.judge(url, kind)
        if reason == "out-of-scope" and self._settings.offsite_embeds:
            # The landing page is kept as an embed is, so that the link replays.
            return kind if kind is Kind.SITEMAP else Kind.EMBED, self.scope.judge(url, Kind.EMBED)
        return kind, reason


def _short_key(url: str) -> int:
    return seen_key(url) & 0xFFFF_FFFF


def _moved_roots(seed: Target, url: str) -> list[tuple[int, str]]:
    """How the scope changes when a seed redirects within its site."""
    roots = [root_entry(">", url)]
    # /docs stood for the whole site only until the server said that it is a folder.
    for old in dict.fromkeys(filter(None, (seed.url, seed.referrer))):
        if split_url(url)[3] == split_url(old)[3] + "/":
            roots += [root_entry(">", old + "/"), root_entry("-", old)]
    return roots


def resolve_location(location: str, base: str) -> str | None:
    """As browsers do, bytes outside ASCII are sent back as they came."""
    escaped = "".join(c if c < "\x80" else f"%{ord(c):02X}" for c in location)
    return normalize(escaped, base)


def is_same_site(a: str, b: str) -> bool:
    """The same host but for `www.`, on the same port unless the scheme changed too."""
    first, second = split_url(a), split_url(b)
    return same_site(a, b) and (first[2] == second[2] or first[0] != second[0])
