"""The URLs of a `srcset` attribute, by the HTML standard's algorithm."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_URL = re.compile(r"[^\t\n\f\r ,][^\t\n\f\r ]*+")
_DESCRIPTORS = re.compile(r"(?>[^,(]++|\([^)]*+\)?)*+")


class UrlSpan(NamedTuple):
    """A URL with its escapes undone, and `text[start:end]`, where it is written."""

    url: str
    start: int
    end: int


def srcset_urls(text: str) -> Iterator[UrlSpan]:
    """Every candidate, whatever its descriptors. A comma inside a URL is part of it."""
    position = 0
    while match := _URL.search(text, position):
        url = match[0].rstrip(",")
        yield UrlSpan(url, match.start(), match.start() + len(url))
        position = match.end()
        if url == match[0] and (descriptors := _DESCRIPTORS.match(text, position)):
            position = descriptors.end()
