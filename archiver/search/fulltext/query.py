"""Reads what somebody typed into a search box. Nothing that can be typed is a syntax error."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import NamedTuple

from archiver.capture import HTML
from archiver.catalog.filters import Given, build_query
from archiver.catalog.query import each
from archiver.errors import UsageError
from archiver.search.fulltext.words import fold_url, words_of
from archiver.search.media_types import PDF, PLAIN, UNTYPED
from archiver.times import parse_time
from archiver.web.urls import host_of, normalize

MOST_CHARACTERS = 2000
MOST_TERMS = 64

_QUOTES = '"“”„‟«»「」『』＂'
_PIECE = re.compile(
    rf"""(?P<minus>(?<!\S)-(?=[\w{_QUOTES}]))?
    (?:(?P<name>[a-zA-Z]+):(?=\S))?
    (?:[{_QUOTES}](?P<quoted>[^{_QUOTES}]*)[{_QUOTES}]|(?P<bare>[^\s{_QUOTES}]+))""",
    re.VERBOSE,
)
_FIELDS = {name: name for name in ("site", "collection", "crawl", "language", "type", "status")}
_FIELDS |= {"domain": "site", "lang": "language", "mime": "type", "filetype": "type"}
# Of the files that name no type, only PDFs are in an index.
_TYPES = {"pdf": (*PDF, *UNTYPED), "html": tuple(HTML), "text": PLAIN, "txt": PLAIN}
_EXAMPLES = {"site": "example.org", "language": "de", "type": "pdf or text/*", "status": "404"}
_INSTANT = timedelta(microseconds=1)

Period = tuple[datetime | None, datetime | None]  # both ends are included


class Term(NamedTuple):
    """Words that must stand together, in a page's title or text, or else in its URL."""

    words: tuple[str, ...]  # none if only the URL counts
    in_url: tuple[str, ...]
    excluded: bool = False


class Filter(NamedTuple):
    """A capture must have one of the values, or with `excluded` none of them."""

    field: str  # site, collection, crawl, language, type or status
    values: tuple[str, ...]  # a site includes those below it, and a type may end in *
    excluded: bool = False


@dataclass(frozen=True)
class Search:
    """A capture matches if it passes every part."""

    terms: tuple[Term, ...] = ()
    filters: tuple[Filter, ...] = ()
    periods: tuple[tuple[Period, ...], ...] = ()  # it must lie in one period of each group
    errors: bool = False  # whether error pages and redirects may match

    @property
    def is_empty(self) -> bool:
        """Whether it asks for nothing, as a query of punctuation does. Then nothing matches."""
        return not (self.terms or self.filters or self.periods)

    @property
    def wanted(self) -> list[Term]:
        """The terms that are not excluded."""
        return [term for term in self.terms if not term.excluded]

    @property
    def as_phrase(self) -> tuple[str, ...]:
        """All the wanted words in a row, if they were typed as several terms."""
        if len(self.wanted) < 2:
            return ()
        return tuple(word for term in self.wanted for word in term.words)


def _values(field: str, text: str) -> tuple[str, ...]:
    """The indexed values that a filter's value stands for. Empty if the text cannot be one."""
    lower = text.strip().lower()
    match field:
        case "site":
            url = normalize(lower if "://" in lower else f"http://{lower.lstrip('*.')}/")
            return (host,) if url and (host := host_of(url).rstrip(".")) else ()
        case "language":
            code = re.fullmatch(r"([a-z]{2,3})([-_][a-z0-9]+)*", lower)
            return ("" if code[1] == "und" else code[1],) if code else ()
        case "type":
            return (
                (lower,) if re.fullmatch(r"[\w.+-]+/[\w.+-]*\*?", lower) else _TYPES.get(lower, ())
            )
        case "status" if re.fullmatch("[1-5]xx", lower):
            return tuple(f"{lower[0]}{rest:02}" for rest in range(100))
        case "status":
            return (lower.replace("304", "200"),) if re.fullmatch("[1-5][0-9][0-9]", lower) else ()
    return (text.encode(errors="replace").decode(),) if text else ()


def _period(name: str, text: str) -> Period | None:
    with suppress(UsageError, OverflowError):
        match name:
            case "from":
                return parse_time(text), None
            case "to":
                return None, parse_time(text, end=True)
            case "after":
                return parse_time(text, end=True) + _INSTANT, None
            case "before":
                return None, parse_time(text) - _INSTANT
            case "year" | "date":
                return parse_time(text), parse_time(text, end=True)
    return None


def _term(text: str, excluded: bool) -> Iterator[Term]:
    if words := words_of(text):
        yield Term(words, tuple(fold_url(text).split()) or words, excluded)


def _path_words(site: str) -> tuple[str, ...]:
    return tuple(fold_url("/" + site.split("://")[-1].partition("/")[2]).split())


def parse_search(
    text: str,
    filters: Mapping[str, Given] | None = None,
    start: Given = None,
    end: Given = None,
    errors: bool = False,
) -> Search:
    """The search for a query, and for filters that were given beside it by their fields' names.

    Raises UsageError for a query that is too long, or a bad value beside it. In the query itself,
    what looks like a filter and is none, such as `type:int`, is sought as words.
    """
    if len(text) > MOST_CHARACTERS:
        raise UsageError(f"A query may have at most {MOST_CHARACTERS:,} characters")
    terms: list[Term] = []
    sites: list[str] = []  # as typed
    periods: dict[str, list[Period]] = defaultdict(list)  # by the filter's name
    values: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for piece in _PIECE.finditer(text):
        excluded, name = bool(piece["minus"]), (piece["name"] or "").lower()
        rest = piece["bare"] or piece["quoted"]
        field = _FIELDS.get(name)
        if field == "site" and excluded and _path_words(rest):
            terms.append(Term((), tuple(fold_url(rest).split()), excluded))
        elif field and (meant := _values(field, rest)):
            values[field, excluded] += meant
            if field == "site" and not excluded:
                sites.append(rest)
        elif not excluded and (period := _period(name, rest)):
            periods["year" if name == "date" else name].append(period)
        else:
            terms += _term(f"{name}:{rest}" if name else rest, excluded)
    if len(set(terms)) > MOST_TERMS:
        raise UsageError(f"A query may have at most {MOST_TERMS} words: put a passage in quotes")

    for field, given in (filters or {}).items():
        for typed in [given] if isinstance(given, str) else given or ():
            if not (meant := _values(field, typed)):
                example = _EXAMPLES.get(field, "its name")
                raise UsageError(f"{typed!r} is not a {field}: write one such as {example}")
            values[field, False] += meant
            if field == "site":
                sites.append(typed)
    # `site:example.org/docs` also asks for `docs` in the URL, which other sites would not have.
    if len(sites) == 1 and (path := _path_words(sites[0])):
        terms.append(Term((), path))
    dates = build_query(start=start, end=end)
    if dates.start or dates.end:
        periods["beside"] += zip_longest(each(dates.start), each(dates.end))
    return Search(
        tuple(dict.fromkeys(terms)),
        tuple(Filter(field, tuple(found), out) for (field, out), found in values.items()),
        tuple(map(tuple, periods.values())),
        errors or ("status", False) in values,
    )
