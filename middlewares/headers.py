"""Writes each request's headers. Credentials go only to their own origin."""

from base64 import b64encode

from scrapy import Request

from archiver.config.collection import Credential
from archiver.crawl.agent import user_agent
from archiver.crawl.component import Component
from archiver.crawl.messages import trip_of
from archiver.crawl.worker import Worker
from archiver.web.coding import ACCEPT_ENCODING
from archiver.web.seeds import parse_seed
from archiver.web.urls import origin_of

_ACCEPT = "text/html,application/xhtml+xml,*/*;q=0.8"
# Given among the plain headers, these are still credentials: they go to the seeds' sites only.
_SENSITIVE = ("authorization", "cookie")


def _merged(*tables: dict[str, str]) -> list[tuple[str, str]]:
    """Later names replace earlier ones. Text outside ASCII is sent as UTF-8."""
    fields = {name.lower(): (name, value) for table in tables for name, value in table.items()}
    return [(name, value.encode().decode("latin-1")) for name, value in fields.values()]


def _secrets(credential: Credential) -> dict[str, str]:
    login = credential.login()
    basic = login and b64encode(":".join(login).encode()).decode()
    return ({"Authorization": f"Basic {basic}"} if basic else {}) | credential.headers


class HeadersMiddleware(Component):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        own, agent = self.settings.headers, user_agent(self.settings)
        usual = {"User-Agent": agent, "Accept": _ACCEPT, "Accept-Encoding": ACCEPT_ENCODING}
        masked = {*self.settings.mask_headers, *(n.lower() for n in own if n.lower() in _SENSITIVE)}
        self._masked = frozenset(masked)
        self._on_site = _merged(usual, own)
        self._off_site = _merged(usual, {n: v for n, v in own.items() if n.lower() not in masked})
        self._by_origin = {
            origin_of(parse_seed(c.origin)): (
                _merged(usual, own, _secrets(c)),
                self._masked | {name.lower() for name in c.headers},
                c.login(),
            )
            for c in worker.credentials
        }

    def process_request(self, request: Request) -> None:
        trip = trip_of(request)
        visit, fetch = trip.visit, trip.fetch
        if trusted := self._by_origin.get(visit.origin):
            headers, fetch.secret_headers, fetch.login = trusted
        else:
            at_home = self._masked and self.frontier.outlinks.trust.is_seed_origin(visit.origin)
            headers, fetch.secret_headers = (
                self._on_site if at_home else self._off_site,
                self._masked,
            )
        fetch.headers = [*headers]
        if referrer := _referrer(visit.target.referrer, visit.origin):
            fetch.headers.append(("Referer", referrer))


def _referrer(url: str | None, origin: str) -> str | None:
    """As browsers send it: whole to its own origin, and elsewhere only the origin."""
    if url is None or url.startswith(origin + "/"):
        return url
    secure, plain = url.startswith("https:"), url.startswith("http:")
    return origin_of(url) + "/" if plain or (secure and origin.startswith("https:")) else None
