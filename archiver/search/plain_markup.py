"""Tells quickly that a page is too ordinary for its tree to be deep or large.

The exact checks in `text.py` and `flat_text.py` take longer than making the tree, so they are kept
for the pages that do not pass here. Each tag becomes a sign or two, and the string is judged.
"""

import re
from functools import lru_cache
from itertools import accumulate
from string import ascii_lowercase

from archiver.search.flat_text import FORMATTING, INLINE, MOST_ATTRIBUTES
from archiver.web.tags import REST_OF_TAG, SPACE, each_attribute

NEVER_NESTS = (
    "a|area|base|br|col|dd|dt|embed|hr|img|input|li|link|meta|option|p|param|source|td|th|tr|wbr"
)
RAW_TEXT = "script|title|style|textarea|iframe"
_FEW = 5  # attributes
_USUAL = rf'(?: [a-z-]++="[^"<]*+"){{0,{_FEW}}}+>'
# Half of a page's tags are of elements like these, which hold only text and so change nothing.
_LEAF = "|".join(rf"{name}{_USUAL}[^<]*+</{name}>" for name in ("span", "a", "code"))
# Gives the name of an end tag or of a usual start tag, all of any other tag, and "" for a comment.
_TAG = re.compile(
    rf"(?>[^<]*+<(?:{_LEAF}))*+[^<]*+"
    rf"(?:<(/?[a-z][a-z0-9]*+(?={_USUAL})|/?[a-zA-Z][^{SPACE}/>]*+{REST_OF_TAG}|)|\Z)"
)
_NAME = re.compile(rf"(/?)([^{SPACE}/>]*+)(.*)", re.S)
_RAW_TEXT = frozenset(RAW_TEXT.split("|"))
_FLAT = frozenset(NEVER_NESTS.split("|"))
# A formatting element opens as a small letter and closes as its capital. A block is a bar, and
# `<script/>` or the like, which must be mended, is an exclamation mark.
_LETTERS = dict(zip(("a", *FORMATTING.split("|")), ascii_lowercase, strict=False))
_CLOSED_AT_ONCE = re.compile("|".join(letter + letter.upper() for letter in _LETTERS.values()))
_PASSES = 3  # how deep formatting elements nest in an ordinary page
_CACHED = 200  # characters of the longest tag that is worth remembering


def _judge(tag: str) -> tuple[str, int, int]:
    """A tag's sign, what it adds to the depth, and at most how many attributes it has."""
    found = _NAME.match(tag)
    assert found
    is_end, name, rest = bool(found[1]), found[2].lower(), found[3]
    sign = "" if name in INLINE else "|"
    if name in _LETTERS:
        sign = _LETTERS[name].upper() if is_end else _LETTERS[name]
    elif name in _RAW_TEXT and rest.endswith("/"):
        sign = "!"
    step = 0 if not name or name in _FLAT or rest.endswith("/") else -1 if is_end else 1
    return sign, step, max(_FEW, sum(1 for _ in each_attribute(rest)))


_cached_judge = lru_cache(maxsize=4096)(_judge)


def is_ordinary(html: str, max_nodes: int, max_depth: int, max_formatting: int) -> bool:
    """True only if the page is within these limits. False says nothing."""
    tags = _TAG.findall(html)
    signs, steps = {}, {}
    heaviest = heaviest_copied = _FEW
    for tag in set(tags):
        judge = _cached_judge if len(tag) <= _CACHED else _judge
        signs[tag], steps[tag], attributes = judge(tag)
        heaviest = max(heaviest, attributes)
        if signs[tag].islower():
            heaviest_copied = max(heaviest_copied, attributes)
    depths = [0, *accumulate(map(steps.__getitem__, tags))]
    left = "".join(map(signs.__getitem__, tags))
    for _ in range(_PASSES):
        left = _CLOSED_AT_ONCE.sub("", left)
    # These may be open when a block begins, and be copied into it. An anchor ends the one before.
    left_open = sum(map(left.count, _LETTERS.values())) - left.count("a")
    copied = (left_open + ("a" in left)) * (heaviest_copied + 1)
    return (
        "!" not in left
        and heaviest <= MOST_ATTRIBUTES
        and max(depths) - min(depths) < max_depth
        and left_open + _PASSES < max_formatting
        and html.count("<") * (heaviest + 2) + left.count("|") * copied <= max_nodes
    )
