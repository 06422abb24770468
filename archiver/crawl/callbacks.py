"""Hands a visit's result to the spider's callback or errback, if it has one that wants it."""

import asyncio
from dataclasses import dataclass

from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError, HttpErrorMiddleware
from twisted.python.failure import Failure

from archiver.crawl import internals
from archiver.crawl.download import Download
from archiver.crawl.messages import response_from_archive
from archiver.frontier.target import Target
from archiver.web.links import Kind


@dataclass
class SpiderTraits:
    """How a subclass differs from ArchiveSpider."""

    own_parse: bool
    own_errback: bool
    parse_all: bool  # `parse` gets embeds, redirects and errors too
    has_rules: bool  # as a CrawlSpider, it chooses the pages after the seeds itself
    # Whether it has any callback of its own. If not, the captures are its items.
    own_items: bool

    def reads(self, kind: Kind) -> bool:
        """Whether the spider's own `parse` is given URLs of this kind."""
        if self.has_rules:
            return kind is Kind.SEED
        return self.own_parse and (self.parse_all or kind in (Kind.PAGE, Kind.SEED))


class Callbacks:
    def __init__(self, crawler: Crawler) -> None:
        self._engine, self._spider = crawler.engine, crawler.spider
        self.traits: SpiderTraits = self._spider.traits  # type: ignore[union-attr]
        self._has_middlewares = internals.has_spider_middlewares(self._engine)
        self._statuses = HttpErrorMiddleware.from_crawler(crawler)

    def wants(self, target: Target) -> bool:
        """Whether any code of the project's would get this URL's response from the scraper."""
        if target.request or self.traits.reads(target.kind):
            return True
        return self._has_middlewares and not self.traits.own_items

    def handles_redirect(self, response: Response) -> bool:
        """Whether a spider's request asked for the redirect itself, and not for where it leads."""
        meta = response.meta
        listed = [*meta.get("handle_httpstatus_list", ())]
        listed += getattr(self._spider, "handle_httpstatus_list", ())
        asks = meta.get("dont_redirect") or meta.get("handle_httpstatus_all")
        return bool(asks) or response.status in listed

    async def give_response(self, download: Download, response: Response) -> None:
        """Returns when all that the callback gave has been dealt with. Scrapy logs its errors."""
        request = response.request
        assert request is not None
        if download.unchanged is not None:
            url, payload = download.target.url, download.unchanged
            response = await asyncio.to_thread(response_from_archive, url, payload)
            response.request = request
        if download.stop is not None:
            response.flags.append("download_stopped")
            if download.stop.fail:
                download.stop.response = response
                await self.give_error(download, download.stop)
                return
        if download.target.request or not self.traits.parse_all:
            try:
                self._statuses.process_spider_input(response)
            except HttpError as error:
                if download.target.request or not 300 <= response.status < 400:
                    await self.give_error(download, error)
                return
        if not download.target.request:  # a copy of it is to be scoped and deduplicated
            request.dont_filter = False
        await internals.scrape(self._engine, response, request)

    async def give_error(self, download: Download, error: BaseException) -> None:
        """Calls the request's errback, or else the spider's `failed`."""
        request = download.request
        if request.errback is None and self.traits.own_errback:
            request.errback = self._spider.failed  # type: ignore[union-attr]
        if request.errback is not None:
            await internals.scrape(self._engine, Failure(error), request)  # type: ignore[no-untyped-call]
