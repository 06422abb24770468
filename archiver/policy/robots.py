"""The rules of one robots.txt for one crawler, by RFC 9309."""

import codecs
import math
import re

from protego import Protego

from archiver.web.limits import MAX_ROBOTS_SIZE, MAX_URL_LENGTH

_LINE_BREAK = re.compile(r"\r\n?|\n")
_DIRECTIVE = re.compile(
    r"(user[- ]?agent|allow|dis+al+[oa]w|diasllow|crawl[- ]delay|site-?maps?)\b\s*+:?\s*+(.*)", re.I
)
_PRODUCT = re.compile(r"\*|[\w-]*+")
# Bytes that are not UTF-8, and characters that Python would take for line breaks.
_UNREADABLE = re.compile("[\udc80-\udcff\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")


class Robots:
    """`text` holds only what applies to the token, and `from_text` makes the same rules of it."""

    __slots__ = ("_rules", "crawl_delay", "sitemaps", "text")

    def __init__(self, rules: list[str], sitemaps: list[str]) -> None:
        self.sitemaps = sitemaps
        lines = ["user-agent: *", *rules] if rules else []
        self.text = "\n".join([*lines, *(f"sitemap: {url}" for url in sitemaps)])
        parsed = Protego.parse("\n".join(lines))
        self._rules = parsed if any(rule.startswith("disallow") for rule in rules) else None
        delay = parsed.crawl_delay("*")
        self.crawl_delay = delay if delay is not None and 0 <= delay < math.inf else None

    @classmethod
    def from_response(cls, status: int, body: bytes, token: str) -> "Robots":
        """For a final answer. Anything but 2xx allows all, and so does a page with no rules."""
        if not 200 <= status < 300:
            return cls([], [])
        if len(body) > MAX_ROBOTS_SIZE:  # half a rule would forbid more than the whole one
            body = body[:MAX_ROBOTS_SIZE]
            body = body[: max(body.rfind(b"\n"), body.rfind(b"\r")) + 1]
        if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return cls.from_text(body.decode("utf-16", "replace"), token)
        return cls.from_text(body.decode("utf-8", "surrogateescape"), token)

    @classmethod
    def from_text(cls, text: str, token: str) -> "Robots":
        """Groups are chosen here, because protego lets `scrapy` stand for `scrapy-archiver`."""
        token = _product(token)
        groups: dict[str, list[str]] = {}
        sitemaps: dict[str, None] = {}
        agents: set[str] = set()
        in_rules = False
        for line in _LINE_BREAK.split(text):
            match = _DIRECTIVE.match(line.partition("#")[0].lstrip("\ufeff \t"))
            if match is None:
                continue
            field, value = match[1].lower(), match[2].strip()
            if field.startswith("site"):
                if 0 < len(value) <= MAX_URL_LENGTH:
                    sitemaps[_UNREADABLE.sub(_escaped, value)] = None
            elif field.startswith("user"):
                if in_rules:
                    agents, in_rules = set(), False
                if (agent := _product(value)) in (token, "*"):
                    agents.add(agent)
                    groups.setdefault(agent, [])
            else:
                in_rules = True
                name = {"a": "allow", "c": "crawl-delay", "d": "disallow"}[field[0]]
                for agent in agents if value else ():
                    groups[agent] += [f"{name}: {form}" for form in _spellings(value)]
        return cls(groups.get(token, groups.get("*", [])), list(sitemaps))

    def allows(self, url: str) -> bool:
        if self._rules is None:
            return True
        try:
            return self._rules.can_fetch(url, "*")
        except ValueError:  # urllib refuses a few hosts that browsers accept
            return self._rules.can_fetch("http://host/" + url.split("/", 3)[-1], "*")


def _product(agent: str) -> str:
    match = _PRODUCT.match(agent.strip())
    return match[0].lower() if match else ""


def _spellings(path: str) -> list[str]:
    """A Latin-1 byte stands for itself, and for its character, which links spell in UTF-8."""
    if not _UNREADABLE.search(path):
        return [path]
    as_latin1 = _UNREADABLE.sub(_escaped_as_utf8, path)
    return list(dict.fromkeys([_UNREADABLE.sub(_escaped, path), as_latin1]))


def _escaped(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode("utf-8", "surrogateescape"))


def _escaped_as_utf8(match: re.Match[str]) -> str:
    character = chr(ord(match[0]) - 0xDC00) if match[0] >= "\udc80" else match[0]
    return "".join(f"%{byte:02X}" for byte in character.encode())
