"""Cookies as a browser keeps them, by RFC 6265bis."""

import json
import re
import time
from typing import NamedTuple

from archiver.web.head import http_time
from archiver.web.limits import MAX_COOKIE_SIZE, MAX_COOKIES
from archiver.web.urls import domain_of_host, is_address, split_url, suffix_of_host

_LONGEST_LIFE = 400 * 86400
_LONGEST_ATTRIBUTE = 1024
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_DASHED_MONTH = re.compile(r"-([A-Za-z]+)-")  # as in Netscape's 10-Sep-2001
_MAX_AGE = re.compile(r"-?[0-9]+")


class _Cookie(NamedTuple):
    """Stored as a list, so the order of the fields is fixed."""

    name: str
    domain: str
    host_only: bool
    path: str
    value: str
    secure: bool
    expires: float | None

    @property
    def key(self) -> tuple[str, str, bool, str]:
        return self.name, self.domain, self.host_only, self.path

    def is_live(self, now: float) -> bool:
        return self.expires is None or self.expires > now


class CookieJar:
    """The cookies of one registered domain. Past the limit, the oldest go."""

    def __init__(self) -> None:
        self._cookies: dict[tuple[str, str, bool, str], _Cookie] = {}

    def __bool__(self) -> bool:
        return bool(self._cookies)

    def store(self, url: str, set_cookie_values: list[str], now: float | None = None) -> None:
        """Takes the Set-Cookie values of a response, and ignores those that a browser would."""
        now = time.time() if now is None else now
        host, path, secure = _request(url)
        if not host:
            return
        for text in set_cookie_values:
            cookie = _parse(text, host, path, now)
            if cookie is None:
                continue
            if not secure and (cookie.secure or self._shadows(cookie, now)):
                continue
            self._cookies[cookie.key] = cookie
            if not cookie.is_live(now) or len(self._cookies) > MAX_COOKIES:
                live = [item for item in self._cookies.items() if item[1].is_live(now)]
                self._cookies = dict(live[-MAX_COOKIES:])

    def add(
        self,
        pair: str,
        host: str,
        path: str,
        *,
        host_only: bool,
        secure: bool,
        expires: float | None,
    ) -> None:
        """Takes a live cookie that a browser has accepted. `pair` is name=value."""
        name, _, value = pair.partition("=")
        cookie = _Cookie(name, host, host_only, path, value, secure, expires)
        if cookie.is_live(time.time()) and not _CONTROL.search(pair):
            self._cookies[cookie.key] = cookie

    def header(self, url: str, now: float | None = None) -> str | None:
        """The value of the Cookie field: longer paths first, then older cookies."""
        now = time.time() if now is None else now
        host, path, secure = _request(url)
        sent = [
            cookie
            for cookie in self._cookies.values()
            if (host == cookie.domain if cookie.host_only else _in_domain(host, cookie.domain))
            and _in_path(path, cookie.path)
            and (secure or not cookie.secure)
            and cookie.is_live(now)
        ]
        sent.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join(f"{c.name}={c.value}" if c.name else c.value for c in sent) or None

    def dump(self) -> str:
        """The jar as JSON, which is how a crawl's state holds it."""
        return json.dumps(list(self._cookies.values()), separators=(",", ":"))

    @classmethod
    def load(cls, text: str) -> "CookieJar":
        """The jar that `dump` wrote. No text gives an empty one."""
        jar = cls()
        cookies = (_Cookie(*fields) for fields in json.loads(text or "[]"))
        jar._cookies = {cookie.key: cookie for cookie in cookies}
        return jar

    def _shadows(self, new: _Cookie, now: float) -> bool:
        """Plain HTTP may not overlay a cookie that was set as Secure."""
        return any(
            old.secure
            and old.name == new.name
            and old.is_live(now)
            and (_in_domain(old.domain, new.domain) or _in_domain(new.domain, old.domain))
            and _in_path(new.path, old.path)
            for old in self._cookies.values()
        )


def _request(url: str) -> tuple[str, str, bool]:
    """The host, which is empty unless the URL is HTTP, the path, and whether it is HTTPS."""
    scheme, host, _, rest = split_url(url)
    return host if scheme in ("http", "https") else "", rest.partition("?")[0], scheme == "https"


def _in_domain(host: str, domain: str) -> bool:
    return host == domain or (host.endswith(f".{domain}") and not is_address(host))


def _in_path(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder if folder.endswith("/") else f"{folder}/")


def _parse(text: str, host: str, request_path: str, now: float) -> _Cookie | None:
    """The cookie of one Set-Cookie field. None if a browser would refuse it."""
    pair, *rest = text.split(";")
    name, equals, value = (piece.strip(" \t") for piece in pair.partition("="))
    if not equals:
        name, value = "", name
    if _CONTROL.search(text) or not 0 < len(name) + len(value) <= MAX_COOKIE_SIZE:
        return None
    attributes = _attributes(rest)

    domain = attributes.get("domain", "").removeprefix(".").lower()
    if domain and not _may_share(host, domain):
        if domain != host:
            return None
        domain = ""
    path = attributes.get("path", "")
    secure = "secure" in attributes
    prefix = (name or value).lower()
    if prefix.startswith(("__secure-", "__host-")) and not (name and secure):
        return None
    if prefix.startswith("__host-") and (domain or path != "/"):
        return None
    if not path.startswith("/"):
        path = request_path.rpartition("/")[0] or "/"
    return _Cookie(name, domain or host, not domain, path, value, secure, _expiry(attributes, now))


def _attributes(parts: list[str]) -> dict[str, str]:
    """By lower-case name. The last of two alike wins."""
    attributes = {}
    for part in parts:
        name, _, value = (piece.strip(" \t") for piece in part.partition("="))
        if len(value) <= _LONGEST_ATTRIBUTE:
            attributes[name.lower()] = value
    return attributes


def _expiry(attributes: dict[str, str], now: float) -> float | None:
    """None for a cookie that lasts as long as the crawl."""
    if max_age := _MAX_AGE.fullmatch(attributes.get("max-age", "")):
        return now + max(min(int(max_age[0]), _LONGEST_LIFE), 0)
    stated = http_time(_DASHED_MONTH.sub(r" \1 ", attributes.get("expires", "")))
    return None if stated is None else min(stated, now + _LONGEST_LIFE)


def _may_share(host: str, domain: str) -> bool:
    """Whether a host may set a cookie for all of a domain."""
    return (
        _in_domain(host, domain)
        and _in_domain(domain, domain_of_host(host))
        and not is_address(host)
        and domain != suffix_of_host(domain)
    )
