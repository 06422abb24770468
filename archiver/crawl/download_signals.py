"""The signals with which a project watches, or stops, one download."""

from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from twisted.python.failure import Failure

from archiver.crawl.messages import headers_of
from archiver.web.head import Head


def declared_length(head: Head) -> int | None:
    declared = head.get("content-length") or ""
    return int(declared) if declared.isdecimal() and len(declared) < 19 else None


class DownloadSignals:
    """Its methods are hooks for a `Fetch`: they give False once a handler has asked for a stop."""

    def __init__(self, crawler: Crawler, request: Request, *, may_stop: bool = True) -> None:
        self._crawler, self._request, self._may_stop = crawler, request, may_stop
        self.stop: StopDownload | None = None

    def _send(self, signal: object, **facts: Any) -> bool:
        send = self._crawler.signals.send_catch_log
        for _, result in send(signal, request=self._request, spider=self._crawler.spider, **facts):
            error = result.value if isinstance(result, Failure) else None
            if self._may_stop and isinstance(error, StopDownload):
                self.stop = error
        return self.stop is None

    def on_head(self, head: Head) -> bool:
        facts = {"headers": headers_of(head), "body_length": declared_length(head)}
        return self._send(signals.headers_received, **facts)

    def on_data(self, data: bytes) -> bool:
        return self._send(signals.bytes_received, data=data)
