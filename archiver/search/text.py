"""The main text and the language of a page, by resiliparse."""

import re
from typing import NamedTuple

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import HTMLTree
from resiliparse.parse.lang import detect_fast

from archiver.search.flat_text import FORMATTING, MAX_NODES, fits_in_a_tree, flat_text
from archiver.web.tags import NAME_ENDS, REST_OF_TAG

_FORMATTING = re.compile(rf"<(/?)(?:{FORMATTING})(?:[\s/][^<>]*+)?>", re.I)
_NEVER_NESTS = (
    "a|area|base|br|col|dd|dt|embed|hr|img|input|li|link|meta|option|p|param|source|td|th|tr|wbr"
)
_NESTING = re.compile(rf"<(/?)(?!(?:{_NEVER_NESTS})[\s/>])[a-z][^<>]*+(?<!/)>", re.I)
_BLOCK = re.compile(r"<(?!/?(?:script|style|title)[\s>])/?[a-z][^<>]*+>", re.I)
_SELF_CLOSED = re.compile(r"<(script|title|style|textarea|iframe)\b([^<>]*+)(?<=/)>", re.I)
_ROOT = re.compile(rf"<html{NAME_ENDS}{REST_OF_TAG}>", re.I)
_LANGUAGE = re.compile(r"\s*([a-z]{2,3})(?![a-z])", re.I)
# Browsers stop nesting at this depth too. Parsing and the search for the main content take
# quadratic time in it, and the parser copies each open formatting element into each new block.
_MAX_DEPTH = 512
_MAX_FORMATTING = 32
_FEWEST_LETTERS = 100  # a shorter text does not show its language


class PageText(NamedTuple):
    """`problem` is `nesting` or `markup` if the page was too deep or large for a tree."""

    text: str
    language: str | None  # ISO 639
    problem: str | None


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
        return _without_tree(html)
    problem = None
    html = _SELF_CLOSED.sub(r"<\1\2></\1>", html)  # in HTML, the rest would be their content
    if _depth(_FORMATTING, html) > _MAX_FORMATTING:
        html = _FORMATTING.sub("", html)
    if _depth(_NESTING, html) > _MAX_DEPTH:
        html, problem = _BLOCK.sub("<br>", html), "nesting"
    if not fits_in_a_tree(html):
        return _without_tree(html)
    tree = HTMLTree.parse(html)
    options = {"list_bullets": False, "alt_texts": False}
    text = extract_plain_text(tree, main_content=True, **options).strip() if main else ""
    text = text or extract_plain_text(tree, **options).strip()
    return PageText(text, _language(tree, text), problem)


def _without_tree(html: str) -> PageText:
    root, text = _ROOT.search(html[:4096]), flat_text(html)
    return PageText(text, _language(HTMLTree.parse(root[0] if root else ""), text), "markup")


def _language(tree: HTMLTree, text: str) -> str | None:
    """The page's own word, except that templates often say `en` whatever the page holds."""
    root = tree.document.query_selector("html")
    named = _LANGUAGE.match(root.getattr("lang") or root.getattr("xml:lang") or "")
    declared = named[1].lower() if named else None
    sample = text[:20_000]
    if declared not in (None, "en") or sum(map(str.isalpha, sample)) < _FEWEST_LETTERS:
        return declared
    likely = [str(code) for code, _ in detect_fast(sample, n_results=3)]
    return likely[0] if likely and declared not in likely else declared
