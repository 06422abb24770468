"""Writes each request's headers. Credentials go only to their own origin."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from scrapy import Request
from scrapy.crawler import Crawler

from archiver.config.collection import Credential
from archiver.crawl.agent import own_user_agent, user_agent
from archiver.crawl.download import Download, download_of
from archiver.crawl.internals import add_missing_headers
from archiver.crawl.messages import default_headers
from archiver.crawl.worker import worker_of
from archiver.policy.rules import Rules
from archiver.web.coding import ACCEPT_ENCODING
from archiver.web.seeds import parse_seed
from archiver.web.urls import origin_of

_ACCEPT = "text/html,application/xhtml+xml,*/*;q=0.8"
# Given among the plain headers, these are still credentials: they go to the seeds' sites only.
_SENSITIVE = ("authorization", "cookie")


class _Preset(NamedTuple):
    """What is sent to one kind of origin."""

    headers: dict[bytes, bytes]
    spellings: dict[str, str]  # of the names that were not given in title case
    masked: frozenset[str]
    has_login: bool  # whether any of its headers is a credential
    login: tuple[str, str] | None = None


def _preset(tables: Sequence[dict[str, str]], masked: frozenset[str]) -> _Preset:
    """Later names replace earlier ones. Text outside ASCII is sent as UTF-8."""
    fields = {name.title(): (name, value) for table in tables for name, value in table.items()}
    headers = {title.encode(): value.encode() for title, (_, value) in fields.items()}
    spellings = {title: name for title, (name, _) in fields.items() if name != title}
    return _Preset(headers, spellings, masked, any(name.lower() in masked for name in fields))


def _secrets(credential: Credential) -> dict[str, str]:
    login = credential.login()
    basic = login and b64encode(":".join(login).encode()).decode()
    return ({"Authorization": f"Basic {basic}"} if basic else {}) | credential.headers


class HeadersMiddleware:
    """A header that the request has already is left as it is."""

    def __init__(
        self, rules: Rules, credentials: Sequence[Credential], defaults: Mapping[str, str | None]
    ) -> None:
        """`defaults` are Scrapy's, in title case. Our setting `headers` is stronger."""
        self._rules = rules
        settings = rules.settings
        own = {name: value for name, value in defaults.items() if value} | settings.headers
        agent, self._sends_referrer = user_agent(settings), "Referer" not in defaults
        usual = {"User-Agent": agent, "Accept": _ACCEPT, "Accept-Encoding": ACCEPT_ENCODING}
        usual = {name: value for name, value in usual.items() if defaults.get(name, value)}
        sensitive = (name.lower() for name in own if name.lower() in _SENSITIVE)
        masked = frozenset({*settings.mask_headers, *sensitive})
        public = {name: value for name, value in own.items() if name.lower() not in masked}
        self._on_site = _preset([usual, own], masked)
        self._off_site = _preset([usual, public], masked)
        self._by_origin = {}
        for credential in credentials:
            secret = masked | {name.lower() for name in credential.headers}
            preset = _preset([usual, own, _secrets(credential)], secret)
            origin = origin_of(parse_seed(credential.origin))
            self._by_origin[origin] = preset._replace(login=credential.login())

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = worker_of(crawler)
        return cls(worker.frontier.rules, worker.credentials, default_headers(crawler.settings))

    def process_request(self, request: Request) -> None:
        download = download_of(request)
        origin = download.visit.origin if download.is_main else origin_of(download.target.url)
        preset = self._off_site if download.is_anonymous else self._preset_for(origin)
        download.has_login = preset.has_login
        if preset.has_login:
            download.refuse_log_out()
        if download.subrequest:  # a script's own value must not take the place of a credential
            for masked in preset.masked:
                if masked.title().encode() in preset.headers:
                    request.headers.pop(masked, None)
        if self._rules.overrides.names:
            self._apply_overrides(download)
        headers = request.headers
        add_missing_headers(headers, preset.headers)
        if self._sends_referrer and (referrer := _referrer(download.target.referrer, origin)):
            add_missing_headers(headers, {b"Referer": referrer.encode(headers.encoding)})
        download.spellings = preset.spellings
        download.fetch.secret_headers, download.fetch.login = preset.masked, preset.login

    def _apply_overrides(self, download: Download) -> None:
        target = download.visit.target  # also for the robots.txt that is fetched for it
        if agent := own_user_agent(self._rules, target):
            download.request.headers.setdefault(b"User-Agent", agent.encode())
        if download.is_main and "max_size" in self._rules.overrides.names:
            download.fetch.max_size = self._rules.value("max_size", target.url, target.page)

    def _preset_for(self, origin: str) -> _Preset:
        if preset := self._by_origin.get(origin):
            return preset
        return self._on_site if self._rules.addresses.is_seed_origin(origin) else self._off_site


def _referrer(url: str | None, origin: str) -> str | None:
    """As browsers send it: whole to its own origin, and elsewhere only the origin."""
    if url is None or url.startswith(origin + "/"):
        return url
    secure, plain = url.startswith("https:"), url.startswith("http:")
    return origin_of(url) + "/" if plain or (secure and origin.startswith("https:")) else None
