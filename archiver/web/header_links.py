"""Links in response headers: Link (RFC 8288), Refresh, and X-Robots-Tag."""

import re
from collections.abc import Iterator
from typing import Literal

from archiver.files import text_of
from archiver.web.found import Document
from archiver.web.head import Head
from archiver.web.srcset import srcset_urls
from archiver.web.urls import normalize

Role = Literal["link", "embed", "sitemap"]

_QUOTED = r'"(?>[^"\\]++|\\.)*+"?'
_LINK = re.compile(rf'<([^<>]*+)>((?>[^,"<]++|{_QUOTED})*+)')
_PARAMETER = re.compile(rf";\s*+([^\s=;]++)\s*+(?:=\s*+({_QUOTED}|[^;]*+))?")
_REFRESH = re.compile(r"\s*+[0-9.]++(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(.+)", re.I | re.S)
_EMBEDDED = frozenset(
    {"stylesheet", "icon", "preload", "modulepreload", "manifest", "image_src", "mask-icon"}
    | {"apple-touch-icon", "apple-touch-icon-precomposed", "apple-touch-startup-image"}
)
_HINTS = frozenset({"dns-prefetch", "preconnect"})
# Directives that take a value. Any other word before a colon names a crawler.
_VALUED = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


def role_of_rel(rel: str) -> Role | None:
    """What a `link` element or header points at. None if it only names a host."""
    words = set(rel.lower().split())
    if words & _EMBEDDED:
        return "embed"
    if "sitemap" in words:
        return "sitemap"
    return None if words and words <= _HINTS else "link"


def target_of(document: Document, role: str) -> list[str]:
    """The list of a document that takes the URLs of this role."""
    if role == "embed":
        return document.embeds
    return document.sitemaps if role == "sitemap" else document.links


def refresh_target(value: str) -> str | None:
    """The URL of `5; url='next.html'`, by HTML's declarative refresh steps."""
    match = _REFRESH.match(value)
    if match is None:
        return None
    url = match[1]
    if url[0] in "'\"":
        url = url[1:].partition(url[0])[0]
    return url.strip() or None


def says_nofollow(value: str) -> bool:
    """Whether robots directives forbid following links, to every crawler."""
    for directive in value.lower().split(","):
        name, colon, _ = directive.partition(":")
        if colon and name.strip() not in _VALUED and " " not in name.strip():
            return False
        if not colon and not {"nofollow", "none"}.isdisjoint(name.replace(";", " ").split()):
            return True
    return False


def read_headers(url: str, head: Head, document: Document) -> None:
    """Adds the links and the robots directives of a response's head to the document."""
    if not head.has_any(("link", "refresh", "x-robots-tag")):
        return
    for name, value in head.fields:
        name = name.lower()
        if name == "link":
            for role, href in _links(_as_text(value)):
                # Made absolute here, because a base element does not apply to headers.
                document.add(target_of(document, role), normalize(href, url) or href)
        elif name == "refresh":
            if target := refresh_target(_as_text(value)):
                document.add(document.links, normalize(target, url) or target)
        elif name == "x-robots-tag" and says_nofollow(value):
            document.nofollow = True


def _links(value: str) -> Iterator[tuple[Role, str]]:
    for href, rest in _LINK.findall(value):
        pairs = reversed(_PARAMETER.findall(rest))
        parameters = {name.lower(): text.strip().strip('"') for name, text in pairs}
        role = role_of_rel(parameters.get("rel", ""))
        if role and href.strip():
            yield role, href
        for image in srcset_urls(parameters.get("imagesrcset", "")):
            yield "embed", image.url


def _as_text(value: str) -> str:
    """A head is held as Latin-1, whatever its bytes mean."""
    return text_of(value.encode("latin-1", "replace"))
