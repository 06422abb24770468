"""All that this product uses of Scrapy beyond its documented interface.

Check each of these against a new minor release of Scrapy before raising the cap in pyproject.toml.
The tests in tests/spiders exercise them all.

A visit runs as one coroutine, so that nothing can end it twice or never. Scrapy's engine offers no
way to learn that a response has been wholly dealt with, so the visit calls the downloader's
middlewares and the scraper itself, as the engine would.
"""

from collections.abc import Awaitable, Callable, Mapping, Set
from pathlib import Path
from typing import Any

from pydispatch import dispatcher
from scrapy import Request, Spider
from scrapy.commands import runspider
from scrapy.core.downloader import Downloader
from scrapy.core.engine import ExecutionEngine
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.pipelines import ItemPipelineManager
from scrapy.utils.defer import maybe_deferred_to_future
from scrapy.utils.spider import iter_spider_classes
from twisted.python.failure import Failure

__all__ = ["Downloader", "ItemPipelineManager"]  # base classes, which our components extend


_ANY_SENDER = id(dispatcher.Any)


def heard_signals(crawler: Crawler) -> Set[object]:
    """The signals that have a listener now. No other is worth the cost of its arguments."""
    heard: Set[object] = dispatcher.connections.get(id(crawler.signals.sender), {}).keys()
    if _ANY_SENDER in dispatcher.connections:  # a project has called `dispatcher.connect` itself
        return {*heard, *dispatcher.connections[_ANY_SENDER]}
    return heard


def add_missing_headers(headers: Headers, usual: Mapping[bytes, bytes]) -> None:
    """As `setdefault` for each, given names in title case. Headers is a dict of lists."""
    for name, value in usual.items():
        dict.setdefault(headers, name, [value])


def hold_open(engine: ExecutionEngine, work: Any) -> None:
    """The engine closes nothing until `let_go`, as with a request of its own."""
    assert engine._slot is not None
    engine._slot.add_request(work)


def let_go(engine: ExecutionEngine, work: Any) -> None:
    assert engine._slot is not None
    engine._slot.remove_request(work)


def is_closing(engine: ExecutionEngine) -> bool:
    return engine._slot is None or engine._slot.closing is not None


def is_reading_start(engine: ExecutionEngine) -> bool:
    """Whether the spider's `start` has more to give."""
    return engine._start is not None


def check_for_idle(engine: ExecutionEngine) -> None:
    """Has the engine look now, and not within five seconds, whether the spider is idle."""
    if engine._slot is not None and engine._slot.closing is None:
        engine._slot.nextcall.schedule()


def downloader_middlewares(downloader: Downloader) -> tuple[Any, ...]:
    return downloader.middleware.middlewares


def scrapys_chain(downloader: Downloader) -> Callable[..., Awaitable[Response | Request]]:
    """What takes a request through the middlewares. It is given the sender, and the request."""
    return downloader.middleware.download_async


def through_handler(downloader: Downloader, request: Request) -> Awaitable[Response]:
    """Scrapy would parse the whole URL for its scheme, so it is left only the unusual cases."""
    handlers, scheme = downloader.handlers, request.url.partition(":")[0]
    if scheme in handlers._handlers and scheme not in handlers._old_style_handlers:
        return handlers._handlers[scheme].download_request(request)
    return handlers.download_request_async(request)


def has_spider_middlewares(engine: ExecutionEngine) -> bool:
    return bool(engine.scraper.spidermw.middlewares)


async def scrape(engine: ExecutionEngine, result: Response | Failure, request: Request) -> None:
    """Returns once the callback or errback has run, and all that it gave has been dealt with."""
    await maybe_deferred_to_future(engine.scraper.enqueue_scrape(result, request))


def process_item(engine: ExecutionEngine, item: Any, response: Response | None) -> Awaitable[None]:
    """Runs the pipelines and sends the item's signals."""
    return engine.scraper.start_itemproc_async(item, response=response)


def item_processor(engine: ExecutionEngine) -> Any:
    return engine.scraper.itemproc


def spider_in_file(path: Path) -> type[Spider] | None:
    """The class that `scrapy runspider` would run. None where it would report an error."""
    try:
        return [*iter_spider_classes(runspider._import_file(path))][-1]
    except (ImportError, ValueError, IndexError):
        return None


def first_callback(spider: Spider) -> Callable[..., Any] | None:
    """What CrawlSpider and its like put in the place of `parse`. None for any other spider."""
    return None if type(spider)._parse is Spider._parse else spider._parse


def pipelines(manager: ItemPipelineManager) -> tuple[Any, ...]:
    return manager.middlewares
