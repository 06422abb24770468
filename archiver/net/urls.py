"""Splits a URL into what a client needs, and changes no more of it than the wire demands."""

import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, unquote_to_bytes

import ada_url

from archiver.net.errors import unsendable

_PORTS = {"http": 80, "https": 443, "ftp": 21}
_URL = re.compile(r"([A-Za-z]+://[^/?#]*)([^#]*)")
_HOST_AND_PORT = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^\[\]:]+))(?::([0-9]{0,5}))?")
_HOST_NAME = re.compile(r"[\w~!$&'()*+,;=-][\w.~!$&'()*+,;=-]{0,253}", re.A)
_NOT_PRINTABLE = re.compile(r"[^!-~]+")
LINE_BREAK_OR_NUL = re.compile(r"[\r\n\0]")


@dataclass(frozen=True, slots=True)
class Origin:
    """The part of a URL before its path."""

    scheme: str
    host: str  # in lower case and ASCII, with no brackets
    port: int
    authority: str  # as the Host header has it
    prefix: str  # the URL's own text up to its path, less the credentials
    login: tuple[bytes, bytes] | None

    @property
    def endpoint(self) -> str:
        """`host:port`, as CONNECT names it."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def split_url(url: str) -> tuple[Origin, str, str]:
    """The origin, the request target, and the URL to record: no credentials and no fragment."""
    match = _URL.match(url)
    if match is None:
        raise unsendable("the URL is not absolute")
    origin, target = _parse_origin(match[1]), match[2]
    if _NOT_PRINTABLE.search(target):
        if LINE_BREAK_OR_NUL.search(target):
            raise unsendable("the URL holds a line break or a NUL")
        target = _NOT_PRINTABLE.sub(_escape, target)
    return origin, target if target[:1] == "/" else "/" + target, origin.prefix + target


def _escape(match: re.Match[str]) -> str:
    try:
        return quote(match[0], errors="surrogateescape")
    except UnicodeError:
        raise unsendable("the URL is not valid Unicode") from None


@lru_cache(maxsize=8192)
def _parse_origin(text: str) -> Origin:
    scheme, _, rest = text.lower().partition("://")
    if scheme not in _PORTS:
        raise unsendable(f"{scheme}: URLs are not supported")
    userinfo, _, written = text[len(scheme) + 3 :].rpartition("@")
    match = _HOST_AND_PORT.fullmatch(rest.rpartition("@")[2])
    if match is None or LINE_BREAK_OR_NUL.search(text):
        raise unsendable("the URL's host or port is not valid")
    port = int(match[3] or _PORTS[scheme])
    if not 0 < port < 65536:
        raise unsendable("the URL's port is not valid")
    host = match[1] or _ascii_name(match[2])
    authority = f"[{host}]" if match[1] else host
    if port != _PORTS[scheme]:
        authority += f":{port}"
    user, _, password = userinfo.encode(errors="replace").partition(b":")
    login = (unquote_to_bytes(user), unquote_to_bytes(password)) if userinfo else None
    prefix = f"{scheme}://{written if written.isascii() else authority}"
    return Origin(scheme, host, port, authority, prefix, login)


def _ascii_name(host: str) -> str:
    if not host.isascii() or "%" in host:
        try:
            host = ada_url.URL(f"http://{host}/").hostname
        except ValueError:
            host = ""
    if not _HOST_NAME.fullmatch(host):
        raise unsendable("the URL's host is not valid")
    return host
