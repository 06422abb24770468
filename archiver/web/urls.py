"""URLs as a browser reads them, and the keys that are derived from them."""

import re
import string
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote_from_bytes

import mmh3
from ada_url import URL, join_url
from w3lib.encoding import resolve_encoding

from archiver.web.surt_key import surt_of

if TYPE_CHECKING:
    from tldextract import TLDExtract

__all__ = [
    "domain_of",
    "domain_of_host",
    "host_of",
    "is_address",
    "normalize",
    "origin_of",
    "redact",
    "seen_key",
    "split_url",
    "suffix_of_host",
    "surt_of",
    "without_session",
]

_PARTS = re.compile(
    r"([a-zA-Z][a-zA-Z0-9+.-]*+)://(?:[^/?#]*@)?(\[[^\]/?#]*+\]|[^:/?#]*+)(?::([^/?#]*+))?"
)
# Most absolute links are written as the parser would write them, and it is slow to call.
_NORMAL = re.compile(
    r"(https?://(?:[a-z0-9]++(?:-[a-z0-9]++)*\.)+[a-z]++"  # a host that is no address
    r"(?:/(?:\w[\w.~+%-]*+)?)+(?:\?[\w.~+%=&@:,;/-]*+)?)(?:#[!-~]*+)?",
    re.A,
)
_USERINFO = re.compile(r"^(\s*+(?:[a-zA-Z][a-zA-Z0-9+.-]*+:)?[/\\]{2,}+)[^/?#]*@")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DEFAULT_PORTS = {"http": "80", "https": "443", "ftp": "21"}
CONTROL_OR_SPACE = "".join(map(chr, range(0x21)))
_NO_BREAKS = str.maketrans("", "", "\t\n\r")

# Names that only ever hold a session match any value. Names that may also identify a story or a
# conference session match only a value in the shape that session libraries give it.
_SESSION_PARAMETER = (
    r"(?:jsessionid|phpsessid|aspsessionid[a-z]{8}|oscsid|zenid|cfid|cftoken)=[^&;/?]*+"
    r"|sid=[0-9a-f]{32}|sess(?:ion)?_?id=(?=[0-9]*+[a-z])[0-9a-z]{26,64}"
)
_SESSION_IN_QUERY = re.compile(rf"[&;](?:{_SESSION_PARAMETER})(?=[&;]|\Z)", re.I)
_SESSION_IN_PATH = re.compile(
    rf";(?:{_SESSION_PARAMETER})(?=[;/]|\Z)"
    r"|/\((?=[^/]{0,400}s\([0-9a-z]{24}\))(?:[a-z]\([\w-]++\)){1,4}\)(?=/)"
    r"|/\([0-9a-z]{24}\)(?=/)",
    re.I,
)


def normalize(url: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """What a browser would request for `url` on a page at `base`. None if it is no URL."""
    if normal := _NORMAL.fullmatch(url):
        return normal[1]
    if not url.isascii():
        url = _SURROGATE.sub("\ufffd", url)
        if encoding != "utf-8" and "?" in url:
            url = _encode_query(url, encoding)
    try:
        href = URL(url).href if base is None else join_url(base, url)
    except ValueError:
        return None
    return href.partition("#")[0]


def _encode_query(url: str, encoding: str) -> str:
    codec = resolve_encoding(encoding) or "utf-8"
    before, mark, query = url.strip(CONTROL_OR_SPACE).partition("#")[0].partition("?")
    if codec.startswith("utf-") or not mark:
        return url
    query = query.translate(_NO_BREAKS)
    # Browsers write a character that the encoding lacks as an HTML reference.
    missing = {ord(c): f"%26%23{ord(c)}%3B" for c in set(query) if not c.encode(codec, "ignore")}
    data = query.translate(missing).encode(codec, "replace")
    return f"{before}?{quote_from_bytes(data, string.punctuation.replace('#', ''))}"


def split_url(url: str) -> tuple[str, str, str, str]:
    """Scheme, host (IPv6 in brackets), port (empty if the default) and the rest, as written.

    The first three are empty when the URL has no authority.
    """
    match = _PARTS.match(url)
    if match is None:
        return "", "", "", url
    scheme, host, port = match.groups("")
    scheme = scheme.lower()
    if port and port == _DEFAULT_PORTS.get(scheme):
        port = ""
    return scheme, host.lower(), port, url[match.end() :]


def origin_of(url: str) -> str:
    """`https://example.org:8443`, with no default port and no user name."""
    scheme, host, port, _ = split_url(url)
    if not host:
        return ""
    return f"{scheme}://{host}:{port}" if port else f"{scheme}://{host}"


def host_of(url: str) -> str:
    """The name or address to dial: no port, and no brackets around IPv6."""
    match = _PARTS.match(url)
    return match[2].lower().strip("[]") if match else ""


def domain_of(url: str) -> str:
    """The registered domain of a URL's host."""
    return domain_of_host(host_of(url))


@lru_cache(maxsize=16384)
def domain_of_host(host: str) -> str:
    """The registered domain. An address, a single label or a public suffix is its own."""
    host = host.lower().strip("[]").rstrip(".")
    if host.count(".") < 2 or is_address(host):
        return host
    labels = suffix_of_host(host).count(".") + 2
    return ".".join(host.split(".")[-labels:])


def suffix_of_host(host: str) -> str:
    """The public suffix, which is the last label where the list has none."""
    return _suffix_list()(host).suffix or host.rpartition(".")[2]


def is_address(host: str) -> bool:
    """Whether a normalised host is an IP address, and not a name."""
    return ":" in host or host.rpartition(".")[2].isdigit()


@cache
def _suffix_list() -> "TLDExtract":
    from tldextract import TLDExtract

    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


def seen_key(url: str) -> int:
    """Equal for URLs that differ only by a session id."""
    if "=" in url or "(" in url:
        url = without_session(url)
    return mmh3.hash64(url.encode("utf-8", "surrogatepass"))[0]


def without_session(url: str) -> str:
    """The URL less any session id in its path or its query."""
    path, mark, query = url.partition("?")
    if ";" in path or "(" in path:
        path = _SESSION_IN_PATH.sub("", path)
    kept, removed = _SESSION_IN_QUERY.subn("", f"&{query}")
    if removed and not kept[1:]:
        return path
    return path + mark + kept[1:]


def redact(url: str) -> str:
    """The URL with no user name or password. It need not be a valid one."""
    return _USERINFO.sub(r"\1", url) if "@" in url else url
