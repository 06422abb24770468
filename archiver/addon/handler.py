"""Stands in for Scrapy's default HTTP handler. It acts the same, and keeps the socket's bytes."""

import logging
from base64 import b64decode
from dataclasses import replace
from ipaddress import ip_address
from typing import Any, Self
from urllib.parse import quote

from scrapy import Request, exceptions
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.responsetypes import responsetypes
from scrapy.utils.misc import build_from_crawler, load_object

from archiver.addon.tap import Tap
from archiver.crawl.clients import Clients, net_options
from archiver.crawl.download_signals import DownloadSignals, declared_length
from archiver.crawl.messages import fields_of, headers_of, scrapy_error
from archiver.exchange import Exchange
from archiver.net.errors import FetchError
from archiver.net.options import Fetch
from archiver.web.head import Head

logger = logging.getLogger(__name__)


def _proxy_of(request: Request) -> str | None:
    """With the credentials that Scrapy moved to a header. Raises ValueError for other kinds."""
    proxy = request.meta.get("proxy")
    if not proxy:
        return None
    scheme, _, rest = proxy.rpartition("://")
    if scheme not in ("", "http"):
        raise ValueError(scheme)
    if header := request.headers.get("Proxy-Authorization"):
        kind, _, secret = header.partition(b" ")
        if kind.lower() != b"basic":
            raise ValueError(kind)
        user, _, password = b64decode(secret).partition(b":")
        rest = f"{quote(user, '')}:{quote(password, '')}@{rest}"
    return f"http://{rest}"


class _Download(DownloadSignals):
    """It also stops at a declared length that is past the project's limit."""

    def __init__(self, crawler: Crawler, request: Request) -> None:
        super().__init__(crawler, request)
        settings, spider = crawler.settings, crawler.spider
        usual = getattr(spider, "download_maxsize", settings.getint("DOWNLOAD_MAXSIZE"))
        self.max_size: int = request.meta.get("download_maxsize", usual)
        self.too_large = False

    def on_head(self, head: Head) -> bool:
        if self.max_size and self._request.method != "HEAD":
            self.too_large = (declared_length(head) or 0) > self.max_size
        return super().on_head(head) and not self.too_large


class RecordingHandler:
    lazy = True

    def __init__(self, crawler: Crawler, tap: Tap) -> None:
        self._crawler, self._tap = crawler, tap
        strict = crawler.settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES") or tap.settings.strict_tls
        options = net_options(tap.settings, tap.recording.folder.path)
        # DOWNLOAD_TIMEOUT is the project's one deadline.
        options = replace(options, strict_tls=strict, idle_timeout=86400, connect_timeout=86400)
        self._clients = Clients(options, {})
        self._stock: Any = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, Tap.of(crawler))

    async def download_request(self, request: Request) -> Response:
        try:
            proxy = _proxy_of(request)
        except ValueError:
            return await self._through_scrapy(request)
        settings, download = self._crawler.settings, _Download(self._crawler, request)
        bind = request.meta.get("bindaddress") or settings["DOWNLOAD_BIND_ADDRESS"]
        headers = fields_of(request.headers)
        fetch = Fetch(
            request.url,
            request.method,
            [h for h in headers if not (proxy and h[0].lower() == "proxy-authorization")],
            request.body,
            self._tap.masked,
            proxy,
            bind=(bind, 0) if isinstance(bind, str) else bind and tuple(bind),
            max_size=download.max_size,
            total_timeout=request.meta.get("download_timeout")
            or settings.getfloat("DOWNLOAD_TIMEOUT"),
            on_head=download.on_head,
            on_data=download.on_data,
        )
        try:
            exchange = await self._clients.of(request.url).fetch(fetch)
        except FetchError as error:
            raise scrapy_error(error.reason, error.detail) from None
        request.meta["download_latency"] = exchange.latency
        self._tap.exchanges[request] = exchange
        return self._respond(request, exchange, download)

    def _respond(self, request: Request, exchange: Exchange, download: _Download) -> Response:
        head, flags = exchange.head, []
        assert head is not None
        if download.stop:
            flags.append("download_stopped")
        elif download.too_large or exchange.truncated == "length":
            problem = f"{request} is larger than the download max size ({download.max_size})."
            logger.warning(problem)
            raise exceptions.DownloadCancelledError(problem)
        elif exchange.truncated == "time":
            raise exceptions.DownloadTimeoutError(f"Getting {request.url} took too long.")
        elif exchange.truncated:
            usual = self._crawler.settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
            if request.meta.get("download_fail_on_dataloss", usual):
                raise exceptions.ResponseDataLossError(f"{request.url} was cut short.")
            flags.append("dataloss")
        url, body, headers = request.url.partition("#")[0], exchange.body.read(), headers_of(head)
        headers.pop("X-Crawler-Transfer-Encoding", None)
        response = responsetypes.from_args(headers=headers, url=url, body=body)(
            url=url,
            status=head.status,
            headers=headers,
            body=body,
            flags=flags,
            ip_address=ip_address(exchange.address) if exchange.address else None,
            protocol=head.version,
        )
        if download.stop and download.stop.fail:
            download.stop.response = response
            raise download.stop
        return response

    async def _through_scrapy(self, request: Request) -> Response:
        if self._stock is None:
            path = self._crawler.settings["DOWNLOAD_HANDLERS_BASE"]["http"]
            self._stock = build_from_crawler(load_object(path), self._crawler)
        response: Response = await self._stock.download_request(request)
        return response

    async def close(self) -> None:
        await self._clients.close()
        if self._stock is not None:
            await self._stock.close()
