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
from itertools import product
from typing import NamedTuple

from archiver.errors import UsageError
from archiver.web.urls import normalize, origin_of, split_url

OWN = "/__archiver__/"  # the paths on an archived origin that are ours
LOCAL = "replay.localhost"  # browsers take every name under `localhost` for this machine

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
    suffix: str  # with the port, as in `replay.localhost:8080`
    dashboards: tuple[str, ...]  # the hosts that may frame them. The first is where links lead

    @property
    def is_local(self) -> bool:
        """Whether the browser is on this machine, and so trusts plain HTTP as it does HTTPS."""
        return self.suffix.partition(":")[0].endswith(".localhost")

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
    """Tells from a request's Host header where the archived origins are, if anywhere.

    A wildcard's own domain is one more name of the dashboard. There the frame is no third party,
    which matters to a browser that gives those no storage.
    """

    def __init__(self, domain: str | None, names: tuple[str, ...]) -> None:
        """Raises UsageError if one of the dashboard's names is under a wildcard."""
        self._labels = Labels()
        names = tuple(name.lower().partition(":")[0].rstrip(".") for name in names)
        local = tuple(name for name in names if name.endswith(".localhost"))
        # The dashboard's names, for each wildcard.
        self._names = {LOCAL: ("localhost", "127.0.0.1", *local, LOCAL)}
        if domain:
            self._names = {domain: (*names, domain)} | self._names
        for name, wildcard in product(names, self._names):
            if name.endswith(f".{wildcard}"):
                raise UsageError(
                    f"The name {name} is under the replay domain {wildcard}, where archived pages "
                    "could reach it. Give them a domain of their own."
                )

    @property
    def domains(self) -> tuple[str, ...]:
        """The domain of each wildcard."""
        return tuple(self._names)

    def of_dashboard(self, host: str) -> Wildcard | None:
        """For a request to the dashboard. None where a browser could not reach the origins."""
        name, colon, port = host.lower().partition(":")
        domain = next((domain for domain, names in self._names.items() if name in names), None)
        return self._wildcard(domain, colon + port) if domain else None

    def of_origin(self, host: str) -> Wildcard | None:
        """For a request to a name under a wildcard. None for any other."""
        name, colon, port = host.lower().partition(":")
        domain = name.partition(".")[2]
        if domain not in self._names or not re.fullmatch("[0-9]{0,5}", port):
            return None
        return self._wildcard(domain, colon + port)

    def _wildcard(self, domain: str, port: str) -> Wildcard:
        names = tuple(name + port for name in self._names[domain])
        return Wildcard(self._labels, domain + port, names)
