"""HTML's tags, attributes and character references, as the standard's tokeniser reads them.

Link finding and replay both read markup by this grammar, so they agree on what a page holds. No
pattern here backtracks, so the time is linear in the text.
"""

import html
import re
from collections.abc import Container, Iterator
from html.entities import html5

# Repeated groups are atomic because possessive ones alone can mismatch before Python 3.11.5.
SPACE = r"\t\n\f\r "  # for use inside a character class
NAME_ENDS = rf"(?=[{SPACE}/>])"
_NAME = rf"[^{SPACE}/>][^{SPACE}/>=]*+"
_EQUALS = rf"[{SPACE}]*+=[{SPACE}]*+"
_VALUE = rf"""(?:"[^"]*+"?|'[^']*+'?|[^{SPACE}>]*+)"""
ATTRIBUTE = rf"{_NAME}(?>{_EQUALS}{_VALUE}|)"
REST_OF_TAG = rf"(?>[{SPACE}/]*+{ATTRIBUTE})*+[{SPACE}/]*+"  # from its name to its >
COMMENT = r"!--(?:-?>|.*?(?:--!?>|\Z))"  # after its <

# A start tag or a comment. A tag has no `end` if the document stops inside it.
TOKEN = re.compile(
    rf"<(?:(?P<name>[^\W\d][^{SPACE}/>]*+|\?xml-stylesheet)(?P<rest>{REST_OF_TAG})(?P<end>>?)"
    rf"|(?P<comment>{COMMENT}))",
    re.S,
)
_ATTRIBUTE = re.compile(rf"(?P<name>{_NAME})(?:{_EQUALS}(?P<value>{_VALUE}))?")
_REFERENCE = re.compile(r"&(?:#[0-9]{1,32};?|#[xX][0-9a-fA-F]{1,32};?|([a-zA-Z0-9]++;?))")
_STRETCH = re.compile(r".{1,4096}+[^&]*+", re.S)
_LONG_NUMBER = re.compile(r"&#[0-9]{33,}")


def each_attribute(rest: str) -> Iterator[re.Match[str]]:
    """The attributes in the text between a tag's name and its `>`. Each has a group `name`."""
    return _ATTRIBUTE.finditer(rest)


def value_of(attribute: re.Match[str]) -> str:
    """An attribute's value, with its quotes removed and its character references undone."""
    value = attribute["value"] or ""
    if value.startswith(("'", '"')):
        value = value[1:].removesuffix(value[0])
    value = value.replace("\0", "\ufffd")
    if "&" not in value:
        return value
    # In stretches, since `sub` holds an object for each reference until it ends.
    return "".join(_REFERENCE.sub(_referenced, part[0]) for part in _STRETCH.finditer(value))


def attributes_of(rest: str, wanted: Container[str]) -> dict[str, str]:
    """The values of the wanted attributes, by lower-case name. The first of two alike wins."""
    attributes: dict[str, str] = {}
    for attribute in _ATTRIBUTE.finditer(rest):
        name = attribute["name"].lower()
        if name in wanted and name not in attributes:
            attributes[name] = value_of(attribute)
    return attributes


def unescape_text(text: str) -> str:
    """The text between tags, with its character references undone."""
    # Python refuses to convert a number with thousands of digits.
    return html.unescape(_LONG_NUMBER.sub("\ufffd", text)) if "&" in text else text


def _referenced(match: re.Match[str]) -> str:
    """Unlike in text, `&copy=1` and `&region` stay as they are in an attribute."""
    name = match[1]
    if name is None:
        return html.unescape(match[0])
    if not name.endswith(";") and match.string.startswith("=", match.end()):
        return match[0]
    return html5.get(name, match[0])
