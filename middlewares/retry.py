"""Tries a failed URL again a bounded number of times, each after a longer wait."""

from time import monotonic

from scrapy import Request
from scrapy.http import Response

from archiver.crawl.component import Component
from archiver.crawl.messages import trip_of
from archiver.frontier.lane import back_off
from archiver.frontier.visit import PostponedError, SkipError, Visit
from archiver.net.errors import FetchError

_PASSING = frozenset({408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524})


class RetryMiddleware(Component):
    def _try_again(self, visit: Visit) -> bool:
        if visit.target.attempts >= self.settings.retries:
            return False
        visit.target.attempts += 1
        visit.retry_at = monotonic() + back_off(self.settings.retry_delay, visit.target.attempts)
        return True

    def process_response(self, request: Request, response: Response) -> Response:
        trip = trip_of(request)
        visit, status = trip.visit, response.status
        if visit.ticket is None or trip.exchange is None:
            return response
        if visit.lane.troubles:
            visit.lane.troubles.pop(visit.origin, None)
        cut, tries = trip.exchange.truncated, visit.target.attempts + 1
        if (status in _PASSING or cut == "disconnect") and self._try_again(visit):
            return response
        if status in _PASSING:
            trip.given_up = True
            detail = f"The server answered {status} (tries: {tries})."
            self.frontier.log("failed", visit, f"http-{status}", detail)
        elif cut and cut != "unspecified":
            self.frontier.log("partial", visit, f"truncated-{cut}", "Its start was captured.")
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        visit = trip_of(request).visit
        if visit.ticket is None or not isinstance(exception, FetchError):
            return
        reason, detail, settings = exception.reason, exception.detail, self.settings
        if exception.retry and (not exception.reached or reason == "tls"):
            # The server is down, not the URL. One that did answer is waited for longer.
            linked = (visit.target.referrer or "").startswith(visit.origin + "/")
            most = settings.retries * (5 if visit.origin_answers or linked else 1)
            clock = self.frontier.clock()
            visit.lane.note_trouble(visit, reason, detail, most, settings.retry_delay, clock)
            raise PostponedError
        if exception.retry and self._try_again(visit):
            raise PostponedError
        raise SkipError(reason, detail, failed=reason != "private-address")
