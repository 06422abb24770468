"""Judges what a visit leads to: each URL is queued, or logged with the rule that stopped it."""

import asyncio
import mimetypes
from collections import deque
from collections.abc import Callable

from archiver.catalog.crawl_log import NOTED
from archiver.frontier.outbox import Outbox
from archiver.frontier.redirects import judge_redirect, moved_roots, resolve_location
from archiver.frontier.target import EMBEDS_NEXT, Target, link_for, root_entry, seen_entry
from archiver.frontier.visit import Visit
from archiver.policy.gaps import GapCounter
from archiver.policy.recent import REMEMBERED, Recent
from archiver.policy.rules import SEED_ROOT, Rules
from archiver.reasons import Reason
from archiver.state.base import Link
from archiver.web.document import Document
from archiver.web.limits import MAX_URL_LENGTH
from archiver.web.links import Kind, LinkResolver
from archiver.web.urls import domain_of, origin_of, redact

_MOST_EMBEDS = 8  # a frame in a frame in a frame...
_AT_A_TIME = 2000
_MOST_MISSING = 20_000
_MOST_NEEDING = 9
_PLAINLY_MEDIA = ("image/", "video/", "audio/", "font/")


class Outlinks:
    """The links of a visit whose lane was lost are not queued, since its URL is fetched again."""

    def __init__(
        self,
        rules: Rules,
        outbox: Outbox,
        gaps: GapCounter,
        request_sync: Callable[[], None],
        on_demand: bool,
    ) -> None:
        """If `on_demand`, a seed is fetched each time that it comes, and so is where it leads."""
        self._rules, self._outbox, self._request_sync = rules, outbox, request_sync
        self._gaps, self._on_demand = gaps, on_demand
        self._resolver = LinkResolver()
        self._queued, self._logged = Recent(), Recent()
        self._missing_embeds: dict[str, int] = {}  # how many more pages may be noted for each
        self._seeds: deque[tuple[Link, str]] = deque(maxlen=REMEMBERED)

    def reset(self) -> None:
        """For a new session: what the last one queued may have been lost."""
        self._queued, self._logged = Recent(), Recent()
        for link, url in self._seeds:  # no page will lead to these again
            self._send_seed(link, url)

    async def follow(
        self, visit: Visit, document: Document, *, only_embeds: bool = False, embeds: bool = True
    ) -> None:
        """Offers each link of the document. Without `embeds`, those are left for a later call."""
        found = self._resolver.resolve(document)
        for text, reason in found.rejected:
            self.skip(text, reason, visit)
        obeys = self._rules.value("obey_nofollow", visit.url)
        unfollowed = self._unfollowed(document) if obeys else ()
        if embeds and self._missing_embeds:
            self._note_needs(visit, found.links)
        urls = self._queued.others(found.links)
        if not embeds:
            urls = [url for url in urls if found.links[url] is not Kind.EMBED]
        for number, url in enumerate(urls, 1):
            kind = found.links[url]
            if kind is not Kind.EMBED and only_embeds:
                self.skip(url, Reason.ERROR_PAGE, visit, kind=kind)
            elif kind is Kind.PAGE and url in unfollowed:
                self.skip(url, Reason.NOFOLLOW, visit, kind=kind)
            else:
                self.offer(visit, url, kind, encoding=document.encoding_for_sheets)
            if number % _AT_A_TIME == 0:
                await asyncio.sleep(0)

    def urls_of(self, document: Document) -> list[str]:
        """What the document's hrefs stand for."""
        return [*self._resolver.resolve(document).links]

    def knows(self, url: str) -> bool:
        """Whether this worker has lately queued the URL, or left it out."""
        return url in self._queued or url in self._logged

    def _unfollowed(self, document: Document) -> set[str]:
        hrefs = document.links if document.nofollow else [*document.nofollow_links]
        return {*self.urls_of(Document(document.base, document.encoding, hrefs))}

    def offer(
        self,
        visit: Visit,
        url: str,
        kind: Kind,
        source: Target | None = None,
        *,
        encoding: str | None = None,
    ) -> None:
        """Queues or logs one link. It was found in `source`, by default the visit's own URL.

        `encoding` is that document's `encoding_for_sheets`.
        """
        source = source or visit.target
        if kind is Kind.EMBED:
            target = Target(url, kind, source.depth, source.url, source.embeds + 1)
            target.page_encoding = encoding or "utf-8"
        elif kind is Kind.SITEMAP:
            target = Target(url, kind, 0, source.url, source.embeds + 1)
        else:
            target = Target(url, kind, source.depth + 1, source.url)
        if kind is Kind.SITEMAP and not self._rules.value("sitemaps", url, visit.url):
            self.skip(url, Reason.SITEMAPS_OFF, visit, source, kind=kind)
        elif reason := self._rules.judge(url, kind, source.url) or self._refusal(target):
            self.skip(url, reason, visit, source, kind=kind)
        elif visit.may_queue:
            self._queue(target, visit)

    def _refusal(self, target: Target) -> str | None:
        url, rules = target.url, self._rules
        if target.embeds > _MOST_EMBEDS:
            return Reason.EMBED_DEPTH
        if target.kind is Kind.PAGE:
            most = rules.overrides.get("max_depth", rules.settings.max_depth, domain_of(url), url)
            if most is not None and target.depth > most:
                return Reason.MAX_DEPTH
        elif target.kind is Kind.EMBED and self._is_unwanted_media(url, target.referrer):
            return Reason.MEDIA_TYPE
        return rules.traps.judge(url, target.referrer)

    def _is_unwanted_media(self, url: str, page: str | None) -> bool:
        if not self._rules.filters_types:
            return False
        guess = mimetypes.guess_type(url.partition("?")[0])[0] or ""
        return guess.startswith(_PLAINLY_MEDIA) and not self._rules.keeps(guess, url, page)

    def allows_subrequest(self, visit: Visit, url: str) -> bool:
        """Logs a URL that the visit's page may not load. Its limits, not `traps`, bound a page."""
        reason = self._rules.judge(url, Kind.EMBED, visit.url)
        if reason is None and self._is_unwanted_media(url, visit.url):
            reason = Reason.MEDIA_TYPE
        if reason:
            self.skip(url, reason, visit, kind=Kind.EMBED)
        return not reason

    def send_subrequest(self, visit: Visit, url: str, subrequest: str) -> None:
        """Queues a request of the visit's page ahead of all else, whether or not it was seen."""
        target = Target(url, Kind.EMBED, visit.target.depth, visit.url, 1, subrequest=subrequest)
        self._outbox.requests.append(link_for(target, self._rules.overrides, again=True))
        self._request_sync()

    def _queue(self, target: Target, visit: Visit, *, again: bool = False, boost: int = 0) -> bool:
        """False if this worker knows that it has been queued before."""
        lane = visit.lane
        is_new = self._queued.add(target.url + target.request_key if target.request else target.url)
        if not (is_new or again):
            return False
        if "@" in target.url:  # a page's own credentials belong in no catalog or referrer
            target.url = redact(target.url)
        link = link_for(target, self._rules.overrides, again=again, boost=boost)
        if target.request:
            self._outbox.requests.append(link)
        else:
            self._outbox.links.append(link)
        # With one connection, the next page waits until this one's embeds have come back.
        is_next = link.priority <= EMBEDS_NEXT and link.domain == lane.domain
        if is_next and lane.pace.connections == 1:
            lane.lease.expect_embeds()
            self._request_sync()
        return True

    def repeat(self, visit: Visit, target: Target) -> None:
        """Queues a URL of the visit's domain again, since its first visit did not get all."""
        if visit.may_queue:
            self._queue(target, visit, again=True)

    def note_missing(self, url: str, kind: Kind | None) -> None:
        """The crawl will not have this URL. Of an embed, the next pages that need it are noted."""
        if kind is Kind.EMBED and len(self._missing_embeds) < _MOST_MISSING:
            self._missing_embeds.setdefault(url, _MOST_NEEDING)

    def note_broken(self, target: Target, status: int) -> None:
        """Notes the page that led to an error, which the catalog does not say."""
        if target.referrer and target.kind in (Kind.PAGE, Kind.EMBED):
            url, detail = target.url, f"It answered {status}."
            facts = Reason.BROKEN_LINK, detail, target.referrer, target.kind
            self._outbox.log(NOTED, url, domain_of(url), *facts)
            self.note_missing(url, target.kind)

    def _note_needs(self, visit: Visit, links: dict[str, Kind]) -> None:
        missing, kind = self._missing_embeds, Kind.EMBED
        for url in filter(missing.get, links):
            if links[url] is kind:
                missing[url] -= 1
                self._outbox.log(
                    NOTED, redact(url), domain_of(url), Reason.ALSO_NEEDED, None, visit.url, kind
                )

    def claim_log_entry(self, url: str) -> bool:
        """False if this worker has logged the URL as left out. Otherwise the caller must log it."""
        return self._logged.add(url)

    def skip(
        self,
        url: str,
        reason: str,
        visit: Visit | None,
        source: Target | None = None,
        detail: str | None = None,
        kind: Kind | None = None,
    ) -> None:
        """Logs a URL that is left out, once. `visit` is None where no page led to it."""
        if self.claim_log_entry(url):
            source = source or (visit.target if visit else None)
            referrer = source.url if source else None
            self._outbox.log("skipped", redact(url), domain_of(url), reason, detail, referrer, kind)
            self.note_missing(url, kind)
            if reason == Reason.SLOW_PATTERN:
                self._gaps.add(self._outbox.counts, origin_of(url), None)

    def redirect(self, visit: Visit, location: str, request: str = "") -> Target | None:
        """Queues where a redirect leads, and gives that; None if it is not followed.

        `request` is the spider's request that goes on with it, if there is one.
        """
        source, url = visit.target, resolve_location(location, visit.url)
        if url is None or len(url) > MAX_URL_LENGTH:
            reason = Reason.INVALID_URL if url is None else Reason.URL_TOO_LONG
            self.skip(redact(location)[:500], reason, visit)
            return None
        hop = judge_redirect(self._rules, source, url, has_cookies=bool(visit.lane.cookies))
        target, again = hop.target, hop.again
        if refusal := hop.refusal or self._refusal(target):
            self.skip(url, refusal, visit, kind=target.kind)
            return None
        if not visit.lane.lease.held:
            return target
        if target.kind is Kind.SEED and not hop.goes_back:
            self._outbox.roots += moved_roots(self._rules, source, url)
            again = again or self._on_demand
        target.request = request
        # Each request of a spider is owed its own answer, wherever the others have led.
        self._queue(target, visit, again=again or bool(request))
        return target

    def request(
        self, visit: Visit, target: Target, *, anywhere: bool, again: bool, boost: int, get: bool
    ) -> bool:
        """Queues a spider's own request from this visit. False if it is refused or a repeat.

        With `anywhere` it may leave the scope as an embed may. If it is a `get`, links to its URL
        are not followed as well.
        """
        url, kind = target.url, Kind.EMBED if anywhere else Kind.PAGE
        if reason := self._rules.judge(url, kind, visit.url) or self._refusal(target):
            self.skip(url, reason, visit)
            return False
        if not self._queue(target, visit, again=again, boost=boost):
            return False
        if target.request and get:
            self._outbox.requested.append(seen_entry(url))
        return True

    def add_seed(self, target: Target, *, again: bool, boost: int, get: bool) -> bool:
        """As `request`, for one that no page led to. It widens the scope as any seed does."""
        if reason := self._rules.scope.judge(target.url, Kind.SEED):
            self.skip(target.url, reason, None)
            return False
        link = link_for(target, self._rules.overrides, again=again, boost=boost)
        self._seeds.append((link, target.url))
        self._send_seed(link, target.url)
        if target.request and get:
            self._outbox.requested.append(seen_entry(target.url))
        self._request_sync()
        return True

    def _send_seed(self, link: Link, url: str) -> None:
        self._outbox.roots.append(root_entry(SEED_ROOT, url))
        self._outbox.requests.append(link)
