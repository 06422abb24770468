"""Figures and captured text, made fit for a person to read."""

import re
from urllib.parse import unquote

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPES = re.compile("(?:%[89a-f][0-9a-f])+", re.I)


def printable(text: str) -> str:
    """Shows control characters as escapes, so that a page's title cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def readable_url(url: str) -> str:
    """A URL with `日` for `%E6%97%A5`. Escapes of ASCII, and of what cannot be seen, stay."""

    def decoded(escapes: re.Match[str]) -> str:
        text = unquote(escapes[0])
        return text if text.isprintable() and "\ufffd" not in text else escapes[0]

    return _ESCAPES.sub(decoded, url)


def human_size(size: float) -> str:
    """Bytes in decimal units, to three figures: `1.23 MB`."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if abs(size) < 999.5:
            return f"{size:.0f} B" if unit == "B" else f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} PB".replace(".0 ", " ")


def human_time(seconds: float) -> str:
    """A duration in the largest unit of which it has at least two: `90 min`."""
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def plural(count: int, noun: str) -> str:
    """`1 page`, or `1,200 pages`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
