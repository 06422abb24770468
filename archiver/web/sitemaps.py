"""Sitemaps, feeds and lists of URLs, read as streams.

An XML parser stops at the bare `&`, the leading blank line and the missing end tag that real
sitemaps are full of, so only the few elements that hold a URL are looked for.
"""

import re
from collections.abc import Iterable, Iterator

from archiver.web import limits
from archiver.web.found import Document, one_line
from archiver.web.tags import attributes_of, unescape_text
from archiver.web.urls import normalize

_NAMES = (
    "loc|content_loc|thumbnail_loc|sitemap|url|link|enclosure|content|thumbnail|icon|logo"
    "|title|description|subtitle|feed|item|entry"
)
_CDATA = r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
_COMMENT = r"<!--.*?(?:-->|\Z)"
_TOKEN = re.compile(
    rf"{_COMMENT}|{_CDATA}|<(?:[\w.-]{{1,40}}+:)?(?P<name>{_NAMES}|\?xml-stylesheet)(?=[\s/>])"
    rf"(?P<attributes>[^<>]*+)>?(?P<text>(?>[^<]++|{_CDATA}|{_COMMENT})*+)",
    re.I | re.S,
)
_IN_TEXT = re.compile(rf"<!\[CDATA\[(.*?)(?:\]\]>|\Z)|{_COMMENT}|&#?\w{{1,32}};", re.S)
_WANTED = frozenset({"href", "url", "src", "rel", "xml:base"})
_ANY_LINE = re.compile(r"\n[ \t\ufeff]*+([^\s#].*+)")
_ABSOLUTE_LINE = re.compile(r"\n[ \t\ufeff]*+((?i:https?|ftp)://.*+)")
_LONGEST_TOKEN = 1 << 17
_LONGEST_NAME = 64
_OPENER = len("<![CDATA[")


def read_xml(texts: Iterable[str], document: Document, root: str) -> None:
    """`root` is the root element's local name, in lower case."""
    is_feed = root in ("rss", "feed", "rdf")
    is_sitemap = root in ("urlset", "sitemapindex", "url", "sitemap", "loc")
    listed = document.sitemaps if root == "sitemapindex" else document.links
    in_items = False
    for name, attributes, text in _elements(texts):
        target, url = document.links, None
        if name == "?xml-stylesheet":
            target, url = document.embeds, attributes_of(attributes, _WANTED).get("href")
        elif not (is_feed or is_sitemap):
            continue
        elif is_sitemap and name in ("url", "sitemap"):
            listed = document.links if name == "url" else document.sitemaps
        elif name.endswith("loc"):
            # Images and videos are links, not embeds: their page may well be out of scope.
            target, url = listed, _text_of(text)
        elif name in ("link", "enclosure", "content", "thumbnail"):
            found = attributes_of(attributes, _WANTED)
            url = found.get("href") or found.get("url") or found.get("src")
            if name == "link" and not url:
                url = _text_of(text)
        elif not is_feed:
            continue
        elif name in ("item", "entry"):
            in_items = True
        elif name in ("url", "icon", "logo"):
            target, url = document.embeds, _text_of(text)
        elif not in_items:
            _read_feed_head(name, attributes, text, document)
        if url and not document.add(target, url):
            return


def read_url_list(texts: Iterable[str], document: Document, *, absolute: bool) -> None:
    """One URL a line. With `absolute`, other lines are taken for prose."""
    line = _ABSOLUTE_LINE if absolute else _ANY_LINE
    for lines in _whole_lines(texts):
        for match in line.finditer(f"\n{lines}"):
            if not document.add(document.links, match[1].rstrip()):
                return


def _read_feed_head(name: str, attributes: str, text: str, document: Document) -> None:
    if name == "title":
        document.title = document.title or one_line(_text_of(text), limits.MAX_TITLE)
    elif name in ("description", "subtitle"):
        description = one_line(_text_of(text), limits.MAX_DESCRIPTION)
        document.description = document.description or description
    elif name == "feed" and (base := attributes_of(attributes, _WANTED).get("xml:base")):
        resolved = normalize(base, document.base)
        if resolved and len(resolved) <= limits.MAX_URL_LENGTH:
            document.base = resolved


def _elements(texts: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    """Name, attributes and text, the same wherever the stream is cut into pieces."""
    held = ""
    for text in texts:
        buffer = held + text
        # The end may be the start of a token, or may yet be added to the token before it.
        safe = len(buffer) - _OPENER
        done = max(len(buffer) - _LONGEST_NAME, 0)
        for token in _TOKEN.finditer(buffer):
            if token.end() >= safe:
                held = _shortened(buffer[token.start() :])
                break
            done = max(done, token.end())
            if token["name"]:
                yield token["name"].lower(), token["attributes"], token["text"]
        else:
            held = buffer[done:]
    for token in _TOKEN.finditer(held):
        if token["name"]:
            yield token["name"].lower(), token["attributes"], token["text"]


def _shortened(token: str) -> str:
    """Drops the middle of a comment or an article, which is too long to be a URL."""
    if len(token) <= _LONGEST_TOKEN:
        return token
    return token[: _LONGEST_TOKEN // 2] + token[-64:]


def _text_of(raw: str) -> str:
    return _IN_TEXT.sub(_literal, raw).strip() if "&" in raw or "<" in raw else raw.strip()


def _literal(match: re.Match[str]) -> str:
    if not match[0].startswith("&"):
        return match[1] or ""
    text = unescape_text(match[0])
    return match[0] if len(text) > 2 else text  # `&region;` is not `&reg` and more


def _whole_lines(texts: Iterable[str]) -> Iterator[str]:
    held = ""
    for text in texts:
        lines, _, held = (held + text.replace("\r", "\n")).rpartition("\n")
        held = held[:_LONGEST_TOKEN]
        yield lines
    yield held
