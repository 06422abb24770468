"""Finds the links of HTML, XHTML and SVG by the HTML standard's tokens, with no tree.

A tree is no faster, and its cost cannot be bounded: the standard's repair of misnested tags turns
8 KB of `<b>` and `<p>` into 128 MB of nodes, and deep nesting takes quadratic time. Links do not
depend on the tree, so one pattern passes over text, comments and plain tags, and stops only at a
tag that can point at something. It matches at every position, so the time is linear. The tests hold
it against lexbor's tree.

It finds more than a browser in three places, on purpose: inside `noframes`, `noembed` and `iframe`,
after a `<script/>` that XHTML would close, and after a `<title>` that is never closed.
"""

import codecs
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse
from operator import itemgetter

from w3lib.encoding import to_unicode

from archiver.reasons import Reason
from archiver.web import limits
from archiver.web.css import css_urls
from archiver.web.elements import (
    FOLLOWED_ATTRIBUTES,
    READ_ATTRIBUTES,
    STYLE_ATTRIBUTES,
    any_of,
    findings,
)
from archiver.web.found import Document, one_line
from archiver.web.header_links import target_of
from archiver.web.modules import imported_urls, mapped_urls
from archiver.web.tags import (
    ATTRIBUTE,
    COMMENT,
    NAME_ENDS,
    REST_OF_TAG,
    SPACE,
    TOKEN,
    attributes_of,
    unescape_text,
)
from archiver.web.urls import normalize

_S = SPACE  # short, for the patterns below
_STYLE = "|".join(STYLE_ATTRIBUTES)
_NOTABLE = any_of((*FOLLOWED_ATTRIBUTES, _STYLE, "rel", "value", "archive"))
# Attributes that point at nothing, the commonest first.
_PLAIN = (
    r'(?> class="[^"]*+"| id="[^"]*+"| title="[^"]*+"| href="#[^"]*+"'
    rf"|[{_S}]++(?:(?!(?i:{_NOTABLE})[{_S}/>=]){ATTRIBUTE}"
    rf'|(?:{_STYLE})="(?>[^"(&]++|(?<=rgb)\()*+"))*+'
)
_SPECIAL = r"(?i:s(?:cript|tyle|vg)|t(?:itle|extarea)|xmp|plaintext)"
_PASSED_OVER = (
    r"/[a-z0-9]++>"  # this line and the next are short cuts for the commonest tags
    r'|span class="[^"]*+">|[abd-or][a-z0-9]*+>|p>|td>|tr>|code>'
    rf'|(?!a (?:class="[^"]*+" )?+href="[^#]|{_SPECIAL}{NAME_ENDS})'
    rf"[a-zA-Z][^{_S}/>]*+{_PLAIN}[{_S}/]*+>"
    rf"|/[a-zA-Z][^{_S}/>]*+{REST_OF_TAG}>?|{COMMENT}"
    r"|!\[CDATA\[|(?!\?xml-stylesheet)[!?/][^>]*+>?|(?![a-zA-Z?])"
)
_URL_TEXT = r"[!$%(-~]{0,2048}+"  # ASCII with no space, quote, fragment or character reference
_HREF = rf"{_URL_TEXT}(?>&amp;{_URL_TEXT}){{0,32}}+"
_IN_QUOTES = r"""(?:"(?=[^"']*+")|'(?=[^"']*+'))"""
_ANCHOR = (
    rf'a(?: (?:class|accesskey)="[^"]*+")?+ href={_IN_QUOTES}({_HREF})'
    rf"""(?:#[^"']*+)?+["']{_PLAIN}>"""
)


def _raw_text(name: str) -> str:
    content = rf"(?>[^<]++|<(?!/(?i:{name}){NAME_ENDS}))*+"
    return rf"(?i:{name}){NAME_ENDS}{REST_OF_TAG}>(?:(?<=/>)|{content})"


_ELEMENT = "|".join(
    [
        *map(_raw_text, ("script", "style", "textarea", "xmp")),
        rf"(?i:title){NAME_ENDS}{REST_OF_TAG}>(?>(?>[^<]++|<(?!/?(?i:title)))*+(?=</)|[^<]*+)",
        rf"(?i:plaintext){NAME_ENDS}.*+",
        rf"[^{_S}/>]++{REST_OF_TAG}>?",
    ]
)
# Gives an ordinary anchor's href, or any other element from its name on, or neither at the end.
_NEXT = re.compile(
    rf"(?>[^<]*+<(?:{_PASSED_OVER}))*+[^<]*+(?:<(?:{_ANCHOR}|({_ELEMENT}))|\Z)".encode(), re.S
)
_ANCHOR_OF, _ELEMENT_OF = itemgetter(0), itemgetter(1)
_ONE_BATCH = 1 << 19  # bytes whose matches are held at once; a small page is not cut up
_CACHED = 300  # bytes of the longest element worth remembering
_NO_BASE = ("data:", "javascript:", "about:")
_NOT_ASCII_SAFE = ("utf-16-le", "utf-16-be", "iso2022_jp")


def read_markup(data: bytes, document: Document, *, is_svg: bool = False) -> None:
    """Fills the document from bytes that are in `document.encoding`."""
    encoding = document.encoding
    if encoding in _NOT_ASCII_SAFE:
        data, encoding = _as_utf8(data, encoding, document), "utf-8"
    elif encoding == "replacement":  # browsers show nothing of such a page, but it has links
        encoding = "utf-8"
    _Reader(document, encoding, is_svg, depth=0).read(data)


class _Reader:
    """Reads one page, or one `srcdoc` frame of it, into a document."""

    def __init__(self, document: Document, encoding: str, is_svg: bool, depth: int) -> None:
        self._document = document
        self._encoding = encoding
        self._is_svg = is_svg
        self._depth = depth
        self._hrefs: dict[str, set[str]] = {
            role: set() for role in ("link", "nofollow-link", "embed", "sitemap")
        }
        self._first: dict[str, str] = {}
        self._frames: list[bytes] = []

    def read(self, data: bytes) -> None:
        document = self._document
        for batch in _batches(data):
            if not self._read_batch(batch):
                break
        document.nofollow_links |= self._hrefs["nofollow-link"] - self._hrefs["link"]
        first = self._first
        if "base" in first:
            base = normalize(first["base"], document.base, document.encoding)
            if base and len(base) <= limits.MAX_URL_LENGTH and not base.startswith(_NO_BASE):
                document.base = base
        document.title = one_line(first.get("title", ""), limits.MAX_TITLE)
        description = first.get("description") or first.get("og:description", "")
        document.description = one_line(description, limits.MAX_DESCRIPTION)
        if "nofollow" in first:
            document.nofollow = True
        for frame in self._frames:
            self._read_frame(frame)

    def _read_batch(self, batch: list[tuple[bytes, bytes]]) -> bool:
        """False once the document is full."""
        for element in dict.fromkeys(filter(None, map(_ELEMENT_OF, batch))):
            if len(element) > limits.MAX_ELEMENT_SIZE and element[:6].lower() != b"script":
                self._document.note(Reason.DECODED_SIZE)
            read = _cached_findings if len(element) <= _CACHED else _findings
            for role, value in read(element, self._encoding):
                if not self._take(role, value):
                    return False
        text = b" ".join(dict.fromkeys(map(_ANCHOR_OF, batch))).decode().replace("&amp;", "&")
        hrefs, followed = text.split(), self._hrefs["link"]
        if followed:
            hrefs = [*filterfalse(followed.__contains__, hrefs)]
        followed.update(hrefs)
        return self._document.add_all(self._document.links, hrefs)

    def _take(self, role: str, value: str) -> bool:
        """Files one finding. False once the document is full."""
        seen = self._hrefs.get(role)
        if seen is not None:
            if role != "embed" and "#" in value and value.partition("#")[0][-1:] > " ":
                value = value.partition("#")[0]  # as anchors are, for the sake of nofollow
            if value in seen or value.startswith(("data:", "#")):
                return True
            target = target_of(self._document, role)
            if not self._document.add(target, value):
                return False
            seen.add(target[-1])
        elif role == "srcdoc":
            if len(self._frames) >= limits.MAX_LINKS:
                self._document.note(Reason.TOO_MANY_LINKS)
                return False
            self._frames.append(value.encode())
        elif role != "title" or self._is_svg or "svg" not in self._first:
            self._first.setdefault(role, value)  # an inline image's title is not the page's
        return True

    def _read_frame(self, data: bytes) -> None:
        document = self._document
        if self._depth >= limits.MAX_NESTING:
            document.note(Reason.NESTING)
            return
        inner = Document(document.base)
        _Reader(inner, "utf-8", False, self._depth + 1).read(data)
        document.note(inner.problem)
        for hrefs, target in ((inner.links, document.links), (inner.embeds, document.embeds)):
            for href in hrefs:
                if inner.base != document.base:
                    href = normalize(href, inner.base) or href
                if not document.add(target, href):
                    return


def _batches(data: bytes) -> Iterator[list[tuple[bytes, bytes]]]:
    """Lists of what `_NEXT` finds. A long page is taken in parts, to bound the memory."""
    if len(data) <= 3 * _ONE_BATCH:
        yield _NEXT.findall(data)
        return
    batch, batch_start = [], 0
    for match in _NEXT.finditer(data):
        if match.lastindex == 1:
            batch.append((match[1], b""))
        else:
            start, end = match.span(2)
            batch.append((b"", data[start : min(end, start + limits.MAX_ELEMENT_SIZE + 1)]))
        if match.end() - batch_start > _ONE_BATCH:
            yield batch
            batch, batch_start = [], match.end()
    if batch:
        yield batch


def _findings(element: bytes, encoding: str) -> Iterator[tuple[str, str]]:
    """The roles and values of one element, which is given from its name on."""
    text = "<" + (element.decode() if element.isascii() else to_unicode(element, encoding))
    tag = TOKEN.match(text)
    if tag is None or not tag["end"]:  # the document ends inside it
        return
    name = tag["name"][:40].lower().removeprefix("svg:")
    if tag["rest"]:
        attributes = attributes_of(tag["rest"], READ_ATTRIBUTES)
        yield from findings(name, attributes)
        if name == "script" and "type" in attributes and "src" not in attributes:
            yield from (("embed", url) for url in _modules(attributes["type"], text[tag.end() :]))
    if name == "style":
        yield from (("embed", found.url) for found in css_urls(text[tag.end() :]))
    elif name == "title":
        yield "title", unescape_text(text[tag.end() : tag.end() + 64 * limits.MAX_TITLE])
    elif name == "svg":
        yield "svg", ""


def _modules(script_type: str, script: str) -> Iterator[str]:
    """The modules that an inline script names."""
    script_type = script_type.strip().lower()
    if script_type == "module":
        yield from imported_urls(script.encode("utf-8", "replace"))
    elif script_type == "importmap":
        yield from mapped_urls(script)


@lru_cache(maxsize=4096)
def _cached_findings(element: bytes, encoding: str) -> tuple[tuple[str, str], ...]:
    """A site's pages repeat their head and their navigation."""
    return tuple(_findings(element, encoding))


def _as_utf8(data: bytes, encoding: str, document: Document) -> bytes:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    buffer = io.BytesIO()
    for start in range(0, len(data), limits.MIB):
        if buffer.tell() > limits.MAX_DECODED_SIZE // 2:  # both copies are in memory
            document.note(Reason.DECODED_SIZE)
            break
        buffer.write(decoder.decode(data[start : start + limits.MIB]).encode())
    return buffer.getvalue()
