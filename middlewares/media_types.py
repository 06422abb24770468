"""Stops the download of a media type that the crawl does not keep, as soon as its head is in."""

from functools import partial

from scrapy import Request
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from archiver.crawl.component import Component
from archiver.crawl.messages import Trip, trip_of
from archiver.crawl.worker import Worker
from archiver.warc.describe import HTML
from archiver.web.head import Head, media_type
from archiver.web.links import Kind


class MediaTypesMiddleware(Component):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        if not self.frontier.outlinks.filters_types:
            raise NotConfigured

    def process_request(self, request: Request) -> None:
        trip = trip_of(request)
        trip.fetch.on_head = partial(self._is_read, trip)

    def _is_kept(self, trip: Trip, status: int, mime: str | None) -> bool:
        guides = trip.visit.target.kind in (Kind.ROBOTS, Kind.SITEMAP)
        return guides or not 200 <= status < 300 or self.frontier.outlinks.keeps(mime)

    def _is_read(self, trip: Trip, head: Head) -> bool:
        """Pages and style sheets are read even so, since they lead to what is kept."""
        mime = media_type(head.content_type)
        return mime in (*HTML, "text/css") or self._is_kept(trip, head.status, mime)

    def process_response(self, request: Request, response: Response) -> Response:
        trip = trip_of(request)
        if response.status == 304 and (original := trip.visit.asked_about):
            trip.unwanted = not self._is_kept(trip, 200, original.mime)
        elif trip.exchange:
            trip.unwanted = not self._is_kept(trip, response.status, trip.exchange.mime)
        return response
