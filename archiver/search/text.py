"""The main text of a page, by resiliparse."""

import re
from typing import NamedTuple

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import HTMLTree

from archiver.search.flat_text import FORMATTING, MAX_NODES, fits_in_a_tree, flat_text
from archiver.search.plain_markup import NEVER_NESTS, RAW_TEXT, is_ordinary

_FORMATTING = re.compile(rf"<(/?)(?:{FORMATTING})(?:[\s/][^<>]*+)?>", re.I)
_NESTING = re.compile(rf"<(/?)(?!(?:{NEVER_NESTS})[\s/>])[a-z][^<>]*+(?<!/)>", re.I)
_BLOCK = re.compile(r"<(?!/?(?:script|style|title)[\s>])/?[a-z][^<>]*+>", re.I)
_SELF_CLOSED = re.compile(rf"<({RAW_TEXT})\b([^<>]*+)(?<=/)>", re.I)
# Browsers stop nesting at this depth too. Parsing and the search for the main content take
# quadratic time in it, and the parser copies each open formatting element into each new block.
_MAX_DEPTH = 512
_MAX_FORMATTING = 32


class PageText(NamedTuple):
    """`problem` is `nesting` or `markup` if the page was too deep or large for a tree."""

    text: str
    problem: str | None
    other_text: str | None = None  # the lines that `text` leaves out


def _depth(tags: re.Pattern[str], html: str) -> int:
    """How deep these tags nest. The pattern's one group is the slash of an end tag."""
    depth = deepest = 0
    for slash in tags.findall(html):
        if slash:
            depth = max(depth - 1, 0)
        else:
            depth += 1
            deepest = max(deepest, depth)
    return deepest


def page_text(html: str, *, main: bool = True) -> PageText:
    """With `main`, navigation and footers are left out, unless the page has nothing else."""
    if html.count("<") > MAX_NODES:  # before the passes below, which hold something for each tag
        return PageText(flat_text(html), "markup")
    problem = None
    if not is_ordinary(html, MAX_NODES, _MAX_DEPTH, _MAX_FORMATTING):
        html = _SELF_CLOSED.sub(r"<\1\2></\1>", html)  # in HTML, the rest would be their content
        if _depth(_FORMATTING, html) > _MAX_FORMATTING:
            html = _FORMATTING.sub("", html)
        if _depth(_NESTING, html) > _MAX_DEPTH:
            html, problem = _BLOCK.sub("<br>", html), "nesting"
        if not fits_in_a_tree(html):
            return PageText(flat_text(html), "markup")
    tree = HTMLTree.parse(html)
    options = {"list_bullets": False, "alt_texts": False}
    whole = extract_plain_text(tree, **options).strip()
    text = extract_plain_text(tree, main_content=True, **options).strip() if main else ""
    if not text:
        return PageText(whole, problem)
    # Search needs these too: besides menus, they are sidebars, notes and lists of links.
    kept = {"", *map(str.strip, text.split("\n"))}
    others = [line for line in map(str.strip, whole.split("\n")) if line not in kept]
    return PageText(text, problem, "\n".join(others) or None)
