"""Charges each page to the limits that all workers share, just before it is fetched."""

from scrapy import Request
from scrapy.exceptions import NotConfigured

from archiver.crawl.component import Component
from archiver.crawl.messages import trip_of
from archiver.crawl.worker import Worker
from archiver.frontier.batcher import Batcher


class BudgetMiddleware(Component):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        if not self.frontier.budget.counts_pages:
            raise NotConfigured
        self._spend = Batcher(self.frontier.thread, self.frontier.membership.spend)

    async def process_request(self, request: Request) -> None:
        budget = self.frontier.budget
        charge = budget.charge(trip_of(request).visit)
        if charge and (counter := await self._spend.ask(charge)):
            raise budget.refused(counter)
