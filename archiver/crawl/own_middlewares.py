"""Runs the downloader's middlewares of a crawl that has none but ours.

Scrapy's manager prepares a warning and checks the result at each call, which takes longer than most
of our middlewares do. Ours never answer a request or replace a response, so a loop is enough.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from scrapy import Request
from scrapy.http import Response

# Named one by one, since a file that somebody adds to our Scrapy folders is in `archiver` too.
_OUR_MODULES = {
    *("archiver.crawl.items", "archiver.crawl.logs"),
    *(f"archiver.pipelines.{name}" for name in ("hashing", "dedup", "warc", "commit")),
    *(f"archiver.middlewares.{name}" for name in ("robots", "tdmrep", "headers", "conditional")),
    *(f"archiver.middlewares.{name}" for name in ("media_types", "retry", "cookies", "route")),
    *(f"archiver.middlewares.{name}" for name in ("throttle", "budget")),
}


def is_ours(component: object) -> bool:
    """False of a project's subclass too."""
    return type(component).__module__ in _OUR_MODULES


def methods_of(components: Sequence[object], name: str) -> list[Callable[..., Any]]:
    """The method of that name, of each component that has one."""
    return [getattr(each, name) for each in components if hasattr(each, name)]


class OwnMiddlewares:
    def __init__(self, middlewares: Sequence[object]) -> None:
        self._on_request = methods_of(middlewares, "process_request")
        self._on_response = methods_of(middlewares[::-1], "process_response")
        self._on_error = methods_of(middlewares[::-1], "process_exception")

    async def download_async(
        self, send: Callable[[Request], Awaitable[Response]], request: Request
    ) -> Response:
        """As the method of Scrapy's manager. Some steps are plain functions, and some are not."""
        try:
            for step in self._on_request:
                if coroutine := step(request):
                    await coroutine
            response = await send(request)
        except Exception as error:
            for step in self._on_error:
                if coroutine := step(request, error):
                    await coroutine
            raise
        for step in self._on_response:
            if (result := step(request, response)) is not response:
                await result
        return response
