"""Chooses each request's proxy, and keeps it away from private addresses that nobody named."""

from typing import Self
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from scrapy import Request
from scrapy.crawler import Crawler

from archiver.crawl.download import download_of
from archiver.crawl.worker import worker_of
from archiver.policy.rules import Rules
from archiver.web.urls import origin_of


class RouteMiddleware:
    def __init__(self, rules: Rules, environment: dict[str, str]) -> None:
        self._rules, self._environment = rules, environment

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        environment = (
            getproxies_environment() if crawler.settings.getbool("HTTPPROXY_ENABLED") else {}
        )
        return cls(worker_of(crawler).frontier.rules, environment)

    def process_request(self, request: Request) -> None:
        fetch = download_of(request).fetch
        fetch.allow_address = self._rules.addresses.allows
        fetch.proxy = self._rules.settings.proxy
        if self._environment and not fetch.proxy:
            scheme, _, host = origin_of(fetch.url).partition("://")
            proxy = self._environment.get(scheme)
            if proxy and not proxy_bypass_environment(host, self._environment):
                fetch.proxy = proxy if "://" in proxy else f"http://{proxy}"
