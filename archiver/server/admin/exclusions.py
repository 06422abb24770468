"""Patterns of `exclude`, which people mostly write as a plain part of an address."""

import re
from urllib.parse import quote

from archiver.config.settings import DECLARED, parse_value
from archiver.display import readable_url
from archiver.errors import UsageError
from archiver.patterns import Pattern

_ESCAPE = re.compile(r"\\(\W)")
_AS_THEY_ARE = "".join(map(chr, range(0x21, 0x7F)))


def pattern_for(text: str) -> str:
    """The expression that finds this text. A crawl has `日` as `%E6%97%A5`."""
    return re.escape(quote(text, _AS_THEY_ARE, errors="replace"))


def text_in(pattern: str) -> str | None:
    """The reverse of `pattern_for`. None if the pattern is more than plain text."""
    text = readable_url(_ESCAPE.sub(r"\1", pattern))
    return text if pattern_for(text) == pattern else None


def checked(pattern: str) -> str:
    """Raises UsageError unless it is a regular expression that leaves something in."""
    (found,) = parse_value(DECLARED["exclude"], [pattern], "a pattern")
    if Pattern(found).search(""):
        raise UsageError(f"The pattern {pattern} would leave every address out.")
    return str(found)
