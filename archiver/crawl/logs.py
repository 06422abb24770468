"""Keeps Scrapy from building two debug messages for each response that nobody will see."""

import logging
from typing import Any

from scrapy.logformatter import LogFormatter

from archiver.recording.item import Fetched


class QuietFormatter(LogFormatter):
    def __init__(self, debug: bool = False) -> None:
        self._debug = debug

    @classmethod
    def from_crawler(cls, crawler: Any) -> "QuietFormatter":
        return cls(crawler.settings["LOG_LEVEL"] in ("DEBUG", logging.DEBUG))

    def crawled(self, request: Any, response: Any, spider: Any) -> Any:
        return super().crawled(request, response, spider) if self._debug else None

    def scraped(self, item: Any, response: Any, spider: Any) -> Any:
        is_shown = self._debug and not isinstance(item, Fetched)
        return super().scraped(item, response, spider) if is_shown else None
