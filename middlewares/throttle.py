"""Holds each request to its domain's pace, and slows it when the server asks or struggles."""

import time
from functools import partial

from scrapy import Request
from scrapy.http import Response

from archiver.crawl.component import Component
from archiver.crawl.messages import trip_of
from archiver.frontier.lane import back_off
from archiver.net.errors import FetchError
from archiver.web.retry_after import retry_after

# The server was dialled and no request followed. The next attempt keeps the delay all the same.
_DIALLED = ("tls", "certificate")


class ThrottleMiddleware(Component):
    async def process_request(self, request: Request) -> None:
        trip, dispatcher = trip_of(request), self.worker.dispatcher
        # The long part of any wait comes before there is a connection to keep open.
        await dispatcher.wait_turn(trip.visit)
        trip.fetch.pace = partial(dispatcher.pace, trip.visit)

    def process_response(self, request: Request, response: Response) -> Response:
        trip = trip_of(request)
        exchange, lane = trip.exchange, trip.visit.lane
        if exchange is None:
            return response
        lane.observe(exchange.latency)
        if exchange.head and response.status in (429, 503):
            head, reason = exchange.head, f"Retry-After (HTTP {response.status})"
            pause = retry_after(head.get("retry-after"), head.get("date"), time.time())
            if pause is None and response.status == 429:
                attempt = trip.visit.target.attempts + 1
                lane.pause(back_off(self.settings.retry_delay, attempt), "back-off after HTTP 429")
            elif pause and pause > min(self.settings.max_pause, self._time_left()):
                lane.aside_until = self.frontier.clock() + min(pause, 7 * 86400)
            elif pause:
                lane.pause(pause, reason)
        return response

    def _time_left(self) -> float:
        return self.frontier.budget.time_left(self.frontier.clock())

    def process_exception(self, request: Request, exception: Exception) -> None:
        if isinstance(exception, FetchError) and exception.reason in _DIALLED:
            trip_of(request).visit.lane.stamp()
