"""Marks the answers and errors that are worth another try. The visit's owner decides when."""

from dataclasses import replace
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from archiver.crawl.download import Download, download_of
from archiver.crawl.failures import failure_of_answer, failure_of_error
from archiver.crawl.worker import worker_of
from archiver.frontier.health import Failure
from archiver.net.errors import FetchError
from archiver.reasons import Reason


class RetryMiddleware:
    def __init__(self, total_timeout: float) -> None:
        self._total_timeout = total_timeout

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(worker_of(crawler).settings.total_timeout)

    def process_response(self, request: Request, response: Response) -> Response:
        download = download_of(request)
        if download.exchange is not None:
            _mark(download, failure_of_answer(download, self._total_timeout))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        download = download_of(request)
        if isinstance(exception, FetchError) and download.failure is None:
            _mark(download, failure_of_error(exception))


def _mark(download: Download, failure: Failure | None) -> None:
    # A request that must not be sent twice can still wait for a site that it never reached.
    is_once = download.request.meta.get("dont_retry")
    # A script may ask for what is only answered when there is news, and its page is waiting.
    is_once = is_once or (download.subrequest and failure and failure.reason == Reason.TIMEOUT)
    if failure and not failure.of_site and is_once:
        failure = replace(failure, passing=False, answered=False)
    download.failure = failure
