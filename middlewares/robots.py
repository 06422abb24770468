"""Fetches, archives and obeys robots.txt, by RFC 9309."""

import asyncio
from time import monotonic
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from archiver.crawl.agent import user_agent
from archiver.crawl.component import Component
from archiver.crawl.messages import request_for, trip_of
from archiver.crawl.worker import Worker, worker_of
from archiver.exchange import Exchange
from archiver.frontier.admission import SEEDS_REACHED
from archiver.frontier.outlinks import is_same_site, resolve_location
from archiver.frontier.overrides import Overrides
from archiver.frontier.robots_cache import KnownRobots, RobotsCache
from archiver.frontier.rules import link_for
from archiver.frontier.visit import FetchedAlreadyError, PostponedError, SkipError, Target, Visit
from archiver.net.errors import FetchError
from archiver.policy.robots import Robots
from archiver.recording.item import Fetched
from archiver.web.coding import decode
from archiver.web.limits import MAX_ROBOTS_SIZE
from archiver.web.links import Kind
from archiver.web.urls import domain_of, normalize, origin_of

_PATH = "/robots.txt"
_MOST_REDIRECTS = 5


class RobotsMiddleware(Component):
    def __init__(self, worker: Worker, crawler: Crawler) -> None:
        super().__init__(worker)
        self._crawler = crawler
        token, ttl = user_agent(self.settings), self.settings.robots_ttl
        self._cache = RobotsCache(self.frontier, worker.plan.key, token, ttl)
        self._loading: dict[str, asyncio.Event] = {}
        self._abroad: dict[str, float] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not worker_of(crawler).settings.obey_robots:
            raise NotConfigured
        return cls(worker_of(crawler), crawler)

    async def process_request(self, request: Request) -> None:
        visit = trip_of(request).visit
        url, origin = visit.url, visit.origin
        if visit.ticket is None or not url.startswith(("http:", "https:")):
            return
        known = self._cache.get(origin)
        if known is None or not self._cache.is_fresh(known) or visit.target.kind is Kind.ROBOTS:
            known = await self._load(visit)
        rules, visit.origin_answers = known.rules, True
        if rules.sitemaps and known.offered != self.frontier.generation:
            self._offer_sitemaps(visit, known)
        if url == origin + _PATH:
            self.frontier.outbox.counts[SEEDS_REACHED] += visit.target.kind is Kind.SEED
            raise FetchedAlreadyError
        if rules.crawl_delay:
            if rules.crawl_delay > max(self.settings.max_crawl_delay, visit.lane.delay):
                raise SkipError("crawl-delay", f"It asks for {rules.crawl_delay:g} s a request.")
            visit.lane.obey_crawl_delay(rules.crawl_delay)
        if not rules.allows(url):
            raise SkipError("robots", f"{origin}{_PATH} disallows it.")

    def _offer_sitemaps(self, visit: Visit, known: KnownRobots) -> None:
        outlinks = self.frontier.outlinks
        # A host that only serves embeds is not crawled.
        if visit.lane.held and outlinks.scope.on_site(visit.url):
            known.offered = self.frontier.generation
            source = _own_visit(visit, visit.origin + _PATH)
            for text in known.rules.sitemaps:
                if url := normalize(text, source.url):
                    outlinks.offer(source, url, Kind.SITEMAP)

    async def _load(self, visit: Visit) -> KnownRobots:
        origin = visit.origin
        if loading := self._loading.get(origin):
            await loading.wait()
            raise PostponedError  # it starts again, with the rules or the failure known
        self._loading[origin] = asyncio.Event()
        try:
            known = await self._cache.look_up(origin)
            # A queued robots.txt is one whose capture was lost with its worker.
            if known and self._cache.is_fresh(known) and visit.target.kind is not Kind.ROBOTS:
                return known
            try:
                rules, urls = await self._fetch(visit)
            except FetchError as error:
                if known is None:
                    raise self._unreachable(visit, error) from None
                return self._cache.put(origin, known.rules)  # the RFC lets an old copy serve
            visit.lane.troubles.pop(origin, None)
            return self._share(visit, rules, urls)
        finally:
            self._loading.pop(origin).set()

    def _share(self, visit: Visit, rules: Robots, urls: list[str]) -> KnownRobots:
        for url in reversed(urls):
            if url == origin_of(url) + _PATH:
                known = self._cache.put(origin_of(url), rules)
                if visit.lane.held:
                    link = link_for(Target(url, Kind.ROBOTS), Overrides(()))
                    self.frontier.outbox.adopted.append(link)
        return known

    def _unreachable(self, visit: Visit, error: FetchError) -> Exception:
        """Until robots.txt answers, nothing else is fetched from its origin."""
        reason = "robots-unreachable" if error.reached and error.retry else error.reason
        detail = f"{visit.origin}{_PATH}: {error.detail}"
        if error.reason == "private-address":
            return SkipError(reason, error.detail)
        most, wait = self.settings.retries * error.retry, self.settings.retry_delay
        visit.lane.note_trouble(visit, reason, detail, most, wait, self.frontier.clock())
        return PostponedError()

    async def _fetch(self, visit: Visit) -> tuple[Robots, list[str]]:
        """The rules, and the URLs that were fetched for them."""
        urls, token = [visit.origin + _PATH], self._cache.token
        while True:
            exchange, body = await self._download(visit, urls[-1])
            assert exchange.head is not None
            status, location = exchange.head.status, exchange.head.get("location")
            if status == 429 or status >= 500:
                raise FetchError("bad-response", f"The server answered {status}.")
            if status < 300 and exchange.truncated in ("disconnect", "time"):
                raise FetchError("disconnect", "It was cut short.")
            url = resolve_location(location, urls[-1]) if 300 <= status < 400 and location else None
            if not (url and len(urls) <= _MOST_REDIRECTS and self._may_follow(visit, url, urls)):
                return Robots.from_response(status, body, token), urls
            known = self._cache.get(origin_of(url)) if url == origin_of(url) + _PATH else None
            if known and self._cache.is_fresh(known):
                return known.rules, urls
            urls.append(url)
            if domain_of(url) != visit.lane.domain:
                await self._wait_abroad(domain_of(url))

    async def _wait_abroad(self, domain: str) -> None:
        """Many domains may send their robots.txt to one, whose gate this worker does not hold."""
        now = monotonic()
        self._abroad = {name: time for name, time in self._abroad.items() if time > now}
        lane = self.worker.dispatcher.lanes.get(domain)
        start = max(now, self._abroad.get(domain, now), lane.opens if lane is not None else now)
        wait = min(start - now, self.settings.max_crawl_delay)
        self._abroad[domain] = now + wait + 2 * self.settings.delay
        await self.worker.dispatcher.interruptible(asyncio.sleep(wait))

    def _may_follow(self, visit: Visit, url: str, urls: list[str]) -> bool:
        if not url.startswith(("http:", "https:")) or self.frontier.blocks.blocking(url):
            return False
        near = is_same_site(visit.url, url) or self.frontier.outlinks.scope.on_site(url)
        return urls.count(url) < 2 and (near or self.settings.offsite_embeds)

    async def _download(self, visit: Visit, url: str) -> tuple[Exchange, bytes]:
        request = request_for(_own_visit(visit, url))
        trip, engine = trip_of(request), self._crawler.engine
        trip.fetch.max_size = min(self.settings.max_size, 8 * MAX_ROBOTS_SIZE)
        trip.fetch.total_timeout = min(self.settings.total_timeout, 2 * self.settings.idle_timeout)
        await engine.download_async(request)
        exchange = trip.exchange
        assert exchange is not None
        assert exchange.head is not None
        coding = exchange.head.content_encoding
        body = decode(exchange.body.chunks(), coding, MAX_ROBOTS_SIZE + 1).data
        self.frontier.count_response(visit.lane.domain, 0, exchange.body.size)
        self.frontier.open_visits += 1
        item = Fetched(exchange, domain_of(url), "robots 0")
        await engine.scraper.start_itemproc_async(item, response=None)
        return exchange, body


def _own_visit(parent: Visit, url: str) -> Visit:
    """It takes its turn in its parent's lane."""
    return Visit(Target(url, Kind.ROBOTS), parent.lane, 0, None, origin_of(url))
