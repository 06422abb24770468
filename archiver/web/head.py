"""The status line and header fields of an HTTP response, read as leniently as browsers do."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC
from fnmatch import fnmatchcase

# Browsers take any version, and pass over four stray bytes before it.
START_OF_HEAD = re.compile(rb"(?:.{0,4}?(?=HTTP[/\s])|(?=ICY[ \t]))", re.I | re.S)
_STATUS_LINE = re.compile(
    r"[ \t]*+(HTTP(?:/\S*+|(?!\S))|ICY(?!\S))[ \t]*+(?:0*([0-9]{1,3})(?![0-9]))?[ \t]*+(.*)", re.I
)
_MEDIA_TYPE = re.compile(r"[a-z0-9][\w.+!#$&^-]{0,126}/[\w.+!#$&^-]{1,127}", re.A)
_FROM_THE_START = re.compile(r"bytes[ =]*0-([0-9]{1,19}) */ *([0-9]{1,19})", re.I)
END_OF_HEAD = re.compile(rb"\n\r?\n")


@dataclass(slots=True)
class Head:
    """Text is Latin-1, so `value.encode("latin-1")` gives back the bytes that were sent."""

    version: str
    status: int
    reason: str
    fields: list[tuple[str, str]]
    implied: bool = False  # the server sent only a body, as in HTTP/0.9
    _by_name: dict[str, list[str]] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        self._by_name = {name.lower(): [value] for name, value in self.fields}
        if len(self._by_name) < len(self.fields):  # a name is repeated
            self._by_name = {}
            for name, value in self.fields:
                self._by_name.setdefault(name.lower(), []).append(value)

    def has_any(self, names: Iterable[str]) -> bool:
        """Whether it has a field with one of these names, which are in lower case."""
        return not self._by_name.keys().isdisjoint(names)

    def get(self, name: str) -> str | None:
        """The first value of a field. `name` is in lower case."""
        values = self._by_name.get(name)
        return values[0] if values else None

    def get_all(self, name: str) -> list[str]:
        """Every value of a field, in the order sent. `name` is in lower case."""
        return [*self._by_name.get(name, ())]

    @property
    def is_interim(self) -> bool:
        """Whether the real answer is still to come, as after `100 Continue`."""
        return self.status // 100 == 1 and self.status != 101

    @property
    def is_partial(self) -> bool:
        """Whether it is a 206 whose range is less than the whole file."""
        if self.status != 206:
            return False
        whole = _FROM_THE_START.fullmatch(self.get("content-range") or "")
        return whole is None or int(whole[1]) + 1 != int(whole[2])

    @property
    def content_type(self) -> str | None:
        """The last one sent, which is the one that browsers use."""
        values = self._by_name.get("content-type")
        return values[-1] if values else None

    @property
    def content_encoding(self) -> str:
        """All the codings, in the order in which they were applied."""
        return ", ".join(self._by_name.get("content-encoding", ()))


def parse_head(raw: bytes) -> Head | None:
    """None if `raw` does not begin with a status line. One with no code stands for 200.

    A lone CR also ends a line, and lines with no colon are passed over.
    """
    first, *lines = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n").decode("latin-1").split("\n")
    match = _STATUS_LINE.match(first)
    if match is None:
        return None
    return Head(match[1], int(match[2] or 200), match[3], parse_fields(lines))


def implied_head(mime: str) -> Head:
    """What a browser assumes of an answer that is only a body."""
    return Head("HTTP/0.9", 200, "OK", [("Content-Type", mime)], implied=True)


def parse_fields(lines: list[str]) -> list[tuple[str, str]]:
    """Names and values, with folded lines joined."""
    fields: list[tuple[str, str]] = []
    folded: dict[int, list[str]] = {}
    for line in lines:
        if line[:1] in (" ", "\t") and fields:
            folded.setdefault(len(fields) - 1, []).append(line.strip(" \t\r"))
            continue
        name, colon, value = line.partition(":")
        if colon and name:
            fields.append((name.rstrip(" \t"), value.strip(" \t\r")))
    for index, more in folded.items():
        name, value = fields[index]
        fields[index] = (name, " ".join(filter(None, [value, *more])))
    return fields


def media_type(content_type: str | None) -> str | None:
    """`text/html` for `Text/HTML; charset=x`, and None for what is no media type."""
    match = _MEDIA_TYPE.match(content_type.strip().lower()) if content_type else None
    return match[0] if match else None


def http_time(text: str | None) -> float | None:
    """The Unix time of a date in a header field. None if it is no date."""
    from email.utils import parsedate_to_datetime  # slow to load, and few commands need it

    try:
        time = parsedate_to_datetime(text or "")
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError, IndexError):
        return None


def is_among(mime: str | None, patterns: tuple[str, ...]) -> bool:
    """Patterns are media types that may hold a *."""
    if not patterns:
        return False
    return any(fnmatchcase(mime or "application/octet-stream", pattern) for pattern in patterns)
