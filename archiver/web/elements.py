"""Which attributes hold URLs, and what one HTML or SVG start tag points at.

Link finding and replay share these lists, so replay rewrites whatever a crawl fetches.
"""

import re
from collections.abc import Iterable, Iterator

from archiver.web.css import css_urls
from archiver.web.header_links import refresh_target, role_of_rel, says_nofollow
from archiver.web.srcset import UrlSpan, srcset_urls

# What a lazy loader's script copies into the real attribute. The first that is there counts.
LAZY_ATTRIBUTES = {
    "src": (
        *("data-src", "data-lazy-src", "data-original-src", "data-original", "data-lazy"),
        *("data-lazyload", "data-lazy-load", "data-lazyload-src", "data-lazysrc", "data-echo"),
        *("data-orig-src", "data-actualsrc", "data-actual-src", "data-real-src", "data-defer-src"),
        *("data-img", "data-img-src", "data-img-url", "data-image", "data-image-src"),
        *("data-cfsrc", "data-ezsrc", "data-pagespeed-lazy-src", "data-delayed-url"),
        *("data-flickity-lazyload", "data-flickity-lazyload-src", "data-splide-lazy"),
        *("data-ks-lazyload", "data-unveil", "data-layzr", "data-hi-res-src", "data-full-src"),
        *("data-src-retina", "data-retina", "lazy-src", "nitro-lazy-src"),
    ),
    "srcset": (
        *("data-srcset", "data-lazy-srcset", "data-original-set", "data-orig-srcset"),
        *("data-lazyload-srcset", "data-flickity-lazyload-srcset", "data-splide-lazy-srcset"),
        "nitro-lazy-srcset",
    ),
    "poster": ("data-poster",),
}
_LAZY_BACKGROUNDS = (
    *("data-bg", "data-bg-src", "data-bg-image", "data-bg-hidpi", "data-bg-multi", "data-lazy-bg"),
    *("data-background", "data-background-image", "data-background-src", "data-lazy-background"),
)
_SOURCES = ("src", "lowsrc", "poster", "background", "data-src")
_SOURCE_SETS = ("srcset", "imagesrcset", "data-bgset", *LAZY_ATTRIBUTES["srcset"])
# Lazy loaders use these, but so do other scripts, for values that are no URL.
_GUESSES = (
    *(name for name in LAZY_ATTRIBUTES["src"] if name not in _SOURCES),
    *LAZY_ATTRIBUTES["poster"],
    *_LAZY_BACKGROUNDS,
)
STYLE_ATTRIBUTES = ("style", "fill", "stroke", "filter", "mask", "clip-path")
_EMBEDDING = frozenset({*_SOURCES, *_SOURCE_SETS, *_GUESSES, *STYLE_ATTRIBUTES})
_NEVER_FOLLOWED = ("action", "formaction", "cite", "longdesc")
_ONE_URL = frozenset({*_SOURCES, *_NEVER_FOLLOWED, "href", "data"})
_OF_ONE_ELEMENT = ("href", "xlink:href", "data", "code", "srcdoc", "content", "manifest")

# Styles apart, these are the attributes in which `urls_in` can find a URL.
URL_ATTRIBUTES = (*sorted(_ONE_URL), *_SOURCE_SETS, *_GUESSES)
# Styles apart, a tag with none of these attributes gives a crawl nothing to fetch.
FOLLOWED_ATTRIBUTES = (*_SOURCES, *_SOURCE_SETS, *_GUESSES, *_OF_ONE_ELEMENT)
# All that link finding looks at.
READ_ATTRIBUTES = frozenset(
    {*FOLLOWED_ATTRIBUTES, *STYLE_ATTRIBUTES, "rel", "name", "property", "http-equiv", "value"}
    | {"codebase", "archive", "type"}
)

_EMBEDS_BY_HREF = frozenset(
    {"image", "img", "use", "feimage", "script", "embed", "pattern", "filter", "mpath", "tref"}
    | {"textpath", "lineargradient", "radialgradient", "font-face-uri", "?xml-stylesheet"}
)
_LONGEST_LIST = 1000  # characters read of a list of keywords
_PREVIEWS = frozenset({"og:image", "og:image:url", "og:image:secure_url", "twitter:image"})
_LOOKS_LIKE_URL = re.compile(r"(?=[^/.]*+[/.])[^\s{}<>#]++")


def any_of(names: Iterable[str]) -> str:
    """A pattern for these names. It tries those with `data-` only where it has seen that."""
    names = [*names]
    data = "|".join(name.removeprefix("data-") for name in names if name.startswith("data-"))
    return "|".join([f"data-(?:{data})", *(name for name in names if not name.startswith("data-"))])


def urls_in(name: str, value: str) -> Iterable[UrlSpan]:
    """The URLs in the value of an attribute, and where each is written."""
    if name in _ONE_URL:
        return [UrlSpan(value, 0, len(value))]
    if name in _SOURCE_SETS:
        return srcset_urls(value)
    if is_css(name, value):
        return css_urls(value)
    if name in _GUESSES and _LOOKS_LIKE_URL.fullmatch(value.strip()):
        return [UrlSpan(value, 0, len(value))]
    return []


def is_css(name: str, value: str) -> bool:
    """Whether the value of an attribute is written in CSS."""
    return name in STYLE_ATTRIBUTES or (name in _GUESSES and "url(" in value)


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
        elif key in _EMBEDDING:
            yield from (("embed", found.url) for found in urls_in(key, value))
        elif key == "manifest" and name == "html":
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
