"""Recognises URLs that a site can go on making up for ever.

A verdict depends only on the URL, its referrer and today's date, so workers agree without talking.
"""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime

from archiver.reasons import Reason
from archiver.web.dates import CALENDAR_WORD, UrlDate, date_in
from archiver.web.urls import split_url

_DIGIT = re.compile(r"[0-9]")
_ARCHIVE_WORD = re.compile(
    r"archiv|news|blog|post|article|stor(?:y|ies)|issue|comic|history"
    r"|[?&](?:before|after|until|m=[0-9]{6})"
)
_COUNTER = re.compile(r"[?&;]((?:month|week|day)s?(?:_?offset)?|offset)=(-?[0-9]{1,4})(?![^&;])")
_NESTED_NAME = re.compile(r"(?:\?|%(?:25)*+3f)([\w.-]++)", re.I)
_ESCAPED_AGAIN = re.compile(r"%((?:25)++)|((?:amp(?:;|%3b))++)", re.I)


@dataclass(frozen=True, slots=True)
class TrapRules:
    """0 turns a rule off."""

    max_repeats: int = 4  # path segments, or query parameters, that repeat an earlier one
    max_segments: int = 40
    max_query_params: int = 50
    max_growth: int = 512  # characters past which a link may not just lengthen its page's URL
    calendar_years: int = 5  # how far from today a calendar is followed, month by month
    calendar_days: int = 180  # and day by day
    archive_years: int = 40  # how far back a dated archive is followed by its "earlier" links


class TrapDetector:
    def __init__(self, rules: TrapRules | None = None, today: date | None = None) -> None:
        self._rules = rules or TrapRules()
        self._today = today

    def judge(self, url: str, referrer: str | None) -> str | None:
        """None, or trap-repeat, trap-depth, trap-query, trap-growth or trap-calendar."""
        rules = self._rules
        rest = split_url(url)[3]
        path, _, query = rest.partition("?")
        depth = path.count("/")
        if 0 < rules.max_repeats < depth and self._repeats(path, url, referrer):
            return Reason.TRAP_REPEAT
        if 0 < rules.max_segments < depth:
            return Reason.TRAP_DEPTH
        if query and self._query_runs_away(query):
            return Reason.TRAP_QUERY
        if referrer is None:
            return None
        if 0 < rules.max_growth < len(referrer) < len(url) and _lengthens(url, referrer):
            return Reason.TRAP_GROWTH
        if rules.calendar_years and _DIGIT.search(rest):
            previous = split_url(referrer)[3]
            if self._leaves_calendar(rest, previous) or self._counts_on(rest, previous):
                return Reason.TRAP_CALENDAR
        return None

    def _repeats(self, path: str, url: str, referrer: str | None) -> bool:
        segments = path[1:].split("/")
        if len(segments) - len(set(segments)) <= self._rules.max_repeats:
            return False
        # Sharded folders such as /0/0/0/0/0/7.jpg repeat too, but no page grows into them.
        folder = (referrer or "").partition("?")[0].rpartition("/")[0]
        if folder.count("/") > 2 + self._rules.max_repeats // 2 and url.startswith(folder):
            return True
        words = [segment for segment in segments if len(segment) > 2 or segment.isalpha()]
        return len(words) - len(set(words)) > self._rules.max_repeats

    def _query_runs_away(self, query: str) -> bool:
        rules = self._rules
        pairs = query.split("&")
        if 0 < rules.max_query_params < len(pairs):
            return True
        most = rules.max_repeats
        if not most:
            return False
        if len(pairs) - len(set(pairs)) > most:
            return True
        # A login page that links to itself with its own URL as `next`, escaped once more each time.
        if "%" in query or "?" in query or "amp;" in query:
            if max(Counter(_NESTED_NAME.findall(query)).values(), default=0) > most:
                return True
            layers = _ESCAPED_AGAIN.findall(query)
            return any(len(percent) > 2 * most or len(amp) > 4 * most for percent, amp in layers)
        return False

    def _leaves_calendar(self, rest: str, previous: str) -> bool:
        """Only a step from one date to another is cut. What an undated page lists is finite."""
        origin = date_in(previous)
        target = date_in(rest) if origin else None
        if origin is None or target is None or not (target.bare or target.shape == origin.shape):
            return False
        text = rest.lower()
        named = CALENDAR_WORD.search(text) is not None
        inside = target.parts[: len(origin.parts)] == origin.parts
        if inside and (not named or len(target.parts) < 3 or target.parts == origin.parts):
            return False
        rules = self._rules
        reach = rules.calendar_years * 365.25
        if len(target.parts) == 3 and rules.calendar_days:
            reach = rules.calendar_days
        ahead = self._days_ahead(target)
        if ahead > 0 or named or (target.in_query and not _ARCHIVE_WORD.search(text)):
            return abs(ahead) > reach
        return target.parts < origin.parts and 0 < rules.archive_years * 365.25 < -ahead

    def _days_ahead(self, found: UrlDate) -> float:
        today = self._today or datetime.now(UTC).date()
        now = (today.year, today.month, today.day)
        units = zip(found.parts, now, (365.25, 30.44, 1), strict=False)
        return sum((part - current) * days for part, current, days in units)

    def _counts_on(self, rest: str, previous: str) -> bool:
        """A calendar with no dates: `?month=-61` is 61 months ago."""
        here = _COUNTER.search(rest)
        there = _COUNTER.search(previous) if here else None
        if not (here and there and here[1] == there[1] and here[2] != there[2]):
            return False
        if here[1] == "offset" and "alend" not in rest.lower():
            return False
        if not CALENDAR_WORD.search(rest.lower()):
            return False
        return abs(int(here[2])) > max(self._rules.calendar_days, 12 * self._rules.calendar_years)


def _lengthens(url: str, referrer: str) -> bool:
    """Whether the URL is its referrer with something put in at one place."""
    same = next((i for i, (a, b) in enumerate(zip(url, referrer, strict=False)) if a != b), None)
    if same is None:
        return True
    added = url[same : same + len(url) - len(referrer)]
    return url.endswith(referrer[same:]) and not added.isdigit()  # page 10 after page 1
