"""Decides whether two texts are copies of one page.

Fingerprints alone do not tell. A date line is a large share of a short page, and the pages of a
reference manual can differ in only a few words. So titles and whole lines count too.
"""

import heapq
import re
from functools import cached_property

import mmh3

from archiver.catalog.text import PageText
from archiver.search.fingerprint import NEAR, bands, fingerprint, similarity

# These lengths are in characters.
_DATE_LINE = 100
_WRAPPER = 400  # all the lines that a copy may add
_SHORTEST = 40  # a text with less is compared only as a whole
_LONGEST_LINES = 3

_DATE = re.compile(
    r"\b(?:19|20)\d\d[-/.]\d\d?[-/.]\d|\b\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d\b"  # in digits
    r"|\b\d\d?(?:st|nd|rd|th)?,? (?:19|20)\d\d\b"  # May 4, 2026
    r"|\b\d\d?(?:\.|st|nd|rd|th|er)? (?:de |of )?[^\W\d]+\.?,? (?:de )?(?:19|20)\d\d\b"
    r"|\d ?[年년] ?\d\d? ?[月월]"
)
_YEAR = re.compile(r"(?:19|20)\d\d")  # a quick test before the one above


def _is_date_line(line: str) -> bool:
    return len(line) <= _DATE_LINE and bool(_YEAR.search(line) and _DATE.search(line))


def _size(lines: set[str]) -> int:
    return sum(map(len, lines))


class Comparable:
    """A page's text, ready to be compared."""

    def __init__(self, page: PageText) -> None:
        self._text = page.text or ""
        self._title = (page.title or "").casefold()
        self._stored_fingerprint = page.fingerprint

    @cached_property
    def _fingerprint(self) -> bytes:
        """Release 0.1.0 stored none."""
        return self._stored_fingerprint or fingerprint(self._text) or b""

    @cached_property
    def _lines(self) -> set[str]:
        return {*map(str.strip, self._text.split("\n"))} - {""}

    @cached_property
    def _undated(self) -> set[str]:
        return {line for line in self._lines if not _is_date_line(line)}

    def labels(self) -> list[int]:
        """Numbers of which a copy is likely to share some. A short one may share only a line."""
        longest = heapq.nlargest(_LONGEST_LINES, self._undated, lambda line: (len(line), line))
        # Where pages share a template, only these two may tell one from another.
        own = self._title, "\n".join(sorted(self._undated))
        parts = [text.encode(errors="replace") for text in (*longest, *own) if text]
        if self._fingerprint:
            parts += bands(self._fingerprint)
        return sorted({mmh3.hash64(part)[0] for part in parts})

    def is_copy_of(self, other: "Comparable") -> bool:
        """The order of the two does not matter."""
        return self._is_reworded(other) or self._is_wrapped(other)

    def _is_reworded(self, other: "Comparable") -> bool:
        """Whether they go by one title, and have most of their words in common."""
        if self._title not in other._title and other._title not in self._title:
            return False
        mine, theirs = self._fingerprint, other._fingerprint
        return bool(mine and theirs) and similarity(mine, theirs) >= NEAR

    def _is_wrapped(self, other: "Comparable") -> bool:
        """Whether one has every line of the other and a little more, apart from date lines."""
        inner, outer = sorted((self, other), key=lambda page: _size(page._undated))
        if not inner._undated <= outer._undated:
            return False
        shared = _size(inner._undated)
        # In a calendar or a log, the lines with dates are the page.
        changed = max(_size(inner._lines - outer._lines), _size(outer._lines - inner._lines))
        return shared >= _SHORTEST and changed <= min(_WRAPPER, 2 * shared)
