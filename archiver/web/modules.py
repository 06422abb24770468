"""The modules that a script imports by a fixed address. No script is run.

Two fast searches find what looks like an import, and most scripts have none. Only the text before
the last of those is then tokenised, to drop the ones inside a comment or a string.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from heapq import merge

# A comment here has no `*`, so that no text is searched twice.
_GAP = rb"(?>\s++|/\*[^*]*+\*/)*+"
# A bare name such as `react` is no address. Only an import map gives it one.
_ADDRESS = rb"""((?:\.{0,2}/|https?:)[^"'`\\\n]*+)"""
_IMPORT = re.compile(
    rb"import(?<![\w$.]import)" + _GAP + rb"""(?:["']""" + _ADDRESS + rb"""["']"""
    rb"|\(" + _GAP + rb"""["'`]""" + _ADDRESS + rb"""["'`]\s*+[,)])"""
)
# Outside comments and strings, only an import or an export has a string right after `from`.
_FROM = re.compile(rb"from(?<![\w$.]from)" + _GAP + rb"""["']""" + _ADDRESS + rb"""["']""")

_STRING = rb""""(?>[^"\\\n]++|\\\r?.)*+"|'(?>[^'\\\n]++|\\\r?.)*+'"""
_CODE = re.compile(rb"""(?>[^"'`/]++|""" + _STRING + rb")*+", re.S)
_CODE_IN_TEMPLATE = re.compile(rb"""(?>[^"'`/{}]++|""" + _STRING + rb")*+", re.S)
_STRING_OR_COMMENT = re.compile(_STRING + rb"""|(?:["']|//)[^\n]*+|/\*.*?(?:\*/|\Z)""", re.S)
_TEMPLATE_TEXT = re.compile(rb"(?>[^`\\$]++|\\.|\$(?!\{))*+(`|\$\{|)", re.S)
_REGEXP = re.compile(rb"/(?>[^/\\\[\n]++|\\.|\[(?>[^\]\\\n]++|\\.)*+\]?)*+(/?)")
_BEFORE_REGEXP = (
    *(bytes([sign]) for sign in b"(,=:[!&|?{};+-*%>~^"),
    *(b"return", b"typeof", b"case", b"else", b"void", b"yield", b"await", b"throw"),
)


def imported_urls(script: bytes) -> Iterator[str]:
    """The addresses in `import` and `export … from`, and in `import()` of a plain string."""
    scanner = Scanner(script)
    for match in merge(_IMPORT.finditer(script), _FROM.finditer(script), key=re.Match.start):
        address = match[match.lastindex or 1]
        if b"${" not in address and scanner.is_code(match.start()):
            yield address.decode("utf-8", "replace")


def mapped_urls(import_map: str) -> Iterator[str]:
    """The modules that an import map names. It may also name folders, which are no modules."""
    with suppress(ValueError, RecursionError, AttributeError):  # browsers ignore such a map too
        found = json.loads(import_map)
        for table in (found.get("imports", {}), *found.get("scopes", {}).values()):
            for url in table.values():
                if isinstance(url, str) and url and not url.endswith("/"):
                    yield url


class Scanner:
    """Goes through a script once, from its start, and tells code from text."""

    def __init__(self, script: bytes) -> None:
        self._script = script
        self._at = 0  # always in code
        self._braces: list[int] = []  # how many are open in each `${…}` that we are inside
        self._no_regexp_before = 0

    def is_code(self, position: int) -> bool:
        """False inside a comment, string, template or regular expression. Ask in rising order."""
        while self._at < position:
            code = _CODE_IN_TEMPLATE if self._braces else _CODE
            self._at = _end(code.match(self._script, self._at, position))
            if self._at < position:
                self._pass_token()
        return self._at == position

    def _pass_token(self) -> None:
        sign = self._script[self._at : self._at + 1]
        if text := _STRING_OR_COMMENT.match(self._script, self._at):
            self._at = text.end()
        elif sign == b"/":
            self._pass_slash()
        elif sign == b"`":
            self._pass_template_text()
        elif sign == b"}" and self._braces[-1] == 0:
            self._braces.pop()
            self._pass_template_text()
        else:
            self._braces[-1] += 1 if sign == b"{" else -1
            self._at += 1

    def _pass_template_text(self) -> None:
        text = _TEMPLATE_TEXT.match(self._script, self._at + 1)
        self._at = _end(text)
        if text and text[1] == b"${":
            self._braces.append(0)

    def _pass_slash(self) -> None:
        """Only a parser can be sure whether it divides, but the token before it nearly tells."""
        at = self._at
        self._at += 1
        before = self._script[max(at - 200, 0) : at].rstrip()
        if at < self._no_regexp_before or before.endswith((b"++", b"--")):
            return
        if not before or before.endswith(_BEFORE_REGEXP):
            regexp = _REGEXP.match(self._script, at)
            if regexp and regexp[1]:
                self._at = regexp.end()
            else:
                self._no_regexp_before = _end(regexp)


def _end(match: re.Match[bytes] | None) -> int:
    assert match is not None  # these patterns match anywhere
    return match.end()
