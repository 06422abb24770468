"""The host name at which an archived origin is replayed, for one time.

`https://www.example.org` at noon on 15 January 2026 is `20260115120000-s-www-example-org`, under
the wildcard. That is one DNS label, because a wildcard certificate covers no more. No two origins
get the same label. `static/urls.js` spells labels in the same way.
"""

import hashlib
import re
import threading
from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

from archiver.errors import UsageError
from archiver.web.urls import normalize, origin_of, split_url

OWN = "/__archiver__/"  # the paths on an archived origin that are ours
LOOPBACK = ("localhost", "127.0.0.1")

_LONGEST_LABEL = 63
_MOST_DIGESTS = 100_000
_LETTERS = {"https": "s", "http": "h", "ftp": "f"}
_SCHEMES = {letter: scheme for scheme, letter in _LETTERS.items()}
_PLAIN_HOST = re.compile(r"[a-z0-9]++(?:(?:\.|-++)[a-z0-9]++)*+")
_LABEL = re.compile(r"([0-9]{14})-([shfx])([0-9]{0,5})-([a-z0-9-]{1,46})")
# The part of an absolute URL that names its server.
_SERVER = re.compile(r"[\x00- ]*+((?:https?:|ftp:)?[/\\]{2,}+[^/\\?#]++)", re.I)


class Site(NamedTuple):
    """An archived origin, at the time that the reader asked for."""

    origin: str
    stamp: str  # 14 digits


class Labels:
    """Makes labels and reads them. Any thread may use it.

    An origin that cannot be spelt in a label is named by its digest, and is remembered. Each way
    to such an origin makes its label first, so nothing has to be kept over a restart.
    """

    def __init__(self) -> None:
        self._digested: OrderedDict[str, str] = OrderedDict()
        self._lock = threading.Lock()

    def label(self, site: Site) -> str:
        """The DNS label of a site."""
        scheme, host, port, _ = split_url(site.origin)
        spelt = host.replace("-", "--").replace(".", "-")
        label = f"{site.stamp}-{_LETTERS[scheme]}{port}-{spelt}"
        if len(label) <= _LONGEST_LABEL and _PLAIN_HOST.fullmatch(host):
            return label
        digest = hashlib.sha256(site.origin.encode()).hexdigest()[:40]
        with self._lock:
            self._digested[digest] = site.origin
            self._digested.move_to_end(digest)
            if len(self._digested) > _MOST_DIGESTS:
                self._digested.popitem(last=False)
        return f"{site.stamp}-x-{digest}"

    def site(self, label: str) -> Site | None:
        """The site that has exactly this label, if any."""
        match = _LABEL.fullmatch(label)
        if match is None:
            return None
        stamp, letter, port, spelt = match.groups()
        if letter == "x":
            origin = self._digested.get(spelt, "")
        else:
            host = re.sub("--?", lambda dashes: "-" if dashes[0] == "--" else ".", spelt)
            origin = origin_of(normalize(f"{_SCHEMES[letter]}://{host}:{port}") or "")
        site = Site(origin, stamp)
        return site if origin and self.label(site) == label else None


@dataclass(frozen=True)
class Wildcard:
    """The domain under which one browser finds the archived origins."""

    labels: Labels
    suffix: str  # with the port, as in `localhost:8080`
    dashboards: tuple[str, ...]  # the hosts that may frame them. The first is where links lead

    def host(self, site: Site) -> str:
        """The host and port at which a site is served."""
        return f"{self.labels.label(site)}.{self.suffix}"

    def site(self, host: str) -> Site | None:
        """The site that is served at a host and port, if any."""
        label, _, suffix = host.partition(".")
        return self.labels.site(label) if suffix == self.suffix else None

    def served(self, url: str, page: Site) -> str:
        """Where a URL that is written in a page is served. A relative one is right as it stands.

        The result names no scheme, which behind a proxy only the browser knows for sure.
        """
        server = _SERVER.match(url)
        origin = server and origin_of(normalize(server[1], f"{page.origin}/") or "")
        if not server or not origin:
            return url
        return f"//{self.host(Site(origin, page.stamp))}{url[server.end() :] or '/'}"

    def archived(self, url: str) -> tuple[str, str] | None:
        """The archived URL and the time that a served URL stands for."""
        _, host, port, path = split_url(url)
        site = self.site(f"{host}:{port}" if port else host)
        if site is None:
            return None
        if path.startswith(f"{OWN}to/"):
            target = url_in_detour(path)
            return (target, site.stamp) if target else None
        return site.origin + path, site.stamp


def url_in_detour(path: str) -> str | None:
    """The URL in `/__archiver__/to/https/example.org/a`, the way to a label that a script lacks."""
    scheme, _, rest = path.removeprefix(f"{OWN}to/").partition("/")
    return normalize(f"{scheme}://{rest}") if scheme in _LETTERS else None


class Wildcards:
    """Tells from a request's Host header where the archived origins are, if anywhere."""

    def __init__(self, domain: str | None, names: tuple[str, ...]) -> None:
        """Raises UsageError if one of the dashboard's names is under the domain."""
        self._labels = Labels()
        self._names = tuple(name.lower().partition(":")[0].rstrip(".") for name in names)
        self._domain = domain
        if inside := [name for name in self._names if name.endswith(f".{domain}")]:
            raise UsageError(
                f"The name {inside[0]} is under the replay domain {domain}, where archived pages "
                "could reach it. Give them a domain of their own."
            )
        # Pages may load from all of the wildcard, so no name of the dashboard can be under it.
        taken = any(name.endswith(".localhost") for name in self._names)
        self._local = "archived-sites.localhost" if taken else "localhost"

    def of_dashboard(self, host: str) -> Wildcard | None:
        """For a request to the dashboard. None where a browser could not reach the origins."""
        name, colon, port = host.lower().partition(":")
        if name in LOOPBACK:
            return self._wildcard(self._local, colon + port)
        if self._domain and name in (*self._names, self._domain):
            return self._wildcard(self._domain, colon + port)
        return None

    def of_origin(self, host: str) -> Wildcard | None:
        """For a request to a name under a wildcard. None for any other."""
        name, colon, port = host.lower().partition(":")
        parent = name.partition(".")[2]
        if name == self._domain or parent not in (self._domain, self._local):
            return None
        return self._wildcard(parent, colon + port) if re.fullmatch("[0-9]{0,5}", port) else None

    def _wildcard(self, domain: str, port: str) -> Wildcard:
        names = (*self._names, domain) if domain == self._domain else LOOPBACK
        return Wildcard(self._labels, domain + port, tuple(name + port for name in names))
