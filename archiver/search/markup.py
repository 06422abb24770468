"""What a page says besides its text: its title, its `meta` elements and its links.

One pattern finds the few tags that matter, in linear time, so a page of any shape can be read.
`web/markup.py` finds what a crawl should fetch, and keeps no anchor text.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from archiver.web import limits
from archiver.web.found import one_line
from archiver.web.tags import COMMENT, NAME_ENDS, REST_OF_TAG, attributes_of, unescape_text

MAX_ANCHOR = 300  # characters

_RAW = "script|style|textarea|xmp"  # no tag counts inside these
# The first form is a short cut for attributes as most programs write them.
_REST = rf"""(?>(?: [a-z-]++="[^"]*+")*+(?=>)|{REST_OF_TAG})"""
_INSIDE_ANCHOR = rf"(?>[^<]++|<(?!/?a{NAME_ENDS}|!--|(?:{_RAW}|meta|link|area){NAME_ENDS}))"
_NEXT = re.compile(
    rf"<(?=[ablmhstx!])(?:a{NAME_ENDS}({_REST})>({_INSIDE_ANCHOR}{{0,200}}+)"
    rf"|(area|base|link|meta|html|svg){NAME_ENDS}({_REST})>"
    rf"|(title){NAME_ENDS}{_REST}>(?:(?<=/>)|((?>[^<]++|<(?!/?title))*+(?=</)|[^<]*+))"
    rf"|({_RAW}){NAME_ENDS}{_REST}>(?:(?<=/>)|(?>[^<]++|<(?!/\7{NAME_ENDS}))*+)"
    rf"|(?:a|area|base|link|meta|html|svg|title|{_RAW}){NAME_ENDS}.*+"  # it never ends
    rf"|{COMMENT})",
    re.I | re.S | re.A,
)
# An anchor's attributes, if they are written in the usual way and hold no `rel` or reference.
_OTHERS = r'(?> (?!href=|rel=)[a-z-]++="[^"]*+")*+'
_USUAL_HREF = re.compile(rf'{_OTHERS} href="([^"&\0]*+)"{_OTHERS}')
_BLOCK = re.compile(r"<(?:br|/?(?:div|p|li|td|th|h[1-6]))(?![a-z])[^<>]*+>", re.I)
_TAG = re.compile(r"<[a-zA-Z/][^<>]*+>")
_IMAGE = re.compile(rf"<img{NAME_ENDS}([^<>]*+)>", re.I)
_WANTED = frozenset(
    ["href", "rel", "alt", "name", "property", "http-equiv", "content", "lang", "xml:lang"]
)
_CACHED = 400  # characters of the longest anchor that is worth remembering

Anchor = tuple[str, str, str | None]  # its href as written, its text, and its `rel`


@dataclass(slots=True)
class Markup:
    title: str | None = None
    language: str | None = None  # as declared
    base: str | None = None
    canonical: str | None = None
    metas: list[tuple[str, str]] = field(default_factory=list)  # lower-case names, and contents
    anchors: dict[Anchor, None] = field(default_factory=dict)  # each once, in the page's order
    has_more_anchors: bool = False

    @property
    def description(self) -> str | None:
        """The page's own, or else the one that it gives to social media."""
        for wanted in ("description", "og:description"):
            for name, content in self.metas:
                if name == wanted and content:
                    return one_line(content, limits.MAX_DESCRIPTION)
        return None


def read_markup(html: str) -> Markup:
    """Never raises. Of several titles, bases or canonical URLs, the first counts."""
    markup, in_drawing, has_title = Markup(), False, False
    anchors = markup.anchors
    for found in _NEXT.finditer(html):
        last = found.lastindex
        if last == 2:
            read = _cached_anchor if found.end() - found.start() <= _CACHED else _anchor
            if anchor := read(*found.group(1, 2)):
                anchors[anchor] = None
        elif last == 4:
            name = found[3].lower()
            in_drawing = in_drawing or name == "svg"
            _take(markup, name, attributes_of(found[4], _WANTED))
        elif last == 6 and not (has_title or in_drawing):  # an image's title is not the page's
            title = unescape_text(found[6][: 64 * limits.MAX_TITLE])
            markup.title, has_title = one_line(title, limits.MAX_TITLE), True
        if len(anchors) > limits.MAX_LINKS:
            anchors.popitem()
            markup.has_more_anchors = True
    return markup


def _take(markup: Markup, tag: str, attributes: dict[str, str]) -> None:
    href = attributes.get("href")
    if tag == "meta":
        name = attributes.get("name") or attributes.get("property") or attributes.get("http-equiv")
        if name and "content" in attributes and len(markup.metas) < limits.MAX_LINKS:
            markup.metas.append((name.strip().lower(), attributes["content"]))
    elif tag == "html":
        markup.language = markup.language or attributes.get("lang") or attributes.get("xml:lang")
    elif href is None:
        return
    elif tag == "area":
        markup.anchors[href, anchor_text(attributes.get("alt", "")), _rel(attributes)] = None
    elif tag == "base" and markup.base is None:
        markup.base = href
    elif tag == "link" and "canonical" in (_rel(attributes) or "").split():
        markup.canonical = markup.canonical or href.strip() or None


def _rel(attributes: dict[str, str]) -> str | None:
    return " ".join(attributes.get("rel", "")[:MAX_ANCHOR].lower().split()) or None


def anchor_text(text: str) -> str:
    """On one line, and no longer than is kept."""
    return " ".join(text[: 16 * MAX_ANCHOR].split())[:MAX_ANCHOR]


def _anchor(rest: str, inside: str) -> Anchor | None:
    """None unless it leaves the page. One that shows only an image has its `alt` for a text."""
    if usual := _USUAL_HREF.fullmatch(rest):
        href, rel = usual[1], None
    else:
        attributes = attributes_of(rest, _WANTED)
        href, rel = attributes.get("href", ""), _rel(attributes)
    href = href.partition("#")[0]
    if not href:
        return None
    text = _TAG.sub("", _BLOCK.sub(" ", inside)) if "<" in inside else inside
    text = anchor_text(unescape_text(text))
    if not text and (image := _IMAGE.search(inside)):
        text = anchor_text(attributes_of(image[1], _WANTED).get("alt", ""))
    return href, text, rel


_cached_anchor = lru_cache(maxsize=1 << 14)(_anchor)  # a site's pages repeat their navigation
