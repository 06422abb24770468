"""Cuts the passage that shows why a text matched, and marks the words that did."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from archiver.search.fulltext.words import fold

LENGTH = 240  # characters
_LEAD = 60  # of those, before the first mark
_STEP = 600
# Passages overlap, so that a phrase which is cut at the end of one is whole in the next.
_OVERLAP = 400
_MOST_PASSAGES = 40  # with a match, that are compared
# ASCII, or else one character with its accents, since normalising may join those.
_UNIT = regex.compile(r"(?:[\x00-\x7f](?![^\x00-\x7f]))+|\X")
_SPACE = re.compile(r"\s")

Span = tuple[int, int]


class Snippet(NamedTuple):
    text: str
    highlights: tuple[Span, ...]  # in order, and apart


def _pattern(words: Sequence[str]) -> re.Pattern[str]:
    first, *rest = map(re.escape, words)
    # The look behind comes second, since a pattern that starts with a literal is sought faster.
    return re.compile(" +".join([rf"{first}(?<!\S{first})", *rest]) + r"(?!\S)")


def _break_after(text: str, place: int) -> int:
    """The start of the next word, if there is a space nearby."""
    space = _SPACE.search(text, place, place + 30) if place else None
    return space.end() if space else place


def _passages(text: str) -> Iterator[Span]:
    for start in range(0, len(text), _STEP):
        yield _break_after(text, start), _break_after(text, start + _STEP + _OVERLAP)


def _best_passage(text: str, patterns: list[re.Pattern[str]]) -> Span | None:
    """The first of those that hold the most patterns."""
    best, most, compared = None, 0, 0
    for start, end in _passages(text):
        folded = fold(text[start:end])
        count = sum(1 for pattern in patterns if pattern.search(folded))
        if count > most:
            best, most = (start, end), count
        if count:
            compared += 1
        if most == len(patterns) or compared == _MOST_PASSAGES:
            break
    return best


def _marks(text: str, patterns: list[re.Pattern[str]]) -> list[tuple[int, int, int]]:
    """The start and end of each match in the text as it was written, and its pattern's number."""
    folded = []
    origins: list[Span] = []  # for each folded character
    for unit in _UNIT.finditer(text):
        folded.append(part := fold(unit[0]))
        if unit[0].isascii():
            origins += [(at, at + 1) for at in range(*unit.span())]
        else:
            origins += [unit.span()] * len(part)
    whole = "".join(folded)
    return sorted(
        (origins[found.start()][0], origins[found.end() - 1][1], number)
        for number, pattern in enumerate(patterns)
        for found in pattern.finditer(whole)
    )


def _joined(spans: list[Span]) -> tuple[Span, ...]:
    joined: list[Span] = []
    for start, end in spans:
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return tuple(joined)


def snippet(text: str, phrases: Sequence[Sequence[str]]) -> Snippet:
    """One line around the most of these phrases of folded words, or else the text's start."""
    text = " ".join(text.split())
    patterns = [_pattern(words) for words in phrases if words]
    low, high = (patterns and _best_passage(text, patterns)) or (0, 0)
    if low == high:  # a phrase may be longer than any passage
        patterns = [_pattern(words[:8]) for words in phrases if len(words) > 8]
        low, high = (patterns and _best_passage(text, patterns)) or (0, 0)
    high = _break_after(text, high and high + LENGTH)
    marks = [(a + low, b + low, number) for a, b, number in _marks(text[low:high], patterns)]

    def patterns_shown(mark: tuple[int, int, int]) -> int:
        return len({n for a, b, n in marks if mark[0] <= a and b <= mark[0] + LENGTH - _LEAD})

    first, last, _ = max(marks[:50], key=patterns_shown, default=(0, 0, 0))
    start = min(first, _break_after(text, max(0, min(first - _LEAD, len(text) - LENGTH))))
    end = max(last, _break_after(text, start + LENGTH))
    before, after = "… " if start else "", " …" if end < len(text) else ""
    shift = len(before) - start
    shown = [(a + shift, b + shift) for a, b, _ in marks if start <= a and b <= end]
    return Snippet(before + text[start:end].rstrip() + after, _joined(shown))
