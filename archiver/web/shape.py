"""What a page's markup says about the work that its scripts will do."""

import re
from dataclasses import dataclass

from archiver.web.tags import COMMENT, NAME_ENDS, REST_OF_TAG, attributes_of, unescape_text

SHELL_LINKS = 12  # a page with more links than this is no shell
_SHELL_TEXT = 200  # nor is one with more characters
_FIRST_LOOK = 3000  # characters of markup
_MOST_MARKS = 200

_ACTIVE = re.compile(r"<(?:script|i?frame)[\s>]|\son(?:load|error)\s*=", re.I)
_SCRIPT = re.compile(rb"<script", re.I)
_UNSEEN = re.compile(
    rf"<(?:(?P<name>script|style|noscript|template|title){NAME_ENDS}(?P<rest>{REST_OF_TAG})>?"
    rf"(?P<code>.*?)(?:</(?P=name)[^>]*+>?|\Z)|{COMMENT})",
    re.I | re.S,
)
_TAG = re.compile(r"<[a-zA-Z/!?][^>]*+>?")
# An element that a script can find, with nothing in it but perhaps "Loading...".
_PLACE = re.compile(
    r"<(div|main|section|ul|ol|tbody|canvas|[a-z]++-[\w-]*+)\b([^<>]*+)>"
    r"\s*+(?:load[^<]{0,30}+)?</\1>",
    re.I,
)
_MOUNT = re.compile(r"<(?:(?:div|main|section|ul)\s[^<>]{0,500}?\bid=|[a-z]++-)", re.I)
_HOOK = re.compile(r"\s(data-[\w-]++|hx-[\w-]++|on(?:load|error))\s*+=|<(i?frame)[\s>]", re.I)
_LITERAL = re.compile(r""""[^"\n]*+"?|'[^'\n]*+'?|[\d\s,]++""")
_VARYING = re.compile(r"[0-9a-f]{8,}+|\d++")
_RUNS = re.compile(r"(?:module|.*(?:java|ecma)script.*|)", re.I)


@dataclass(frozen=True, slots=True)
class Shape:
    # Its scripts, and the places that they may fill. Pages of one template have the same marks.
    marks: frozenset[str]
    is_active: bool  # it has a script or a frame, so a browser may find more than its markup names


def shape_of(html: str) -> Shape:
    """The time is linear in the page's length."""
    if not _ACTIVE.search(html):
        return Shape(frozenset(), False)
    marks = {_script_mark(found) for found in _UNSEEN.finditer(html) if _is_script(found)}
    markup = _UNSEEN.sub("", html)
    for name, rest in _PLACE.findall(markup):
        names = attributes_of(rest, ("id", "class"))
        if names or name.lower() == "canvas" or "-" in name:
            marks.add(f"<{name.lower()} {_general(names.get('id') or names.get('class', ''))}")
    marks.update((attribute or frame).lower() for attribute, frame in _HOOK.findall(markup))
    return Shape(frozenset(sorted(marks)[:_MOST_MARKS]), True)


def plain_text(html: str) -> str:
    """Roughly what a reader sees with scripts off, with nothing in the place of each tag."""
    return unescape_text(_TAG.sub("", _UNSEEN.sub("", html)))


def is_shell(data: bytes, encoding: str) -> bool:
    """Whether the page has a script, a place for it to fill, and next to no text."""
    if not _SCRIPT.search(data):
        return False
    html = data.decode(encoding, "replace")
    # Most pages show enough text soon, so the rest of a long one need not be read.
    end = _FIRST_LOOK
    while (end := html.find("<", end)) > 0:
        if _text_length(html[:end]) >= _SHELL_TEXT:
            return False
        end *= 3
    if not any(_is_script(found) and _runs(found) for found in _UNSEEN.finditer(html)):
        return False
    length = _text_length(html)
    return length == 0 or (length < _SHELL_TEXT and _MOUNT.search(html) is not None)


def _text_length(html: str) -> int:
    """Not counting white space. It is exact only below `_SHELL_TEXT`."""
    return sum(map(len, plain_text(html).split(maxsplit=_SHELL_TEXT)))


def _is_script(found: re.Match[str]) -> bool:
    return (found["name"] or "").lower() == "script"


def _runs(script: re.Match[str]) -> bool:
    kind = attributes_of(script["rest"], ("type",)).get("type", "")
    return _RUNS.fullmatch(kind[:100].strip()) is not None


def _script_mark(script: re.Match[str]) -> str:
    """Leaves out what differs between the pages of one template: folders, numbers and strings."""
    names = attributes_of(script["rest"], ("src", "type"))
    if source := names.get("src"):
        return "src " + _general(source.partition("?")[0].rpartition("/")[2])
    if not _runs(script):
        return "data " + names["type"][:100]
    return "code " + _LITERAL.sub("", script["code"][:2000])[:300]


def _general(name: str) -> str:
    return _VARYING.sub("0", name[:200])
