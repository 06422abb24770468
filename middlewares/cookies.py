"""Keeps each domain's cookies for the length of a crawl. They move with the domain's lane."""

from scrapy import Request
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from archiver.crawl.component import Component
from archiver.crawl.messages import trip_of
from archiver.crawl.worker import Worker
from archiver.web.cookies import CookieJar
from archiver.web.urls import domain_of


class CookiesMiddleware(Component):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        if not self.settings.cookies:
            raise NotConfigured

    def process_request(self, request: Request) -> None:
        trip = trip_of(request)
        jar, headers = trip.visit.lane.cookies, trip.fetch.headers
        if jar and (cookies := jar.header(trip.visit.url)):
            own = [value for name, value in headers if name.lower() == "cookie"]
            headers[:] = [header for header in headers if header[0].lower() != "cookie"]
            headers.append(("Cookie", "; ".join([*own, cookies])))

    def process_response(self, request: Request, response: Response) -> Response:
        trip = trip_of(request)
        head, url, lane = trip.exchange and trip.exchange.head, trip.visit.url, trip.visit.lane
        if head and (values := head.get_all("set-cookie")) and domain_of(url) == lane.domain:
            lane.cookies = lane.cookies or CookieJar()
            lane.cookies.store(url, values)
            lane.cookies_changed = True
        return response
