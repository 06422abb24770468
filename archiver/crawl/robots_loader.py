"""Gets a site's robots.txt, by RFC 9309: from the cache, or as part of the visit that needs it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

from archiver.crawl.agent import own_user_agent
from archiver.crawl.download import Download, EndVisit
from archiver.crawl.failures import failure_of_error
from archiver.crawl.pacer import Pacer
from archiver.crawl.robots_cache import KnownRobots, RobotsCache
from archiver.frontier.frontier import Frontier
from archiver.frontier.redirects import is_same_site, resolve_location
from archiver.frontier.target import Target, link_for
from archiver.frontier.visit import POSTPONED, Visit
from archiver.net.errors import FetchError
from archiver.policy.robots import Robots
from archiver.reasons import Reason
from archiver.web.links import Kind
from archiver.web.urls import domain_of, origin_of

PATH = "/robots.txt"
_MOST_REDIRECTS = 5


class _Found(NamedTuple):
    rules: Robots
    urls: list[str]  # those that were fetched for them
    elsewhere: str | None = None


class RobotsLoader:
    def __init__(
        self,
        frontier: Frontier,
        cache: RobotsCache,
        pacer: Pacer,
        on_parsed: Callable[[Robots, Download], Awaitable[None]],
    ) -> None:
        self._frontier, self._cache, self._pacer = frontier, cache, pacer
        self._on_parsed = on_parsed
        self._loading: dict[str, asyncio.Event] = {}
        self._abroad: dict[str, float] = {}  # when other domains may next be asked for one

    def cached(self, visit: Visit) -> KnownRobots | None:
        """The rules for the visit's site, if they are in memory and fresh."""
        known = self._cache.get(self._name(visit, visit.origin))
        return known if self._serves(known, visit) else None

    def _name(self, visit: Visit, origin: str) -> str:
        """In the cache."""
        agent = own_user_agent(self._frontier.rules, visit.target)
        return f"{origin} {agent}" if agent else origin

    def _serves(self, known: KnownRobots | None, visit: Visit) -> bool:
        # A queued robots.txt is one whose capture was lost with its worker.
        return bool(known and self._cache.is_fresh(known) and visit.target.kind is not Kind.ROBOTS)

    async def load(self, download: Download) -> KnownRobots:
        """If the site gives no rules, it notes that as the download's failure, and raises."""
        visit, origin = download.visit, download.visit.origin
        if loading := self._loading.get(origin):
            await loading.wait()
            raise EndVisit(POSTPONED)  # it starts again, with the rules or the failure known
        self._loading[origin] = asyncio.Event()
        try:
            known = await self._cache.look_up(self._name(visit, origin))
            if known and self._serves(known, visit):
                return known
            try:
                found = await self._fetch(download)
            except FetchError as error:
                if known is None:
                    _note_unreachable(download, error)
                    raise
                # The RFC lets an old copy serve.
                return self._cache.put(self._name(visit, origin), known.rules, known.elsewhere)
            self._frontier.outages.note_answer(visit, Target(origin + PATH, Kind.ROBOTS), 200, None)
            known = self._share(visit, found)
            await self._on_parsed(found.rules, download)
            return known
        finally:
            self._loading.pop(origin).set()

    def _share(self, visit: Visit, found: _Found) -> KnownRobots:
        """Each site along the redirects has these rules. Gives those of the first."""
        frontier = self._frontier
        for url in reversed(found.urls):
            if url == origin_of(url) + PATH:
                known = self._cache.put(
                    self._name(visit, origin_of(url)), found.rules, found.elsewhere
                )
                # The visit's own URL has a lease. A second would double it at each loss.
                if visit.lane.lease.held and url != visit.url:
                    link = link_for(Target(url, Kind.ROBOTS), frontier.rules.overrides)
                    frontier.outbox.adopted.append(link)
        return known

    async def _fetch(self, download: Download) -> _Found:
        visit = download.visit
        token = own_user_agent(self._frontier.rules, visit.target) or self._cache.token
        urls = [visit.origin + PATH]
        while True:
            exchange, body = await download.owner.fetch_robots(visit, urls[-1])
            assert exchange.head is not None
            status, location = exchange.head.status, exchange.head.get("location")
            if status == 429 or status >= 500:
                raise FetchError(Reason.BAD_RESPONSE, f"The server answered {status}.")
            if status < 300 and exchange.truncated in ("disconnect", "time"):
                raise FetchError(Reason.DISCONNECT, "It was cut short.")
            url = resolve_location(location, urls[-1]) if 300 <= status < 400 and location else None
            is_web = url is not None and url.startswith(("http:", "https:"))
            if url is None or not is_web or len(urls) > _MOST_REDIRECTS or urls.count(url) > 1:
                return _Found(Robots.from_response(status, body, token), urls)
            if not self._may_ask(visit, url):
                return _Found(Robots.from_text("", token), urls, url)
            name = self._name(visit, origin_of(url))
            known = self._cache.get(name) if url == origin_of(url) + PATH else None
            if known and self._cache.is_fresh(known):
                return _Found(known.rules, urls, known.elsewhere)
            urls.append(url)
            if domain_of(url) != visit.lane.domain:
                await self._wait_abroad(domain_of(url))

    def _may_ask(self, visit: Visit, url: str) -> bool:
        rules = self._frontier.rules
        if self._frontier.blocks.blocking(url):
            return False
        return (
            rules.value("offsite_embeds", visit.url, visit.target.page)
            or is_same_site(visit.url, url)
            or rules.scope.on_site(url)
        )

    async def _wait_abroad(self, domain: str) -> None:
        """Many domains may send their robots.txt to one that this worker does not hold."""
        now, settings = self._frontier.clock(), self._frontier.rules.settings
        self._abroad = {name: time for name, time in self._abroad.items() if time > now}
        lane = self._frontier.dispatcher.lanes.get(domain)
        start = max(now, self._abroad.get(domain, now), lane.pace.opens if lane else now)
        wait = min(start - now, settings.max_crawl_delay)
        self._abroad[domain] = now + wait + 2 * settings.delay
        await self._pacer.interruptible(asyncio.sleep(wait))


def _note_unreachable(download: Download, error: FetchError) -> None:
    """Until robots.txt answers, nothing else is fetched from its site."""
    reason = Reason.ROBOTS_UNREACHABLE if error.reached and error.retry else error.reason
    detail = f"{download.visit.origin}{PATH}: {error.detail}"
    download.failure = replace(failure_of_error(error), reason=reason, detail=detail, of_site=True)
