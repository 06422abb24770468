"""Keeps each domain's cookies for the length of a crawl, and sends those of a login.

A site's cookies move with the domain's lane. A login's stay in this worker, and are masked.
"""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.utils.python import to_unicode

from archiver.crawl.download import Download, download_of
from archiver.crawl.worker import worker_of
from archiver.frontier.logins import Logins
from archiver.policy.rules import Rules
from archiver.web.urls import domain_of, origin_of


class CookiesMiddleware:
    _rules: Rules
    _logins: Logins | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        logins = Logins(worker.settings, worker.credentials)
        if not (worker.settings.cookies or logins):
            raise NotConfigured
        middleware = cls()  # a subclass may have a constructor with no arguments
        middleware._rules, middleware._logins = worker.frontier.rules, logins
        return middleware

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
        if of_login := self._login_cookies(download):
            cookies = _merged(of_login, cookies) if cookies else of_login
        if cookies:
            if download.given_cookie is None:  # a middleware may send the request round again
                download.given_cookie = request.headers.get("Cookie") or b""
            parts = download.given_cookie, cookies.encode("latin-1", "replace")
            request.headers["Cookie"] = b"; ".join(filter(None, parts))

    def _login_cookies(self, download: Download) -> str | None:
        """Marks the download as logged in, if it has any."""
        if not self._logins:
            return None
        url = download.target.url
        is_seeds = self._rules.addresses.is_seed_origin(origin_of(url))
        cookies = self._logins.cookies_for(url, is_seed_origin=is_seeds)
        if cookies:
            download.has_login = True
            download.fetch.secret_headers |= {"cookie"}
            download.refuse_log_out()
        return cookies

    def process_response(self, request: Request, response: Response) -> Response:
        download = download_of(request)
        head = download.exchange.head if download.exchange else None
        values = head.get_all("set-cookie") if head else None
        url, lane = download.target.url, download.visit.lane
        if values and domain_of(url) == lane.domain and not request.meta.get("dont_merge_cookies"):
            lane.store_cookies(url, values)
        return response


def _merged(older: str, newer: str) -> str:
    """Where both have a name, the newer wins."""
    names = {pair.partition("=")[0] for pair in newer.split("; ")}
    others = [pair for pair in older.split("; ") if pair and pair.partition("=")[0] not in names]
    return "; ".join([*others, newer])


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
