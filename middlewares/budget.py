"""Charges each page to the limits that all workers share, just before it is fetched."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler

from archiver.crawl.batcher import Batcher
from archiver.crawl.download import download_of, skip
from archiver.crawl.worker import worker_of
from archiver.policy.budget import Budget
from archiver.state.base import Charge
from archiver.state.ring import hash64


class BudgetMiddleware:
    def __init__(self, budget: Budget, spend: Batcher[Charge, str | None]) -> None:
        self._budget, self._spend = budget, spend

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        return cls(worker.frontier.budget, Batcher(worker.syncer.thread, worker.session.spend))

    async def process_request(self, request: Request) -> None:
        if not self._budget.counts_pages:  # a later version of the plan may
            return
        download = download_of(request)
        target = download.target
        counters = self._budget.page_counters(download.visit.lane.domain, download.visit.seed)
        if not (counters and target.needs_page):
            return
        # The key makes the charge once, however often the page is tried.
        key = hash64(f"page {target.url}{target.request_key}")
        if full := await self._spend.ask((key, counters)):
            raise skip(*self._budget.note_full(full))
        target.paid = True
