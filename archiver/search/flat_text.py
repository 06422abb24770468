"""The text of a page whose tree would be too large to build, read straight from its markup."""

import io
import re

from archiver.web.tags import COMMENT, NAME_ENDS, REST_OF_TAG, SPACE, each_attribute, unescape_text

MAX_NODES = 400_000  # a node takes about 300 bytes
MOST_ATTRIBUTES = 1000  # of one tag: a parser compares each with all before it
FORMATTING = "b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
_REOPENED = {"a", *FORMATTING.split("|")}
INLINE = {*_REOPENED, "abbr", "cite", "label", "mark", "q", "span", "sub", "sup", "time", "wbr"}
_TAG = rf"<(?P<slash>/?)(?P<name>[a-z][^{SPACE}/>]*+)(?P<rest>{REST_OF_TAG})>?"
_MARKUP = re.compile(rf"{_TAG}|<", re.I)
_UNSEEN = rf"<(?P<raw>script|style|title){NAME_ENDS}.*?(?:</(?P=raw){NAME_ENDS}[^>]*+>?|\Z)"
_PIECE = re.compile(
    rf"{_UNSEEN}|{_TAG}|<{COMMENT}|<[!?/][^>]*+>?|(?P<text>.[^<]{{0,65536}}+[^<&]{{0,40}}+)",
    re.I | re.S,
)
_SPACES = re.compile(rf"[{SPACE}\0]+")
_MOST_COPIES = 3  # of one tag that a parser keeps open


def fits_in_a_tree(html: str) -> bool:
    """Whether a parser would make no more than about MAX_NODES elements, attributes and texts.

    A parser copies each formatting element that was left open, attributes and all, into every
    block that follows.
    """
    nodes = copied = 0
    left_open: dict[str, list[tuple[str, int]]] = {name: [] for name in _REOPENED}
    for tag in _MARKUP.finditer(html):
        slash, name, rest = tag.groups("")
        name, weight = name.lower(), 1
        if rest:
            weight += sum(1 for _ in each_attribute(rest))
        if weight > MOST_ATTRIBUTES:
            return False
        if name in _REOPENED:
            same = left_open[name]
            if same and (slash or name == "a"):
                copied -= same.pop()[1]
            if not slash and same[-_MOST_COPIES:].count((rest, weight)) < _MOST_COPIES:
                same.append((rest, weight))
                copied += weight
        elif name not in INLINE:
            nodes += copied
        nodes += 1 if slash else weight + 1
        if nodes > MAX_NODES:
            return False
    return True


def flat_text(html: str) -> str:
    """All the text, with a line for each block. It holds nothing but the result in memory."""
    text, gap = io.StringIO(), ""
    for piece in _PIECE.finditer(html):
        if piece["name"] and piece["name"].lower() not in INLINE:
            gap = "\n"
        elif piece["text"]:
            words = _SPACES.sub(" ", unescape_text(piece["text"]))
            if words.startswith(" "):
                gap = gap or " "
            if words.strip():
                text.write(gap + words.strip(" "))
                gap = " " if words.endswith(" ") else ""
    return text.getvalue().strip()
