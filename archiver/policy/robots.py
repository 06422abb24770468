"""The rules of one robots.txt for one crawler, by RFC 9309.

Damaged files are read as Google's parser reads them: a field may be misspelt or run on
(`Disalow`, `Disallowed`), and a line of two words needs no colon.
"""

import math
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from w3lib.encoding import read_bom

from archiver.web.limits import MAX_ROBOTS_SIZE, MAX_URL_LENGTH
from archiver.web.urls import split_url

_LINE_BREAK = re.compile(r"\r\n?|\n")
# A byte that is not UTF-8, as decoding with `backslashreplace` writes it.
_STRAY_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")
_LINE = re.compile(
    r"(?>\s|\ufeff|\xef\xbb\xbf|\\x[89a-f][0-9a-f])*+"  # byte order marks, whole or not
    r"(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>dis+al+[oa]w|diasllow)"
    r"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site-?map)|(?P<signal>content-signal))[\w-]*+"
    r"(?:(?:\s++|(?=[/*]))(?=[^\s:]\S*+\s*+\Z)|[^:]*+:)",
    re.I,
)
_PRODUCT = re.compile(r"\*(?!\S)|[\w-]*+", re.A)
_LETTERS = re.compile(r"[a-z_-]*+")
_UNRESERVED = string.ascii_letters + string.digits + "-._~"
# An escape, or a character that is compared as one. `*` and `$` mean something else in a rule,
# and browsers escape `'` in a query.
_TO_RESPELL = re.compile(r"%[0-9a-fA-F]{2}|[^\w.~:/?\[\]@!&()+,;=-]", re.A)


class _Rule(NamedTuple):
    """One `Allow` or `Disallow` line, with its path cut at each `*`."""

    allows: bool
    start: str
    later: tuple[str, ...]
    anchored: bool  # it ends in `$`

    @classmethod
    def of(cls, allows: bool, path: str) -> "_Rule":
        start, *later = map(_comparable, path.removesuffix("$").split("*"))
        return cls(allows, start, tuple(later), path.endswith("$"))

    @property
    def path(self) -> str:
        return "*".join((self.start, *self.later)) + ("$" if self.anchored else "")

    def matches_rest(self, path: str) -> bool:
        """For a path that begins with `start`. Taking each piece's first place never misses."""
        at = len(self.start)
        if not self.later:
            return not self.anchored or at == len(path)
        for piece in self.later:
            found = path.find(piece, at)
            if found < 0:
                return False
            at = found + len(piece)
        return not self.anchored or path.endswith(self.later[-1])


class Robots:
    """`text` holds only what applies to the token, and `from_text` makes the same rules of it."""

    __slots__ = ("_rules", "crawl_delay", "sitemaps", "text")

    def __init__(
        self, rules: list[_Rule], sitemaps: list[str], crawl_delay: float | None = None
    ) -> None:
        # The longest rule that matches decides, and of two as long, the one that allows.
        self._rules = sorted(set(rules), key=lambda r: (len(r.path), r), reverse=True)
        self.sitemaps = sitemaps
        self.crawl_delay = crawl_delay
        lines = [f"{'allow' if r.allows else 'disallow'}: {r.path}" for r in self._rules]
        if crawl_delay is not None:
            lines.append(f"crawl-delay: {crawl_delay}")
        if lines:
            lines.insert(0, "user-agent: *")
        self.text = "\n".join([*lines, *(f"sitemap: {url}" for url in sitemaps)])

    @classmethod
    def from_response(cls, status: int, body: bytes, token: str) -> "Robots":
        """For a final answer. Anything but 2xx allows all, and so does a page with no rules."""
        return cls.from_text(robots_text(body) if 200 <= status < 300 else "", token)

    @classmethod
    def from_text(cls, text: str, token: str) -> "Robots":
        """The rules of the groups that name the token or, if none does, of those for `*`."""
        token = _product(token)
        rules: dict[str, list[_Rule]] = {}
        delays: dict[str, float] = {}
        sitemaps: dict[str, None] = {}
        # Only a rule ends a group's list of agents. A delay, which the RFC does not know, is
        # meant for the agents right above it, and not for others that join the group later.
        group: set[str] = set()
        just_named: set[str] = set()
        after_rule = after_delay = False
        for field, value in _fields(text):
            if field == "agent":
                if after_rule:
                    group = set()
                if after_rule or after_delay:
                    just_named = set()
                after_rule = after_delay = False
                if agent := _agent_among(value, token):
                    group.add(agent)
                    just_named.add(agent)
                    rules.setdefault(agent, [])
            elif field == "sitemap":
                if 0 < len(value) <= MAX_URL_LENGTH:
                    sitemaps[_STRAY_BYTE.sub(_as_escape, value)] = None
            elif field == "delay":
                after_delay = True
                if (seconds := _seconds(value)) is not None:
                    delays |= dict.fromkeys(just_named, seconds)
            elif field != "signal":
                after_rule = True
                for agent in group:
                    rules[agent] += [_Rule.of(field == "allow", p) for p in _spellings(value)]
        chosen = token if token in rules else "*"
        return cls(rules.get(chosen, []), list(sitemaps), delays.get(chosen))

    def allows(self, url: str) -> bool:
        """Whether the URL may be fetched. robots.txt itself always may."""
        if not self._rules:
            return True
        path = _comparable(_path_of(url.partition("#")[0]))
        for rule in self._rules:
            if path.startswith(rule.start) and rule.matches_rest(path):
                return rule.allows or path == "/robots.txt"
        return True


def robots_text(body: bytes) -> str:
    """As much of a file as is read."""
    if len(body) > MAX_ROBOTS_SIZE:  # half a rule would forbid more than the whole one
        body = body[:MAX_ROBOTS_SIZE]
        body = body[: max(body.rfind(b"\n"), body.rfind(b"\r")) + 1]
    return body.decode(read_bom(body)[0] or "utf-8", "backslashreplace")


def only_under(pattern: str) -> Robots:
    """Rules that forbid just the URLs that a rule's path, such as `/news/*.html`, matches."""
    return Robots([_Rule.of(False, path) for path in _spellings(pattern)], [])


def named_agents(text: str) -> set[str]:
    """The product tokens of the `User-agent` lines, in lower case."""
    return {_product(value) for field, value in _fields(text) if field == "agent"}


def content_signals(text: str) -> Iterator[tuple[set[str], str]]:
    """The value of each `Content-Signal` line, with the agents of its group. It may have none."""
    group: set[str] = set()
    after_rule = False
    for field, value in _fields(text):
        if field == "agent":
            if after_rule:
                group, after_rule = set(), False
            group.add(_product(value))
        elif field != "sitemap":
            after_rule = True
            if field == "signal":
                yield group, value


def _fields(text: str) -> Iterator[tuple[str, str]]:
    """The name of `_LINE`'s group, and the value, for each line that is understood."""
    for line in _LINE_BREAK.split(text):
        line = line.partition("#")[0].partition("\0")[0]
        if (match := _LINE.match(line)) and match.lastgroup:
            yield match.lastgroup, line[match.end() :].strip()


def _product(agent: str) -> str:
    match = _PRODUCT.match(agent.strip())
    return match[0].lower() if match else ""


def _agent_among(value: str, token: str) -> str | None:
    """The token or `*`, if the value of a `User-agent` line names it. A version may follow."""
    product = _product(value)
    if product in (token, "*"):
        return product
    letters = _LETTERS.match(product)
    return token if letters and letters[0] == token else None


def _seconds(value: str) -> float | None:
    try:
        seconds = float(value)
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None


def _path_of(url: str) -> str:
    """The path and the query."""
    rest = split_url(url)[3]
    return rest if rest.startswith("/") else f"/{rest}"


def _spellings(path: str) -> set[str]:
    """The ways in which a link may write what a rule names. An empty rule names nothing."""
    if not path:
        return set()
    # A Latin-1 byte stands for itself, and for its character, which links spell in UTF-8.
    forms = {_STRAY_BYTE.sub(_as_escape, path), _STRAY_BYTE.sub(_as_latin1, path)}
    before, mark, query = path.partition("?")
    if "://" in query:  # the RFC's own example: a URL in a query matches its escaped form
        forms.add(before + mark + query.replace(":", "%3A").replace("/", "%2F"))
    return forms


def _as_escape(stray: re.Match[str]) -> str:
    return f"%{stray[1].upper()}"


def _as_latin1(stray: re.Match[str]) -> str:
    return chr(int(stray[1], 16))


def _comparable(text: str) -> str:
    """One spelling for paths that mean the same. `%2F` and `/`, or `%3F` and `?`, do not."""
    return _TO_RESPELL.sub(_respelt, text)


def _respelt(match: re.Match[str]) -> str:
    found = match[0]
    if len(found) == 1:
        return "".join(f"%{byte:02X}" for byte in found.encode("utf-8", "replace"))
    character = chr(int(found[1:], 16))
    return character if character in _UNRESERVED else found.upper()
