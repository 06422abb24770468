"""The spider that archives sites. A subclass adds its own callbacks, as to any spider."""

import inspect
from collections.abc import AsyncIterator, Callable
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.reactor import set_asyncio_event_loop
from twisted.python.failure import Failure

from archiver.config.scrapy_names import redis_parameters
from archiver.control.joining import notices
from archiver.crawl import internals
from archiver.crawl.callbacks import SpiderTraits
from archiver.crawl.download import download_of
from archiver.crawl.orders import CrawlOverError, given_settings, read_order, split_arguments
from archiver.crawl.project import (
    add_optional_components,
    complete_settings,
    our_values,
    take_attributes,
)
from archiver.crawl.worker import Worker
from archiver.frontier.feed import FeedOptions
from archiver.frontier.plan import Order
from archiver.frontier.start import start_crawl


class ArchiveSpider(Spider):
    """Arguments: seeds (a file or URLs), collection, crawl_id, clean, restart, and any setting.

    Every response is archived, and its links are followed, whatever a subclass does with it.
    """

    name = "archive"
    # Whether `parse` also gets embeds, sitemaps, redirects and errors. With None, a plain
    # coroutine does, since it may wrap ours.
    parse_all: bool | None = None
    traits: SpiderTraits
    worker: Worker
    values_at_start: dict[str, Any]
    _seeds: list[str]

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        complete_settings(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **arguments: Any) -> Self:
        # `archiver crawl` hands over what it has parsed already.
        order, stop = arguments.pop("order", None), arguments.pop("stop", None)
        is_ours = cls.__module__ in (__name__, "archiver.spiders.feed")
        ours, its_own = (arguments, {}) if is_ours else split_arguments(cls, arguments)
        spider = super().from_crawler(crawler, *args, **its_own)
        take_attributes(spider)
        if not is_ours:
            spider._show_arguments(ours)
        spider.traits, spider.values_at_start = spider._find_traits(), our_values(crawler.settings)
        order = order or read_order(
            spider.values_at_start,
            ours,
            feed=spider.feed_options() is not None,
            start_urls=spider.start_urls,
            own_start=cls.start is not ArchiveSpider.start or spider._other_start() is not None,
        )
        spider._join_crawl(order, has_command=stop is not None)
        if stop:
            spider.worker.is_interrupted = stop
        else:  # no command of ours is there to say what went wrong
            crawler.signals.connect(spider._log_failure, signals.spider_closed)
        return spider

    def _show_arguments(self, ours: dict[str, Any]) -> None:
        """As in any spider, each argument is an attribute, unless the subclass has made it one."""
        for name, value in ours.items():
            if name not in vars(self) and not hasattr(getattr(type(self), name, None), "__get__"):
                setattr(self, name, value)

    def _find_traits(self) -> SpiderTraits:
        cls = type(self)
        has_rules = internals.first_callback(self) is not None
        own_parse = has_rules or cls.parse is not ArchiveSpider.parse
        own_errback = cls.failed is not ArchiveSpider.failed and callable(self.failed)
        parse_all = self.parse_all
        if parse_all is None:
            parse_all = inspect.iscoroutinefunction(cls.parse) and not has_rules
        return SpiderTraits(own_parse, own_errback, parse_all, has_rules, own_items=own_parse)

    def _join_crawl(self, order: Order, *, has_command: bool) -> None:
        start = start_crawl(order, redis_parameters(given_settings(self.settings)))
        if start.admission is None:
            raise CrawlOverError(f"The crawl {order.crawl_id} is over.")
        for notice in () if has_command else notices(start.state, order, start.admission):
            self.logger.warning("%s", notice)
        self._seeds, credentials = start.admission.seeds, order.collection.credentials
        feed, reads = self.feed_options(), self.traits.reads
        # CrawlerProcess chooses its loop only after the spider is made, and the worker needs it.
        set_asyncio_event_loop(self.settings["ASYNCIO_EVENT_LOOP"])
        self.worker = Worker(start.archive, start.state, start.admission, credentials, feed, reads)
        add_optional_components(self.settings, self.worker.settings)

    def _log_failure(self) -> None:
        if self.worker.failure:
            self.logger.error("%s", self.worker.failure)

    def _other_start(self) -> Callable[[], Any] | None:
        """A `start_requests`, or the `start` of a base such as SitemapSpider."""
        start_requests = getattr(self, "start_requests", None)
        if start_requests and not start_requests.__module__.startswith("scrapy_redis."):
            return start_requests  # type: ignore[no-any-return]
        inherited = super().start
        return (
            None
            if inherited.__module__ in ("scrapy.spiders", "scrapy_redis.spiders")
            else inherited
        )

    def feed_options(self) -> FeedOptions | None:
        """Where seeds are pushed, for a spider that stays up for them."""
        return None

    async def start(self) -> AsyncIterator[Any]:
        """The crawl's seeds are in the frontier already. A request from here adds one."""
        if other_start := self._other_start():
            async for each in as_async_generator(other_start()):
                yield each
            return
        for url in self.start_urls:
            if url not in self._seeds:
                yield Request(url)

    async def parse(self, response: Response, **kwargs: Any) -> Any:
        """Gives the response's capture as an item, for the project's pipelines and feeds."""
        assert response.request is not None
        if self.traits.own_items and not self.traits.own_parse:
            return None  # its other callbacks give the items
        return download_of(response.request).capture

    def failed(self, failure: Failure) -> Any:
        """The errback of each request that has none. The crawl log has the failure already."""
