"""Obeys each site's robots.txt, and queues the sitemaps that it names."""

from functools import partial
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from archiver.crawl.agent import user_agent
from archiver.crawl.batcher import Batcher
from archiver.crawl.download import Download, EndVisit, download_of, skip
from archiver.crawl.robots_cache import KnownRobots, RobotsCache
from archiver.crawl.robots_loader import PATH, RobotsLoader
from archiver.crawl.worker import worker_of
from archiver.frontier.frontier import Frontier
from archiver.frontier.target import Target
from archiver.frontier.visit import CAPTURED, Visit
from archiver.policy.robots import Robots
from archiver.reasons import Reason
from archiver.web.links import Kind
from archiver.web.urls import normalize, origin_of


class RobotsMiddleware:
    def __init__(self, frontier: Frontier, loader: RobotsLoader) -> None:
        self._frontier, self._loader = frontier, loader

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        frontier, settings = worker.frontier, worker.settings
        if not (settings.obey_robots or any(frontier.rules.overrides.values("obey_robots"))):
            raise NotConfigured
        notes = Batcher(worker.syncer.thread, partial(worker.state.notes, worker.plan.key))
        token, ttl = user_agent(settings), settings.robots_ttl
        cache = RobotsCache(notes, frontier.outbox, frontier.state_time, token, ttl)
        return cls(frontier, RobotsLoader(frontier, cache, worker.pacer, partial(_signal, crawler)))

    async def process_request(self, request: Request) -> None:
        download = download_of(request)
        visit = download.visit
        url, origin, pace = visit.url, visit.origin, visit.lane.pace
        if not download.is_main or not url.startswith(("http:", "https:")):
            return
        value, page = self._frontier.rules.value, visit.target.page
        if not value("obey_robots", url, page):
            return
        known = self._loader.cached(visit) or await self._loader.load(download)
        self._frontier.outages.note_known(visit)
        rules = known.rules
        if rules.sitemaps and known.offered != self._frontier.generation:
            self._offer_sitemaps(visit, known)
        if url == origin + PATH and not visit.target.request:  # it has been captured already
            visit.reached = True
            raise EndVisit(CAPTURED)
        if known.elsewhere:
            raise skip(Reason.ROBOTS_ELSEWHERE, _how_to_allow(origin, known.elsewhere))
        if rules.crawl_delay:
            if rules.crawl_delay > max(value("max_crawl_delay", url, page), pace.delay):
                raise skip(Reason.CRAWL_DELAY, f"It asks for {rules.crawl_delay:g} s a request.")
            pace.obey_crawl_delay(rules.crawl_delay)
        if not rules.allows(url):
            raise skip(Reason.ROBOTS, f"{origin}{PATH} disallows it.")

    def _offer_sitemaps(self, visit: Visit, known: KnownRobots) -> None:
        frontier = self._frontier
        # A host that only serves embeds is not crawled.
        if visit.lane.lease.held and frontier.rules.scope.on_site(visit.url):
            known.offered = frontier.generation
            source = Target(visit.origin + PATH, Kind.ROBOTS)
            for text in known.rules.sitemaps:
                if url := normalize(text, source.url):
                    frontier.outlinks.offer(visit, url, Kind.SITEMAP, source)


def _how_to_allow(origin: str, elsewhere: str) -> str:
    return (
        f"{origin}{PATH} redirects to {origin_of(elsewhere)}, which --no-offsite-embeds or a block "
        f"forbids, so its rules are unknown. To allow it, add {elsewhere} as a seed, leave out "
        "--no-offsite-embeds, or lift the block."
    )


class _Parser:
    """Our rules, with the methods of Scrapy's RobotParser. They are for our user agent only."""

    def __init__(self, rules: Robots) -> None:
        self._rules = rules

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        return self._rules.allows(url if isinstance(url, str) else url.decode())

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        return self._rules.crawl_delay


async def _signal(crawler: Crawler, rules: Robots, download: Download) -> None:
    facts = {"robotparser": _Parser(rules), "request": download.request}
    await crawler.signals.send_catch_log_async(signals.robots_parsed, **facts)
