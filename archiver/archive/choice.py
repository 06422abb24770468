"""Chooses among the captures of a URL."""

from collections.abc import Callable, Sequence
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import quote

from archiver.archive.not_modified import confirmed_pages, is_page
from archiver.capture import Capture
from archiver.catalog.references import names_no_original
from archiver.web.equivalence import same_resource
from archiver.web.surt_key import METHOD_PARAMETER
from archiver.web.urls import normalize


class SelfRedirects(Enum):
    """Which redirects to the URL that was asked for may be chosen. Following one never ends."""

    ANY = auto()  # for a caller that follows no redirect
    OWN = auto()  # only the URL's own: a client that names a redirect wants it
    NONE = auto()


class Choice(NamedTuple):
    capture: Capture
    versions: list[Capture]  # all that it was chosen from, oldest first


def redirect_target(url: str, location: str) -> str | None:
    """Where a browser goes from `url`. `location` is Latin-1, as heads are."""
    # Browsers escape its other bytes one by one.
    escaped = "".join(c if c.isascii() else quote(c, encoding="latin-1") for c in location)
    return normalize(escaped, url)


def versions(history: Sequence[Capture], url: str, redirects: SelfRedirects) -> list[Capture]:
    """The captures that can stand for a URL: its own, or else those of its other forms."""

    def may_stand(capture: Capture) -> bool:
        if redirects is SelfRedirects.ANY or not capture.location:
            return True
        if redirects is SelfRedirects.OWN and capture.url == url:
            return True
        return redirect_target(capture.url, capture.location) != url

    allowed = [capture for capture in history if may_stand(capture)]
    if own := [capture for capture in allowed if capture.url == url]:
        return own
    if METHOD_PARAMETER in url:  # it spells out the key of a POST
        return allowed
    # An index key also joins addresses that differ, such as by the case of their paths.
    forms = {form for form in {capture.url for capture in allowed} if same_resource(form, url)}
    return [capture for capture in allowed if capture.url in forms]


def is_good(capture: Capture) -> bool:
    """Whether it is no error and no redirect."""
    return (capture.status or 200) < 300 or capture.status == 304


def lost_since(captures: Sequence[Capture]) -> Capture | None:
    """If a URL was once good and its newest answer is not: the first of its run of that answer.

    `captures` are the URL's, oldest first.
    """
    asked = [capture for capture in captures if capture.method in (None, "GET")]
    if not any(map(is_good, asked)) or is_good(asked[-1]):
        return None
    while asked[-2].status == asked[-1].status:
        asked.pop()
    return asked[-1]


def nearest(captures: Sequence[Capture], at: datetime | None) -> Capture | None:
    """The capture closest to `at`, or the newest. A GET wins over other methods."""
    useful = [c for c in captures if c.method in (None, "GET")] or captures
    if at is None:
        return max(useful, key=lambda capture: capture.time, default=None)
    # A time in whole seconds, as `ls` and replay show it, names the last capture in that second.
    if named := [c for c in useful if c.time.replace(microsecond=0) == at]:
        return nearest(named, None)
    return min(useful, key=lambda capture: abs(capture.time - at), default=None)


def best(
    captures: Sequence[Capture], at: datetime | None, is_whole: Callable[[Capture], bool]
) -> Capture | None:
    """As `nearest`, but a part of a file, or a 304 that confirms nothing, yields to a whole one.

    `is_whole` tells whether a 206 holds its whole file. It is asked once at most.
    """
    chosen = nearest(captures, at)
    if chosen is None or not (chosen.status == 206 or names_no_original(chosen)):
        return chosen
    answers = [*filter(names_no_original, captures)]
    pages = confirmed_pages(answers, captures)
    useful = [answer for answer, page in zip(answers, pages, strict=True) if page]
    useful += filter(is_page, captures)
    if parts := [capture for capture in captures if capture.status == 206]:
        # A player asks for many ranges, of which only the longest can be the whole.
        longest = max(part.size for part in parts)
        likely = nearest([part for part in parts if part.size == longest], at)
        if likely and nearest([*useful, likely], at) is likely and is_whole(likely):
            return likely
    return nearest(useful, at) or chosen
