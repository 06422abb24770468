"""The spider that archives sites. A subclass adds its own callbacks, as to any spider."""

import inspect
from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from archiver.config.scrapy_names import redis_parameters
from archiver.crawl.callbacks import SpiderTraits
from archiver.crawl.download import download_of
from archiver.crawl.orders import CrawlOverError, given_settings, read_order, split_arguments
from archiver.crawl.project import add_components, add_optional_components
from archiver.crawl.worker import Worker
from archiver.frontier.feed import FeedOptions
from archiver.frontier.start import start_crawl


class ArchiveSpider(Spider):
    """Arguments: seeds (a file or URLs), collection, crawl_id, clean, restart, and any setting.

    Every response is archived, and its links are followed, whatever a subclass does with it.
    """

    name = "archive"
    parse_all = False  # whether `parse` also gets embeds, sitemaps, redirects and errors
    traits: SpiderTraits
    worker: Worker
    _seeds: list[str]

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        add_components(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **arguments: Any) -> Self:
        # `archiver crawl` hands over what it has parsed already.
        order, stop = arguments.pop("order", None), arguments.pop("stop", None)
        is_ours = cls.__module__.startswith("archiver.")
        ours, its_own = (arguments, {}) if is_ours else split_arguments(arguments)
        spider = super().from_crawler(crawler, *args, **its_own)
        spider.traits = spider._find_traits()
        feed = spider.feed_options()
        order = order or read_order(
            crawler.settings,
            ours,
            feed=feed is not None,
            start_urls=spider.start_urls,
            own_start=cls.start is not ArchiveSpider.start,
        )
        start = start_crawl(order, redis_parameters(given_settings(crawler.settings)))
        if start.admission is None:
            raise CrawlOverError(f"The crawl {order.crawl_id} is over.")
        spider._seeds, credentials = start.admission.seeds, order.collection.credentials
        worker = spider.worker = Worker(
            start.archive, start.state, start.admission, credentials, feed, spider.traits.reads
        )
        worker.is_interrupted = stop or worker.is_interrupted
        add_optional_components(crawler.settings, worker.settings)
        return spider

    def _find_traits(self) -> SpiderTraits:
        cls = type(self)
        # A plain coroutine can wrap ours, and then needs every response that ours would get.
        parse_all = self.parse_all or inspect.iscoroutinefunction(cls.parse)
        own_parse, own_errback = (
            cls.parse is not ArchiveSpider.parse,
            cls.failed is not ArchiveSpider.failed,
        )
        return SpiderTraits(own_parse, own_errback, parse_all)

    def feed_options(self) -> FeedOptions | None:
        """Where seeds are pushed, for a spider that stays up for them."""
        return None

    async def start(self) -> AsyncIterator[Any]:
        """The crawl's seeds are in the frontier already. A request from here adds one."""
        for url in self.start_urls:
            if url not in self._seeds:
                yield Request(url)

    async def parse(self, response: Response, **kwargs: Any) -> Any:
        """Gives the response's capture as an item, for the project's pipelines and feeds."""
        assert response.request is not None
        return download_of(response.request).capture

    def failed(self, failure: Failure) -> Any:
        """The errback of each request that has none. The crawl log has the failure already."""
