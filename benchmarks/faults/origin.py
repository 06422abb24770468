"""The sites that the soak crawls. They go on for ever until they are closed.

So a crawl lasts as long as it has faults to suffer, on a fast machine or a slow one. Each URL has
only one link to it, so that a link which the crawler drops is not made good by another.
"""

import hashlib
import math
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tests.support.site import Hit, Raw, Reply, Site

HOSTS = [f"site{number}.test" for number in range(4)]
OUTAGES = ("503", "retry later", "502", "hang up", "cut body", "silence")
ERROR_PAGE = b"The site is down."
TIMEOUT = 2  # seconds of silence after which the crawler is told to give up
_CHAINS = 3  # page n links to page n + 3
_ROBOTS = b"User-agent: *\nAllow: /\n"


def words(seed: str) -> str:
    """About 2 kB of text, always the same for a seed."""
    return random.Random(seed).randbytes(900).hex(" ", 4)


class Origin:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._lock = threading.Lock()
        self._outage: tuple[str, list[str]] | None = None
        self.seeds = [site.url("/", host) for host in HOSTS]
        self.failed = 0  # requests, in all outages
        self.open(edition=0)
        site.default = self._answer

    def open(self, edition: int) -> None:
        """Starts endless sites for a new crawl. A fifth of the pages differ in each edition."""
        self._edition = edition
        self._ends = dict.fromkeys(HOSTS, math.inf)
        self._last_linked = dict.fromkeys(HOSTS, _CHAINS - 1)
        self.answered: set[str] = set()

    def close(self) -> dict[str, bytes]:
        """Ends each site at the last page that was linked to. Gives every URL's body."""
        with self._lock:
            self._ends = dict(self._last_linked)
        bodies = {}
        for host, end in self._ends.items():
            pages = [f"/{number}" for number in range(int(end) + 1)]
            images = [f"{page}.png" for page in pages[::2]]
            for path in ["/", "/robots.txt", *pages, *images]:
                bodies[self._site.url(path, host)] = self._content(host, path)[0]
        return bodies

    @contextmanager
    def outage(self, form: str, hosts: list[str]) -> Iterator[None]:
        """Makes every request to these hosts fail in one of the forms in OUTAGES."""
        self._outage = form, hosts
        try:
            yield
        finally:
            self._outage = None

    def _content(self, host: str, path: str) -> tuple[bytes, str]:
        if path == "/robots.txt":
            return _ROBOTS, "text/plain"
        if path == "/":
            return "".join(f'<a href="/{n}">go</a>' for n in range(_CHAINS)).encode(), "text/html"
        number = int(path[1:].removesuffix(".png"))
        if path.endswith(".png"):  # many are equal, so a first crawl has revisits too
            return random.Random(f"{host} {number % 14}").randbytes(6000), "image/png"
        edition = self._edition if number % 5 == 0 else 0
        page = f"<title>Page {number}</title><p>{words(f'{host} {number} {edition}')}</p>"
        if number % 2 == 0:
            page += f'<img src="/{number}.png">'
        if number + _CHAINS <= self._ends[host]:
            page += f'<a href="/{number + _CHAINS}">next</a>'
        return page.encode(), "text/html"

    def _answer(self, hit: Hit) -> Reply | Raw:
        with self._lock:
            body, mime = self._content(hit.host, hit.target)
            if hit.target[1:].isdigit():
                linked = int(hit.target[1:]) + _CHAINS
                if self._last_linked[hit.host] < linked <= self._ends[hit.host]:
                    self._last_linked[hit.host] = linked
        outage = self._outage
        if outage and hit.host in outage[1]:
            self.failed += 1
            return _failure(outage[0], body, mime)
        self.answered.add(self._site.url(hit.target, hit.host))
        if hit.host in HOSTS[::2]:  # these send no validators, so repeats are found by digest
            return Reply(body, mime=mime)
        etag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
        status = 304 if hit.headers.get("if-none-match") == etag else 200
        return Reply(body, status, {"ETag": etag}, mime)


def _failure(form: str, body: bytes, mime: str) -> Reply | Raw:
    match form:
        case "503" | "502":
            return Reply(ERROR_PAGE, int(form), mime="text/plain")
        case "retry later":
            return Reply(ERROR_PAGE, 429, {"Retry-After": 1}, "text/plain")
        case "cut body":
            head = f"HTTP/1.1 200 OK\r\nContent-Type: {mime}\r\nContent-Length: {len(body)}\r\n\r\n"
            return Raw(head.encode() + body[: len(body) // 2])
        case "silence":
            return Raw(TIMEOUT + 1)
        case _:
            return Raw()
