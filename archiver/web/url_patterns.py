"""Groups URLs that one piece of a site's code has made, so that a trap stands out."""

import re

from archiver.web.urls import split_url

_MOST_SEGMENTS = 4
_MOST_PARAMETERS = 6
_NUMBER = re.compile(r"\d+")
_ID = re.compile(r"(?=[^/]*\d)[0-9a-fA-F-]{16,}")
_EXTENSION = re.compile(r"\.[a-zA-Z]\w{0,4}$")
_WILDCARDS = {"#": r"\d+", "*": "[^/?]*", "…": "[^?]*"}
_IN_A_QUERY = _WILDCARDS | {"*": "[^&]*", "…": ".*"}


def pattern_of(url: str) -> str:
    """Such as `example.org/calendar/#/#?view=*`: `#` is a number, `*` a name and `…` the rest."""
    _, host, port, rest = split_url(url)
    path, has_query, query = rest.partition("?")
    *folders, last = path.split("/")
    segments = [_general(folder) for folder in folders[: _MOST_SEGMENTS + 1]]
    if len(folders) > _MOST_SEGMENTS:
        segments.append("…")
    elif has_query or not last or _NUMBER.fullmatch(last):
        segments.append(_general(last))
    else:
        extension = _EXTENSION.search(last)
        segments.append("*" + (extension[0] if extension else ""))
    site = f"{host}:{port}" if port else host
    return site + "/".join(segments) + (f"?{_general_query(query)}" if has_query else "")


def _general(segment: str) -> str:
    return "*" if _ID.fullmatch(segment) or "%" in segment else _NUMBER.sub("#", segment)


def _general_query(query: str) -> str:
    pairs = [pair.partition("=") for pair in query.split("&", _MOST_PARAMETERS)]
    names = [f"{_general(name)}=*" if equals else "*" for name, equals, _ in pairs]
    return "&".join(names[:_MOST_PARAMETERS] + ["…"] * (len(names) > _MOST_PARAMETERS))


def regex_of(pattern: str) -> str:
    """A regular expression for `--exclude` that finds the URLs of a pattern."""
    path, has_query, query = pattern.partition("?")
    return f"://{_escaped(path, _WILDCARDS)}{re.escape(has_query)}{_escaped(query, _IN_A_QUERY)}$"


def _escaped(text: str, wildcards: dict[str, str]) -> str:
    return "".join(wildcards.get(c) or (c if c in "-&" else re.escape(c)) for c in text)
