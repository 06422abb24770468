"""Cookies as a browser keeps them, by RFC 6265bis.

`http.cookiejar` follows older rules: it knows no public suffixes or name prefixes, sends host-only
cookies to subdomains, and has no bounds.
"""

import json
import re
import time
from datetime import UTC, datetime
from typing import NamedTuple

from archiver.web.dates import MONTHS
from archiver.web.limits import MAX_COOKIE_SIZE, MAX_COOKIES
from archiver.web.urls import domain_of_host, is_address, split_url, suffix_of_host

_LONGEST_LIFE = 400 * 86400
_LONGEST_ATTRIBUTE = 1024
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_MAX_AGE = re.compile(r"-?[0-9]+")
_DATE_TOKEN = re.compile(r"[^\t\x20-\x2f\x3b-\x40\x5b-\x60\x7b-\x7e]+")
_DATE_FIELDS = {
    "time": re.compile(r"[0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}(?![0-9])"),
    "day": re.compile(r"[0-9]{1,2}(?![0-9])"),
    "month": re.compile("|".join(MONTHS)),
    "year": re.compile(r"[0-9]{2,4}(?![0-9])"),
}


class _Cookie(NamedTuple):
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
        now = time.time() if now is None else now
        host, path, secure = _request(url)
        if not host:
            return
        for text in set_cookie_values:
            cookie = _parse(text, host, path, now)
            if cookie is None or (not secure and (cookie.secure or self._shadows(cookie, now))):
                continue
            self._cookies[cookie.key] = cookie
            if not cookie.is_live(now) or len(self._cookies) > MAX_COOKIES:
                live = [item for item in self._cookies.items() if item[1].is_live(now)]
                self._cookies = dict(live[-MAX_COOKIES:])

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
        return json.dumps(list(self._cookies.values()), separators=(",", ":"))

    @classmethod
    def load(cls, text: str) -> "CookieJar":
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
    scheme, host, _, rest = split_url(url)
    return host if scheme in ("http", "https") else "", rest.partition("?")[0], scheme == "https"


def _in_domain(host: str, domain: str) -> bool:
    return host == domain or (host.endswith(f".{domain}") and not is_address(host))


def _in_path(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder if folder.endswith("/") else f"{folder}/")


def _parse(text: str, host: str, request_path: str, now: float) -> _Cookie | None:
    pair, *rest = text.split(";")
    name, _, value = pair.partition("=") if "=" in pair else ("", "", pair)
    name, value = name.strip(" \t"), value.strip(" \t")
    if _CONTROL.search(text) or not 0 < len(name) + len(value) <= MAX_COOKIE_SIZE:
        return None
    attributes: dict[str, str] = {}
    expires = max_age = None
    for part in rest:
        key, _, setting = (piece.strip(" \t") for piece in part.partition("="))
        key = key.lower()
        if len(setting) > _LONGEST_ATTRIBUTE:
            continue
        attributes[key] = setting
        if key == "max-age" and _MAX_AGE.fullmatch(setting):
            max_age = max(min(int(setting), _LONGEST_LIFE), 0)
        elif key == "expires" and (stated := _parse_date(setting)) is not None:
            expires = min(stated, now + _LONGEST_LIFE)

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
    if max_age is not None:
        expires = now + max_age
    return _Cookie(name, domain or host, not domain, path, value, secure, expires)


def _may_share(host: str, domain: str) -> bool:
    return (
        _in_domain(host, domain)
        and _in_domain(domain, domain_of_host(host))
        and not is_address(host)
        and domain != suffix_of_host(domain)
    )


def _parse_date(text: str) -> float | None:
    """The standard's own algorithm, which takes the fields in any order."""
    found: dict[str, str] = {}
    for token in _DATE_TOKEN.findall(text.lower()):
        for field, pattern in _DATE_FIELDS.items():
            if field not in found and (match := pattern.match(token)):
                found[field] = match[0]
                break
    try:
        year, month, day = int(found["year"]), MONTHS.index(found["month"]) + 1, int(found["day"])
        year += 2000 if year < 70 else 1900 if year < 100 else 0
        hour, minute, second = map(int, found["time"].split(":"))
        stated = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except (KeyError, ValueError):
        return None
    return stated.timestamp() if year > 1600 else None
