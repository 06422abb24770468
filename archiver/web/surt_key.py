"""SURT, the sort key of web archive indexes, exactly as the `surt` package writes it."""

import re
import socket

METHOD_PARAMETER = "__wb_method"  # in the key of a request that is no GET

# Characters that the package leaves alone, and escapes that it decodes and then writes again.
_KEPT = r"(?:[!\"$&-~]|%(?:[0189a-f][0-9a-f]|2[03]|7f))*"
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_ORDINARY = re.compile(
    rf"(https?)://(?:www[0-9]*\.(?=[a-z0-9_-]))?"
    rf"((?:[a-z0-9_-]++\.)*[a-z][a-z0-9_-]*+|(?<=/)(?:{_OCTET}\.){{3}}{_OCTET})"
    r"(?::([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}))?(?=/)"
)
_PLAIN = re.compile(_KEPT.replace("~]|", "~]++|"))
_SESSION = re.compile(r"(?:sid|sessionid|cfid)=|aspsessionid")
_NUMERIC_HOST = re.compile(r"(?:[^/]*//)?(?:[^/?#]*@)?([0-9]++\.[0-9.]*+)(?:[:/?#]|\Z)")


def surt_of(url: str) -> str:
    """`org,example)/a?x=1`. A URL that has no SURT stands for itself, as in cdxj-indexer."""
    return _ordinary_surt(url) or _any_surt(url)


def keys_with_method(url: str) -> tuple[str, str]:
    """A range, without its end, that holds the keys of all requests to a URL that are no GET.

    Parameters are sorted, so such a key's first one is the method or sorts before it.
    """
    path = surt_of(url).partition("?")[0]
    return f"{path}?", f"{path}?{METHOD_PARAMETER}>"


def _ordinary_surt(url: str) -> str | None:
    """Several times as fast as the package. None for whatever needs one of its rarer rules."""
    if not url.isascii() or not url.startswith(("http://", "https://")):
        return None
    url = url.lower()
    match = _ORDINARY.match(url)
    if match is None or not _PLAIN.fullmatch(url, match.end()):
        return None
    scheme, host, port = match.groups()
    path, _, query = url[match.end() :].partition("?")
    if "//" in path or "/." in path or "/(" in path:
        return None
    key = ",".join(host.split(".")[::-1])
    if port and port != ("80" if scheme == "http" else "443"):
        key = f"{key}:{port}"
    key = f"{key}){path.removesuffix('/') or '/'}"
    if not query:
        return key
    if _SESSION.search(query):
        return None
    return f"{key}?{'&'.join(sorted(query.split('&'), key=lambda pair: pair.split('=', 1)))}"


def _any_surt(url: str) -> str:
    from surt import surt

    try:
        # The package would ask DNS about a host such as 1.2.3.999.
        if numeric := _NUMERIC_HOST.match(url):
            socket.inet_aton(numeric[1].rstrip("."))
        return str(surt(url))
    except Exception:  # it has no error type of its own
        return url
