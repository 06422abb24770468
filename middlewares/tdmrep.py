"""Queues each crawled site's tdmrep.json, from which `extract` learns its TDM reservations."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from archiver.crawl.download import download_of
from archiver.crawl.worker import worker_of
from archiver.frontier.frontier import Frontier
from archiver.web.links import Kind
from archiver.web.opt_outs import TDMREP_PATH


class TdmrepMiddleware:
    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        if not worker.settings.fetch_tdmrep:
            raise NotConfigured
        return cls(worker.frontier)

    def process_request(self, request: Request) -> None:
        download, outlinks = download_of(request), self._frontier.outlinks
        visit = download.visit
        url = visit.origin + TDMREP_PATH
        is_page = download.is_main and visit.target.is_page
        if is_page and url.startswith(("http:", "https:")) and not outlinks.knows(url):
            outlinks.offer(visit, url, Kind.EMBED)  # which comes next, and counts as no page
