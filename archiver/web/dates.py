"""Finds the date that a URL stands for, and tells it from ids and page numbers."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

CALENDAR_WORD = re.compile(
    r"[ck]alend|agenda|schedul|booking|availab|reserv|termine|veranstalt"
    r"|(?<![a-z])(?:i?cal|events?|diary)(?![a-z])"
)
_PERIOD_WORD = re.compile(r"(?<![a-z])(?:year|month|week|day|date|archives?)[/_-]\Z")
_ID_WORD = re.compile(
    r"(?<![a-z])(?:id|p|page|item|product|thread|topic|issue|ticket|bug|user|node|t|v|cve)s?[/_-]\Z"
)
_MONTH = rf"(?P<month>1[0-2]|0?[1-9]|(?:{'|'.join(MONTHS)})[a-z]{{0,6}})"
_DAY = r"(?P<day>3[01]|[12][0-9]|0?[1-9])"
_YEAR = r"(?P<year>[0-9]{4})"
_FORMS = [
    re.compile(rf"(?<![0-9a-z]){form}(?![0-9a-su-z])")
    for form in (
        rf"{_YEAR}[-/._]{_MONTH}(?:[-/._]{_DAY})?",
        rf"{_YEAR}[-/]?w(?:eek/)?(?P<week>[0-5]?[0-9])",
        rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
        rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}",
        rf"{_YEAR}(?P<month>1[0-2]|0[1-9])(?P<day>3[01]|[12][0-9]|0[1-9])",
    )
]
# These are mere numbers, unless a word nearby says otherwise.
_HINTED_FORMS = [
    re.compile(rf"(?<![0-9a-z]){form}(?![0-9a-z])")
    for form in (
        rf"{_MONTH}[-/.]{_YEAR}",
        rf"{_YEAR}(?P<month>1[0-2]|0[1-9])",
        r"(?P<stamp>[0-9]{9,10})(?:[0-9]{3})?",
        r"(?P<year>(?:19|2[01])[0-9]{2})",
    )
]
_DATE_NAME = re.compile(
    r"date|datum|day|week|month|time|stamp|(?<![a-z])(?:cal|ts|ym|when|period|from|since)(?![a-z])"
)
_STAMP_NAMES = ("t", "d", "start", "end", "to", "before", "after", "until")
_ID_NAME = re.compile(r"id\Z|\A(?:p|page|offset|v|ver|version|_)\Z")
_UNITS = (
    re.compile(r"(?:year|jahr|annee|(?<![a-z])(?:y|yr|yy|yyyy|ano|anno))\]?\Z"),
    re.compile(r"(?:month|monat|mois|(?<![a-z])(?:m|mo|mon|mm|mes))\]?\Z"),
    re.compile(r"(?:day|jour|(?<![a-z])(?:d|dd|dia))\]?\Z"),
)
_DIGITS = re.compile(r"[0-9]+")
_PATH_END = re.compile(r"/?(?:index)?(?:\.[a-z]{3,5})?")


class UrlDate(NamedTuple):
    """A date that was found in a URL."""

    parts: tuple[int, ...]  # the year, then the month and the day if it has them
    shape: str  # the URL without the date or other numbers
    in_query: bool
    bare: bool  # the page is about the date itself, with no article's name beside it


@lru_cache(maxsize=256)  # every link of a page asks about the same referrer
def date_in(path_and_query: str) -> UrlDate | None:
    """The date in the query, or else in the path. None if the URL has none."""
    path, _, query = path_and_query.lower().partition("?")
    hinted = CALENDAR_WORD.search(path) is not None
    if query and (parts := _in_query(query, hinted)):
        return UrlDate(parts, _DIGITS.sub("", path), in_query=True, bare=True)
    for forms in (_FORMS, _HINTED_FORMS):
        for form in forms:
            for match in form.finditer(path):
                before, after = path[: match.start()], path[match.end() :]
                named = hinted or _PERIOD_WORD.search(before[-12:]) is not None
                if _ID_WORD.search(before[-12:]) or not (named or _speaks_for_itself(match)):
                    continue
                if not named and forms is _HINTED_FORMS:
                    continue
                bare = before.endswith("/") and _PATH_END.fullmatch(after) is not None
                return UrlDate(_parts(match), _DIGITS.sub("", before + after), False, bare)
    return None


def _speaks_for_itself(match: re.Match[str]) -> bool:
    """`2031/05` does. `2031/5` and `7031/05` are as likely an id and a page."""
    found = match.groupdict()
    padded = len(found.get("month") or "00") > 1 or bool(found.get("day"))
    return padded and 1800 <= int(found.get("year") or 0) < 2200


def _in_query(query: str, hinted: bool) -> tuple[int, ...] | None:
    pairs = [unquote(pair).lower().partition("=")[::2] for pair in re.split("[&;]", query)]
    for name, value in pairs:
        if _ID_NAME.search(name):
            continue
        named = hinted or name == "m" or _DATE_NAME.search(name) is not None
        for form in _FORMS:
            if (match := form.search(value or name)) and (named or _speaks_for_itself(match)):
                return _parts(match)
        for form in _HINTED_FORMS[:-1]:
            match = form.fullmatch(value)
            if match and (named or (match.lastgroup == "stamp" and name in _STAMP_NAMES)):
                return _parts(match)
    return _from_units(pairs, hinted)


def _from_units(pairs: list[tuple[str, str]], hinted: bool) -> tuple[int, ...] | None:
    """`?year=2031&month=5`."""
    parts: list[int] = []
    names = []
    for unit, most in zip(_UNITS, (99999, 12, 31), strict=True):
        name, value = next((pair for pair in pairs if unit.search(pair[0])), ("", ""))
        number = _number(value)
        if number is None or number > most:
            break
        parts.append(number)
        names.append(name)
    if names == ["y"] and not hinted:  # a map's row
        return None
    if parts and parts[0] < 100:
        parts[0] += 2000
    return tuple(parts) or None


def _number(text: str) -> int | None:
    if text[:3] in MONTHS:
        return MONTHS.index(text[:3]) + 1
    return int(text) if len(text) < 6 and _DIGITS.fullmatch(text) else None


def _parts(match: re.Match[str]) -> tuple[int, ...]:
    found = match.groupdict()
    if stamp := found.get("stamp"):
        return tuple(datetime.fromtimestamp(int(stamp), UTC).timetuple()[:3])
    if week := found.get("week"):
        month, day = divmod(min(int(week) * 7, 359), 30)
        return int(found["year"]), month + 1, day + 1
    numbers = (_number(found.get(name) or "") for name in ("year", "month", "day"))
    return tuple(number for number in numbers if number is not None)
