"""Asks a server whether a URL has changed, when a 304 could be stored as a revisit."""

from scrapy import Request
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from archiver.crawl.component import Component
from archiver.crawl.messages import trip_of
from archiver.crawl.worker import Worker
from archiver.frontier.visit import PostponedError


class ConditionalMiddleware(Component):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        if worker.plan.first or not (self.settings.conditional and worker.recording.dedup.enabled):
            raise NotConfigured

    async def process_request(self, request: Request) -> None:
        trip = trip_of(request)
        visit, past = trip.visit, trip.visit.past
        first_try = not visit.target.attempts
        visit.asked_about = await visit.candidate if visit.candidate and first_try else None
        if past and visit.asked_about:
            asks = ("If-None-Match", past.etag), ("If-Modified-Since", past.last_modified)
            trip.fetch.headers += [(n, value) for n, value in asks if value and value.isprintable()]

    async def process_response(self, request: Request, response: Response) -> Response:
        trip = trip_of(request)
        visit, row = trip.visit, trip.visit.asked_about
        if response.status != 304 or row is None:
            return response
        if self.worker.originals.is_read_again(row, visit.target.kind):
            trip.unchanged = await self.worker.in_thread(self.worker.originals.read, row)
            if trip.unchanged is None:
                visit.target.attempts += 1  # its links are needed, so it is asked for again, whole
                raise PostponedError
        return response
