"""Reads a response once, for its title and its links."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from archiver.crawl.download import Download
from archiver.policy.rules import load_plugin
from archiver.web.document import Document, parse

_PARSED_IN_PLACE = 1 << 20  # a larger body would hold up the event loop
_USUAL_RATIO = 5  # of a page's size to its compressed size


class DocumentReader:
    def __init__(self, extractors: dict[str, str]) -> None:
        """`extractors` are import paths, by media type."""
        self._extractors = {mime: load_plugin(p, "extractors") for mime, p in extractors.items()}
        self._thread = ThreadPoolExecutor(1, "parser")  # one large document in memory at a time

    async def read(self, download: Download, on_use: int) -> Document:
        """After a 304, it reads the original. `on_use` is as in `parse`."""
        target, exchange, old = download.target, download.exchange, download.unchanged
        assert exchange is not None
        if old is not None:
            head, mime, chunks, size = old.head, old.capture.mime, old.raw(), old.capture.size
        else:
            body = exchange.body
            head, mime, chunks, size = exchange.head, exchange.mime, body.chunks(), body.size
        if head and head.get("content-encoding"):
            size *= _USUAL_RATIO
        encoding = target.page_encoding if target.referrer else None
        arguments = target.url, head, mime, chunks, target.kind, self._extractors, encoding, on_use
        if size <= _PARSED_IN_PLACE:
            return parse(*arguments)
        return await asyncio.get_running_loop().run_in_executor(self._thread, parse, *arguments)
