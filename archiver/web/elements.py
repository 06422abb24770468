"""What one HTML or SVG start tag points at."""

import html
import re
from collections.abc import Iterator
from html.entities import html5

from archiver.web.css import css_urls
from archiver.web.header_links import refresh_target, role_of_rel, says_nofollow
from archiver.web.srcset import srcset_urls

_SOURCES = ("src", "lowsrc", "poster", "background", "data-src")
_SOURCE_SETS = ("srcset", "imagesrcset", "data-srcset", "data-lazy-srcset", "data-bgset")
# Lazy loaders use these, but so do other scripts, for values that are no URL.
_GUESSES = (
    *("data-original", "data-original-src", "data-lazy", "data-lazy-src", "data-poster"),
    *("data-bg", "data-background", "data-background-image"),
)
_STYLES = ("style", "fill", "stroke", "filter", "mask", "clip-path")
_OF_ONE_ELEMENT = ("href", "xlink:href", "data", "code", "srcdoc", "content", "manifest")

# A tag with none of these attributes points at nothing, and the scanner passes over it.
URL_ATTRIBUTES = (*_SOURCES, *_SOURCE_SETS, *_GUESSES, *_OF_ONE_ELEMENT)
STYLE_ATTRIBUTES = _STYLES
_READ = frozenset(
    {*URL_ATTRIBUTES, *_STYLES, "rel", "name", "property", "http-equiv", "value"}
    | {"codebase", "archive"}
)

_EMBEDS_BY_HREF = frozenset(
    {"image", "img", "use", "feimage", "script", "embed", "pattern", "filter", "mpath", "tref"}
    | {"textpath", "lineargradient", "radialgradient", "font-face-uri", "?xml-stylesheet"}
)
_LONGEST_LIST = 1000  # characters read of a list of keywords
_PREVIEWS = frozenset({"og:image", "og:image:url", "og:image:secure_url", "twitter:image"})
_ATTRIBUTE = re.compile(
    r"([^\t\n\f\r />][^\t\n\f\r />=]*+)(?:[\t\n\f\r ]*+=[\t\n\f\r ]*+"
    r"""(?:"([^"]*+)"?|'([^']*+)'?|([^\t\n\f\r >]*+)))?"""
)
_REFERENCE = re.compile(r"&(?:#[0-9]{1,32};?|#[xX][0-9a-fA-F]{1,32};?|([a-zA-Z0-9]++;?))")
_STRETCH = re.compile(r".{1,4096}+[^&]*+", re.S)
_LONG_NUMBER = re.compile(r"&#[0-9]{33,}")
_LOOKS_LIKE_URL = re.compile(r"(?=[^/.]*+[/.])[^\s{}<>#]++")


def attributes_of(text: str, wanted: frozenset[str] = _READ) -> dict[str, str]:
    """From the text between a tag's name and its `>`. The first of two alike wins."""
    attributes: dict[str, str] = {}
    for match in _ATTRIBUTE.finditer(text):
        name = match[1].lower()
        if name in wanted and name not in attributes:
            value = (match[2] or match[3] or match[4] or "").replace("\0", "\ufffd")
            attributes[name] = _unescape_value(value) if "&" in value else value
    return attributes


def unescape_text(text: str) -> str:
    # Python refuses to convert a number with thousands of digits.
    return html.unescape(_LONG_NUMBER.sub("\ufffd", text)) if "&" in text else text


def _unescape_value(value: str) -> str:
    """In stretches, since `sub` holds an object for each reference until it ends."""
    return "".join(_REFERENCE.sub(_referenced, part[0]) for part in _STRETCH.finditer(value))


def _referenced(match: re.Match[str]) -> str:
    """Unlike in text, `&copy=1` and `&region` stay as they are in an attribute."""
    name = match[1]
    if name is None:
        return html.unescape(match[0])
    if not name.endswith(";") and match.string.startswith("=", match.end()):
        return match[0]
    return html5.get(name, match[0])


def findings(name: str, attributes: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Pairs of a role and its value.

    The roles with a URL are link, nofollow-link, embed, sitemap and base. The others are
    srcdoc, description, og:description and nofollow.
    """
    for key, value in attributes.items():
        if not value:
            continue
        if key in ("href", "xlink:href"):
            if role := _role_of_href(name, attributes.get("rel", "")[:_LONGEST_LIST]):
                yield role, value
        elif key in _SOURCES or (key == "manifest" and name == "html"):
            yield "embed", value
        elif key in _SOURCE_SETS:
            yield from (("embed", found.url) for found in srcset_urls(value))
        elif key in _STYLES or (key in _GUESSES and "url(" in value):
            yield from (("embed", found.url) for found in css_urls(value))
        elif key in _GUESSES and _LOOKS_LIKE_URL.fullmatch(value.strip()):
            yield "embed", value
        elif key == "srcdoc" and name == "iframe":
            yield "srcdoc", value
    if name == "meta":
        yield from _of_meta(attributes)
    elif name in ("object", "applet"):
        yield from (("embed", url) for url in _of_plugin(attributes))
    elif name == "param" and attributes.get("name", "").lower() in ("movie", "src", "filename"):
        yield "embed", attributes.get("value", "")


def _role_of_href(name: str, rel: str) -> str | None:
    if name == "link":
        return role_of_rel(rel)
    if name == "base":
        return "base"
    if name in _EMBEDS_BY_HREF:
        return "embed"
    return "nofollow-link" if "nofollow" in rel.lower().replace(",", " ").split() else "link"


def _of_meta(attributes: dict[str, str]) -> Iterator[tuple[str, str]]:
    content = attributes.get("content", "")
    name = (attributes.get("name") or attributes.get("property", "")).strip().lower()
    if attributes.get("http-equiv", "").strip().lower() == "refresh":
        if url := refresh_target(content):
            yield "link", url
    elif name in ("description", "og:description"):
        yield name, content
    elif name == "robots" and says_nofollow(content[:_LONGEST_LIST]):
        yield "nofollow", ""
    elif name in _PREVIEWS and content:
        yield "link", content  # the page shows without it, so the scope decides


def _of_plugin(attributes: dict[str, str]) -> Iterator[str]:
    if data := attributes.get("data"):
        yield data
    folder = attributes.get("codebase", "").rstrip("/")[:1000]
    archives = attributes.get("archive", "").replace(",", " ").split(maxsplit=100)[:100]
    for file in filter(None, [attributes.get("code"), *archives]):
        yield f"{folder}/{file}" if folder and not file.startswith(("/", "http")) else file
