"""One request to an archived origin."""

import re
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote, unquote

from starlette.requests import Request

from archiver.server.origins.names import Site, Wildcard
from archiver.web.urls import normalize

_FRAMES = ("iframe", "frame", "embed", "object")
_SERVED = re.compile(
    r"https?(?P<slashes>://|%3A%2F%2F)(?P<host>[0-9]{14}-[a-z0-9.-]++(?:(?::|%3A)[0-9]++)?)"
)


@dataclass
class Asked:
    request: Request
    wildcard: Wildcard
    site: Site
    time: datetime  # the reader's
    path: str  # with the query, and without the marks that our scripts add
    body: bytes = b""
    worker: str | None = None  # "classic" or "module", if it is a worker's script
    shift: int | None = None  # of that worker's clock, in milliseconds
    pdf: bool = False  # it comes from outside the sandbox, and only a PDF file may answer

    @property
    def url(self) -> str:
        """The archived URL."""
        url = self.site.origin + self.as_it_was(self.path)
        return normalize(url) or url

    @property
    def destination(self) -> str | None:
        """What the browser wants it for. It says so only on loopback and over HTTPS."""
        return self.request.headers.get("sec-fetch-dest")

    @property
    def scheme(self) -> str:
        """The browser's, also behind a proxy that ends TLS and does not say so."""
        secure = self.destination is not None
        return "https" if secure and not self.wildcard.is_local else self.request.url.scheme

    @property
    def for_frame(self) -> bool:
        """Whether the answer will be shown as a document."""
        if self.destination is None:
            return "upgrade-insecure-requests" in self.request.headers
        return self.destination in _FRAMES

    @property
    def sends_form(self) -> bool:
        """Whether it is for a document that its URL alone does not name."""
        return self.for_frame and self.request.method == "POST"

    def as_it_was(self, text: str) -> str:
        """With the archived origin wherever a script has put its own `location`."""

        def archived(match: re.Match[str]) -> str:
            site = self.wildcard.site(unquote(match["host"]))
            if site is None:
                return match[0]
            return site.origin if match["slashes"] == "://" else quote(site.origin, "")

        return _SERVED.sub(archived, text)

    def caller(self) -> Site | None:
        """The archived site whose script asks across origins, if one does."""
        return self.wildcard.site(self.request.headers.get("origin", "").partition("://")[2])

    def cors(self) -> dict[str, str]:
        """The headers that let an archived site read the answer. A live site gets none."""
        origin = self.request.headers.get("origin")
        if origin == "null":
            # As after a redirect between origins. Anybody can send it, but not with this referrer.
            if not self.wildcard.archived(self.request.headers.get("referer", "")):
                return {}
        elif origin is None or self.caller() is None:
            return {}
        return {"Access-Control-Allow-Origin": origin, "Access-Control-Allow-Credentials": "true"}

    def preflight(self) -> dict[str, str]:
        """The headers that let an archived site send any request. None changes anything here."""
        asked = self.request.headers
        return self.cors() | {
            "Access-Control-Allow-Methods": asked["access-control-request-method"],
            "Access-Control-Allow-Headers": asked.get("access-control-request-headers", ""),
            "Access-Control-Max-Age": "600",
        }
