"""What changed between two texts: by line, and by word within the lines that were edited."""

from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from typing import NamedTuple

import regex
from rapidfuzz.distance import Indel, Postfix, Prefix

# Matching takes a bit for each pair of lines, which is 50 MB at this limit.
MAX_LINES = 20_000
_MAX_WORDS = 20_000  # of two lines, between their first difference and their last
_CONTEXT = 2
# In a script with no spaces between its words, each character with its marks counts as a word.
_UNSPACED = "Han Hiragana Katakana Bopomofo Thai Lao Khmer Myanmar Tibetan Yi"
_LETTER = "[^\\W" + "".join(rf"\p{{scx={script}}}" for script in _UNSPACED.split()) + "]"
_WORD = regex.compile(rf"{_LETTER}++\p{{M}}*+\s*+|\X\s*+")


class Line(NamedTuple):
    kind: str  # same, removed, added, or gap for lines that are left out
    parts: list[tuple[str, bool]]  # text, and whether it stands out


class _Matcher(SequenceMatcher[str]):
    """difflib's own search takes minutes over a long text with many changes or many repeats."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        blocks = Indel.opcodes(old, new).as_matching_blocks()
        self._blocks = [Match(block.a, block.b, block.size) for block in blocks]

    def get_matching_blocks(self) -> list[Match]:
        return self._blocks


def _whole(kind: str, lines: list[str]) -> list[Line]:
    return [Line(kind, [(line, False)]) for line in lines]


def _edited(old: str, new: str) -> list[Line]:
    before, after = _WORD.findall(old), _WORD.findall(new)
    alike = Prefix.similarity(before, after) + Postfix.similarity(before, after)
    if len(before) + len(after) - 2 * alike <= _MAX_WORDS:
        matcher = _Matcher(before, after)
        if matcher.ratio() >= 0.4:
            codes = matcher.get_opcodes()
            removed = [("".join(before[i:j]), tag != "equal") for tag, i, j, _, _ in codes]
            added = [("".join(after[i:j]), tag != "equal") for tag, _, _, i, j in codes]
            return [Line("removed", removed), Line("added", added)]
    return _whole("removed", [old]) + _whole("added", [new])


def lines_of(text: str) -> list[str]:
    """The lines that are compared: none is blank, or ends in spaces."""
    return [line.rstrip().expandtabs(4) for line in text.splitlines() if line.strip()]


def difference(old: list[str], new: list[str]) -> Iterator[Line]:
    """Nothing at all if they are alike."""
    old, new, shown = old[:MAX_LINES], new[:MAX_LINES], 0
    for group in _Matcher(old, new).get_grouped_opcodes(_CONTEXT):
        if group[0][1] > shown:
            yield Line("gap", [])
        for tag, i, j, k, m in group:
            if tag == "equal":
                yield from _whole("same", old[i:j])
                continue
            pairs = min(j - i, m - k) if max(j - i, m - k) <= 50 else 0
            edited = [_edited(old[i + n], new[k + n]) for n in range(pairs)]
            yield from [pair[0] for pair in edited] + _whole("removed", old[i + pairs : j])
            yield from [pair[1] for pair in edited] + _whole("added", new[k + pairs : m])
        shown = group[-1][2]
    if 0 < shown < len(old):
        yield Line("gap", [])
