"""Stops the download of a media type that the crawl does not keep, as soon as its head is in."""

from functools import partial
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from archiver.crawl.download import Download, download_of
from archiver.crawl.worker import worker_of
from archiver.policy.rules import Rules
from archiver.warc.describe import HTML
from archiver.web.head import Head, media_type
from archiver.web.links import Kind
from archiver.web.opt_outs import TDMREP_PATH


class MediaTypesMiddleware:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        rules = worker_of(crawler).frontier.rules
        if not rules.filters_types:
            raise NotConfigured
        return cls(rules)

    def process_request(self, request: Request) -> None:
        download = download_of(request)
        download.fetch.on_head = partial(self._is_read, download)

    def _is_kept(self, download: Download, status: int, mime: str | None) -> bool:
        target = download.target
        guides = target.kind in (Kind.ROBOTS, Kind.SITEMAP) or target.url.endswith(TDMREP_PATH)
        return guides or not 200 <= status < 300 or self._rules.keeps(mime, target.url, target.page)

    def _is_read(self, download: Download, head: Head) -> bool:
        """Pages and style sheets are read even so, since they lead to what is kept."""
        mime = media_type(head.content_type)
        return mime in (*HTML, "text/css") or self._is_kept(download, head.status, mime)

    def process_response(self, request: Request, response: Response) -> Response:
        download = download_of(request)
        if download.status == 304 and download.original:
            download.unwanted = not self._is_kept(download, 200, download.original.mime)
        elif download.exchange:
            download.unwanted = not self._is_kept(download, download.status, download.exchange.mime)
        return response
