"""The URLs of a style sheet, by the tokens of CSS Syntax 3."""

import re
from collections.abc import Iterator

from frostwork.encoding import autodetect_encoding, resolve_label
from w3lib.encoding import http_content_type_encoding

from archiver.web.limits import MAX_URL_LENGTH
from archiver.web.srcset import UrlSpan

_SPACE = r"[\t\n\f\r ]"
_HEX = rf"[0-9a-fA-F]{{1,6}}+(?:\r\n|{_SPACE})?+"
_ESCAPE = rf"\\(?:{_HEX}|[^\n\r\f])"
# Any other character is a letter of a name. A class with all of Unicode in it is slow to compile.
_PLAIN_SIGNS = r"\x01-\x20!$%&*+,.:;<=>?\[\]^`{|}~\x7f"
_SIGNS = _PLAIN_SIGNS + r""""'/\\@()"""
_NAME = rf"(?>[^{_SIGNS}]++|{_ESCAPE})++"
_COMMENT = r"/\*.*?(?:\*/|\Z)"
_IN_STRING = rf"\\(?:{_HEX}|\r\n|.|\Z)"
_DOUBLE = rf'(?>[^"\\\n\r\f]++|{_IN_STRING})*+'
_SINGLE = rf"(?>[^'\\\n\r\f]++|{_IN_STRING})*+"

# Passes over all that cannot matter. It matches everywhere, so no text is searched twice.
_TOKEN = re.compile(
    rf"""(?>[{_PLAIN_SIGNS}]++|{_NAME}(?!\()|{_COMMENT}|/|\\(?![^\n\r\f]))*+"""
    rf"""(?:(?P<function>{_NAME})\(|@(?P<rule>(?:{_NAME})?+)|(?P<bracket>[()])"""
    rf"""|"(?P<double>{_DOUBLE})"?|'(?P<single>{_SINGLE})'?|\Z)""",
    re.S,
)
_QUOTE_NEXT = re.compile(rf"""{_SPACE}*+["']""")
_BARE_URL = re.compile(
    rf"""{_SPACE}*+((?>[^"'()\\\x00-\x20\x7f]++|{_ESCAPE})*+){_SPACE}*+(?:\)|\Z)"""
)
_BAD_URL = re.compile(r"(?>[^)\\]++|\\.?)*+\)?", re.S)
_GAP = re.compile(rf"(?>{_SPACE}++|{_COMMENT})*+", re.S)
_PREFIX = re.compile(rf"{_GAP.pattern}(?:{_NAME})?+{_GAP.pattern}", re.S)
_ESCAPED = re.compile(rf"\\(?:({_HEX})|\r\n|[\n\r\f]|(.)|\Z)", re.S)
# Longer text is no URL that could be fetched, and undoing its escapes takes much memory.
_LONGEST_ESCAPED = 8 * MAX_URL_LENGTH
_IMAGE_SETS = ("image-set", "-webkit-image-set")


def decode_sheet(
    data: bytes, content_type: str | None, page_encoding: str | None = None
) -> tuple[str, str]:
    """The text of a style sheet, and its encoding.

    A byte order mark decides, then the header, then `@charset`, and then the page that uses it.
    """
    from tinycss2.bytes import decode_stylesheet_bytes

    text, encoding = decode_stylesheet_bytes(
        data,
        protocol_encoding=resolve_label(http_content_type_encoding(content_type) or ""),
        environment_encoding=resolve_label(page_encoding or "") or autodetect_encoding(data),
    )
    return text, encoding.name


def sheet_text(data: bytes, content_type: str | None, page_encoding: str | None = None) -> str:
    """The text of a style sheet, as `decode_sheet` reads it."""
    return decode_sheet(data, content_type, page_encoding)[0]


def css_urls(text: str) -> Iterator[UrlSpan]:
    """From `url()`, `src()`, `@import` and `image-set()`. A span leaves out the quotes."""
    position = depth = 0
    image_set = -1  # the depth at which a string names an image
    url_at = -1  # where a string would be a URL
    namespace = range(0)  # where a url() would be a mere name
    while (token := _TOKEN.match(text, position)) and (kind := token.lastgroup):
        position = token.end()
        start, end = token.span(kind)
        if kind == "function":
            name = _unescape(token[kind]).lower()
            wanted = start not in namespace
            if name == "url" and not _QUOTE_NEXT.match(text, position):
                bare = _BARE_URL.match(text, position)
                if bare and bare[1] and wanted:
                    yield UrlSpan(_unescape(bare[1]), *bare.span(1))
                position = bare.end() if bare else _skip(_BAD_URL, text, position)
                continue
            depth += 1
            if name in ("url", "src") and wanted:
                url_at = _skip(_GAP, text, position)
            elif name in _IMAGE_SETS:
                image_set = depth
        elif kind == "rule":
            name = _unescape(token[kind]).lower()
            if name == "import":
                url_at = _skip(_GAP, text, position)
            elif name == "namespace":
                namespace = range(position, _skip(_PREFIX, text, position) + 1)
        elif kind == "bracket":
            depth = depth + 1 if token[kind] == "(" else max(depth - 1, 0)
            if depth < image_set:
                image_set = -1
        elif start < end and (start - 1 == url_at or depth == image_set):
            # A string that a line break ends is an error, and browsers drop it.
            closed = end < position or end == len(text)
            if closed:
                yield UrlSpan(_unescape(token[kind]), start, end)


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _unescape(text: str) -> str:
    if "\\" not in text or len(text) > _LONGEST_ESCAPED:
        return text
    return _ESCAPED.sub(_character, text)


def _character(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2] or ""
    code = int(escape[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF else "\ufffd"
