"""Chooses each request's proxy, and keeps it away from private addresses that nobody named."""

from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from scrapy import Request

from archiver.crawl.component import Component
from archiver.crawl.messages import trip_of
from archiver.crawl.worker import Worker


class RouteMiddleware(Component):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._environment: dict[str, str] = getproxies_environment()

    def process_request(self, request: Request) -> None:
        trip = trip_of(request)
        trip.fetch.allow_address = self.frontier.outlinks.trust.allows
        trip.fetch.proxy = self.settings.proxy
        if self._environment and not self.settings.proxy:
            scheme, _, host = trip.visit.origin.partition("://")
            proxy = self._environment.get(scheme)
            if proxy and not proxy_bypass_environment(host, self._environment):
                trip.fetch.proxy = proxy if "://" in proxy else f"http://{proxy}"
