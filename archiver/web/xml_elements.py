"""The elements of a sitemap or a feed that can hold a URL, read from a stream.

An XML parser stops at the bare `&`, the leading blank line and the missing end tag that real
files are full of, so only these few elements are looked for.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from archiver.web.tags import attributes_of, unescape_text

_NAMES = (
    "loc|url|sitemap|content_loc|thumbnail_loc|player_loc|link|enclosure|content|thumbnail|icon"
    "|logo|title|description|subtitle|feed|rss|channel|item|entry|guid|id|image|player|transcript"
    "|chapters|comments|commentrss|origlink|origenclosurelink"
)
_CDATA = r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
_COMMENT = r"<!--.*?(?:-->|\Z)"
_TOKEN = re.compile(
    rf"{_COMMENT}|{_CDATA}|<(?:[\w.-]{{1,40}}+:)?(?P<name>{_NAMES}|\?xml-stylesheet)(?=[\s/>])"
    rf"(?P<attributes>[^<>]*+)>?(?P<text>(?>[^<]++|{_CDATA}|{_COMMENT})*+)",
    re.I | re.S,
)
_IN_TEXT = re.compile(rf"<!\[CDATA\[(.*?)(?:\]\]>|\Z)|{_COMMENT}|&#?\w{{1,32}};", re.S)
_URL_ATTRIBUTES = ("href", "url", "src", "rdf:resource")
_LONGEST_TOKEN = 1 << 17
_LONGEST_NAME = 64
_OPENER = len("<![CDATA[")


class XmlElement(NamedTuple):
    """A start tag, and the text up to the next tag."""

    name: str  # in lower case, with no prefix
    raw_attributes: str
    raw_text: str

    def text(self) -> str:
        """With its escapes undone, and no space around it."""
        raw = self.raw_text
        return _IN_TEXT.sub(_literal, raw).strip() if "&" in raw or "<" in raw else raw.strip()

    def attribute(self, name: str) -> str:
        """The value of an attribute, or the empty string. `name` is in lower case."""
        return attributes_of(self.raw_attributes, (name,)).get(name, "").strip()

    def url(self) -> str:
        """The URL that one of its attributes gives, or the empty string."""
        found = attributes_of(self.raw_attributes, _URL_ATTRIBUTES)
        return next(filter(None, map(found.get, _URL_ATTRIBUTES)), "")


def elements_of(texts: Iterable[str]) -> Iterator[XmlElement]:
    """The elements in order, the same wherever the stream is cut into pieces."""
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
                yield XmlElement(token["name"].lower(), token["attributes"], token["text"])
        else:
            held = buffer[done:]
    for token in _TOKEN.finditer(held):
        if token["name"]:
            yield XmlElement(token["name"].lower(), token["attributes"], token["text"])


def _shortened(token: str) -> str:
    """Drops the middle of a comment or an article, which is too long to be a URL."""
    if len(token) <= _LONGEST_TOKEN:
        return token
    return token[: _LONGEST_TOKEN // 2] + token[-64:]


def _literal(match: re.Match[str]) -> str:
    if not match[0].startswith("&"):
        return match[1] or ""
    text = unescape_text(match[0])
    return match[0] if len(text) > 2 else text  # `&region;` is not `&reg` and more
