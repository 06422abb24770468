"""The chunks that a webpack or Rspack build can load. No script is run.

Its runtime has a function from a chunk's id to its file, which lists the ids that there are:

    r.u = e => "static/js/" + ({7: "about"}[e] || e) + "." + {7: "3f2a", 9: "c01d"}[e] + ".js"

The few kinds of expression that such a function has are read here, and worked out for each id.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

_GAP = r"(?>\s++|//[^\n]*+|/\*[^/]*+/)*+"
_NAME = r"[\w$]{1,40}+"
_STRING = r""""[^"\\\n]*+"|'[^'\\\n]*+'|`[^`\\$]*+`"""
_NUMBER = r"\d{1,16}+(?:e\d)?+"  # a minifier writes 6000 as 6e3
# `u` names scripts, and the other two style sheets.
_FUNCTION = re.compile(
    rf"\.(?:u|miniCssF|k) ?= ?(?:function ?)?\(?({_NAME})\)? ?(?:=> ?)?(?:\{{{_GAP}return\b)?"
)
# In webpack 4 the function has no such name, and adds the public path itself.
_OLD_FUNCTION = re.compile(rf"function[ \w]{{0,20}}\(({_NAME})\) ?\{{\s*+return {_NAME}\.p ?\+")
# If all style sheets have one hash, as when there is one sheet, only their loader lists the ids.
_WITH_SHEETS = re.compile(r'\.miniCss ?= ?.{0,200}?\{((?:"?[\w-]++"?:1,?)++)\}', re.S)
_TOKEN = re.compile(rf"{_GAP}({_STRING}|{_NUMBER}|{_NAME}|===|\|\||[-+?:,;(){{}}\[\]])")
_FIXED_PATH = re.compile(r"""\.p ?= ?["'`]((?:https?:)?/[^"'`\\$\s]{0,500}+)["'`][,;)}\n]""")
_PATH_FROM_SCRIPT = re.compile(r"""\.p ?= ?[^;\n]{1,150}?\+ ?["'`]((?:\.\./){1,9}+)["'`]""")
_FILE = re.compile(r"[^?]{1,500}\.(?:m?js|css)(?:\?.{0,200})?")
_MOST_FUNCTIONS = 200  # minified code has other functions named `u`
_RUNTIME_SIZE = 30_000  # characters
_MOST_TERMS = 40  # for one id, which keeps the time linear
_MOST_NESTING = 20

# An expression's value for a chunk's id. None stands for `undefined` and for `false`.
Expression = Callable[[str], str | None]


def chunk_files(script: str) -> Iterator[str]:
    """The path of each chunk, which goes after the build's public path."""
    for start in (_FUNCTION, _OLD_FUNCTION):
        yield from _files_of(islice(start.finditer(script), _MOST_FUNCTIONS), script)


def _files_of(functions: Iterator[re.Match[str]], script: str) -> Iterator[str]:
    read_to = 0
    for found in functions:
        if found.start() < read_to:
            continue
        reader = _Reader(script, found.end(), parameter=found[1])
        with suppress(_OtherCodeError):
            file_of = reader.expression()
            ids = [*reader.ids]
            if not ids and found[0].startswith(".miniCssF"):
                ids = _ids_with_sheets(script[reader.at : reader.at + _RUNTIME_SIZE])
            for chunk in ids:
                if (file := file_of(chunk)) and _FILE.fullmatch(file):
                    yield file
        read_to = reader.at


def _ids_with_sheets(runtime: str) -> list[str]:
    found = _WITH_SHEETS.search(runtime)
    keys = [pair.partition(":")[0] for pair in found[1].split(",") if pair] if found else []
    return [_key(key) for key in keys if key]


def public_path(script: str) -> str | None:
    """The folder of the chunks as an href, if the script states it."""
    found = _FIXED_PATH.search(script) or _PATH_FROM_SCRIPT.search(script)
    return found[1] if found else None


class _OtherCodeError(Exception):
    """The function is not one that names chunks."""


class _Reader:
    def __init__(self, script: str, at: int, parameter: str) -> None:
        self.ids: dict[str, None] = {}  # those that it has met, in order
        self.at = at
        self._script, self._parameter = script, parameter
        self._terms = self._nesting = 0

    def expression(self) -> Expression:
        """With any number of `7 === e ? a :` before it."""
        self._nesting += 1
        if self._nesting > _MOST_NESTING:
            raise _OtherCodeError
        cases: dict[str, Expression] = {}
        while (chunk := self._comparison()) is not None:
            self.ids[chunk] = None
            cases.setdefault(chunk, self.expression())
            self._expect(":")
            if self._nesting == 1:  # no other id comes to these terms
                self._terms = 0
        first = self._sum()
        second = self._sum() if self._take("||") else None
        self._nesting -= 1

        def value(chunk: str) -> str | None:
            if chunk in cases:
                return cases[chunk](chunk)
            return first(chunk) if second is None else first(chunk) or second(chunk)

        return value

    def _comparison(self) -> str | None:
        """Passes `7 === e ?` and gives the id, or else stays where it is."""
        start, left = self.at, self._next()
        if self._take("==="):
            right = self._next()
            self._expect("?")
            return _literal(right if left == self._parameter else left)
        self.at = start
        return None

    def _sum(self) -> Expression:
        terms = [self._term()]
        while self._take("+"):
            terms.append(self._term())

        def value(chunk: str) -> str | None:
            parts = [term(chunk) for term in terms]
            return None if None in parts else "".join(filter(None, parts))

        return value

    def _term(self) -> Expression:
        self._terms += 1
        if self._terms > _MOST_TERMS:
            raise _OtherCodeError
        token = self._next()
        if token == self._parameter:
            return lambda chunk: chunk
        if token == "{":
            return self._look_up(is_in_brackets=False)
        if token != "(":
            text = _literal(token)
            return lambda _: text
        start = self.at
        if self._take("{") and self._is_table_closed_by_bracket():
            return self._look_up(is_in_brackets=True)
        self.at = start
        inner = self.expression()
        self._expect(")")
        return inner

    def _is_table_closed_by_bracket(self) -> bool:
        """Tells `({…})[e]` from `({…}[e] || e)`. A table holds no brace."""
        return self._script.startswith("})", self._script.find("}", self.at))

    def _look_up(self, *, is_in_brackets: bool) -> Expression:
        table = {}
        while not self._take("}"):
            key = self._next()
            self._expect(":")
            table[_key(key)] = _literal(self._next())
            self._take(",")
        for token in (")",) * is_in_brackets + ("[", self._parameter, "]"):
            self._expect(token)
        self.ids.update(dict.fromkeys(table))
        return table.get

    def _next(self) -> str:
        found = _TOKEN.match(self._script, self.at)
        if found is None:
            raise _OtherCodeError
        self.at = found.end()
        return found[1]

    def _take(self, token: str) -> bool:
        found = _TOKEN.match(self._script, self.at)
        if found is None or found[1] != token:
            return False
        self.at = found.end()
        return True

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise _OtherCodeError


def _key(token: str) -> str:
    return token if token.isidentifier() else _literal(token)


def _literal(token: str) -> str:
    if token[0] in "\"'`" and len(token) < 1000:
        return token[1:-1]
    if re.fullmatch(_NUMBER, token, re.A):
        digits, _, zeros = token.partition("e")
        return digits + "0" * int(zeros or 0)
    raise _OtherCodeError
