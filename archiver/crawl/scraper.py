"""Takes a response straight to the callback, and its one item straight to the pipelines.

Scrapy's general path starts two tasks, a queue and a dozen generators for each response. Should a
later Scrapy rename the method that this replaces, that path is simply used again.
"""

from typing import Any

from scrapy import Request
from scrapy.core.scraper import Scraper
from scrapy.http import Response


def take_short_cut(scraper: Scraper) -> None:
    general = getattr(scraper, "_scrape", None)
    if general is None or scraper.spidermw.middlewares:
        return

    async def scrape(result: Any, request: Request) -> None:
        if not isinstance(result, Response) or request.callback is None:
            await general(result, request)
        elif (item := await request.callback(result)) is not None:
            await scraper.start_itemproc_async(item, response=result)

    scraper._scrape = scrape  # type: ignore[method-assign]
