"""Keeps each domain's cookies for the length of a crawl. They move with the domain's lane."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.utils.python import to_unicode

from archiver.crawl.download import download_of
from archiver.crawl.worker import worker_of
from archiver.web.urls import domain_of


class CookiesMiddleware:
    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not worker_of(crawler).settings.cookies:
            raise NotConfigured
        return cls()

    def process_request(self, request: Request) -> None:
        download = download_of(request)
        lane, url = download.visit.lane, download.target.url
        if request.meta.get("dont_merge_cookies") or download.is_anonymous:
            return
        if download.target.request and request.cookies:
            lane.store_cookies(url, _as_set_by_the_site(request))
        cookies = lane.cookies.header(url) if lane.cookies else None
        if download.subrequest and (of_page := download.subrequest.header("cookie")):
            cookies = _merged(cookies or "", of_page)
        if cookies:
            if download.given_cookie is None:  # a middleware may send the request round again
                download.given_cookie = request.headers.get("Cookie") or b""
            parts = download.given_cookie, cookies.encode("latin-1", "replace")
            request.headers["Cookie"] = b"; ".join(filter(None, parts))

    def process_response(self, request: Request, response: Response) -> Response:
        download = download_of(request)
        head = download.exchange.head if download.exchange else None
        values = head.get_all("set-cookie") if head else None
        url, lane = download.target.url, download.visit.lane
        if values and domain_of(url) == lane.domain and not request.meta.get("dont_merge_cookies"):
            lane.store_cookies(url, values)
        return response


def _merged(of_jar: str, of_page: str) -> str:
    """Where both have a name the page's wins, since a script may have set it."""
    names = {pair.partition("=")[0] for pair in of_page.split("; ")}
    others = [pair for pair in of_jar.split("; ") if pair and pair.partition("=")[0] not in names]
    return "; ".join([*others, of_page])


def _as_set_by_the_site(request: Request) -> list[str]:
    """The cookies that a spider gave its request, as the values of Set-Cookie headers."""
    given = request.cookies
    cookies = (
        [{"name": n, "value": v} for n, v in given.items()] if isinstance(given, dict) else given
    )
    values = []
    for cookie in cookies:
        text = {key: to_unicode(v) if isinstance(v, bytes) else str(v) for key, v in cookie.items()}
        domain = f"; Domain={text['domain']}" if "domain" in text else ""
        value = f"{text['name']}={text['value']}; Path={text.get('path', '/')}{domain}"
        values.append(value.encode().decode("latin-1"))
    return values
