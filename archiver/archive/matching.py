"""Which capture answers a browser's request, for a reader at some time and on some page.

Every kind of replay asks here. The steps, of which the first that finds anything decides:

1. the URL itself, or another form of it, such as with `www.`. A POST must have the same body too;
2. the same but for cache busters and readings of the clock;
3. for a page with a query, the bare page, unless the archive shows that the query matters.

Of those captures, an embed takes one from its page's crawl if it can, and then the nearest in time.
A redirect that leads back to itself yields to a capture that does not.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum
from itertools import islice
from urllib.parse import unquote

from archiver.archive.choice import SelfRedirects, best, nearest, redirect_target, versions
from archiver.archive.not_modified import is_page
from archiver.archive.reader import ArchiveReader
from archiver.capture import HTML, Capture
from archiver.errors import ColdError, HiddenError, MissingError
from archiver.times import micros
from archiver.web.equivalence import (
    Fields,
    body_fields,
    differ_only_by_noise,
    place_of,
    query_of,
    same_resource,
)
from archiver.web.request_key import body_of, keyed_request
from archiver.web.surt_key import METHOD_PARAMETER, keys_with_method, surt_of
from archiver.web.urls import normalize, redact

MAX_VARIANTS = 10_000  # captures of one path with other queries that are looked through
MAX_BODIES = 500  # stored requests that are read for one match
_MAX_HOPS = 20  # as browsers


@dataclass(frozen=True)
class Wanted:
    """A request, and who asks. For an embed, `at` and `crawl` are those of its page's capture."""

    url: str  # normalised
    at: datetime | None = None  # None for the newest
    method: str = "GET"
    body: bytes = b""
    content_type: str = ""  # of the body
    crawl: str | None = None  # from `crawl_mark`: captures of that crawl come first
    is_page: bool = False  # whether it is for a tab or a frame
    exact: bool = False  # whether to refuse every `Inexact` match


class Inexact(Enum):
    """How a capture differs from what was asked for. The value says so to a reader."""

    NOISE = "This is the same address with another timestamp or tracking parameter."
    BARE_PAGE = "This address was not captured with its query, so this is the page without it."
    OTHER_METHOD = "This address was captured only as the answer to a form or a script."


@dataclass(frozen=True)
class Match:
    capture: Capture
    versions: list[Capture]  # all that could have answered, oldest first
    inexact: Inexact | None = None

    @property
    def last_good(self) -> Capture | None:
        """If the capture is an error: the last good one before it, or else the first after it."""
        if (self.capture.status or 0) < 400:
            return None
        good = [*filter(is_page, self.versions)]
        earlier = [capture for capture in good if capture.time <= self.capture.time]
        return nearest(earlier, None) or nearest(good, self.capture.time)

    def moved_from(self, url: str) -> str | None:
        """Where to send a browser that asked for `url`, if relative links would go wrong there.

        That is so when the capture has another scheme, host or last slash.
        """
        held = (normalize(self.capture.url) or url).partition("?")[0]
        asked, mark, query = url.partition("?")
        if unquote(redact(held)) == unquote(asked):
            return None
        return held + mark + query if self.inexact else self.capture.url


class RedirectLoopError(MissingError):
    """Each capture of a URL is a redirect that leads back to it."""


def crawl_mark(capture: Capture) -> str:
    """Eight hexadecimal digits that stand for a capture's crawl, to be carried in an address."""
    name = f"{capture.collection}\0{capture.crawl}".encode("utf-8", "replace")
    return hashlib.sha256(name).hexdigest()[:8]


class Matcher:
    """Any thread may use it. It sees only what its reader shows."""

    def __init__(self, reader: ArchiveReader) -> None:
        self._reader = reader

    def match(self, wanted: Wanted) -> Match | None:
        """None if nothing answers. Raises HiddenError, or RedirectLoopError."""
        if wanted.method == "HEAD":
            wanted = replace(wanted, method="GET")
        found = self._nearest(wanted)
        if found is None or wanted.method != "GET" or not found.capture.location:
            return found
        return self._past_loops(wanted, found)

    def posted(self, url: str, millisecond: int) -> Capture | None:
        """The answer to a POST that `match` gave for this URL, found again by its time."""
        place = place_of(url)
        for row in self._reader.between(*keys_with_method(url)):
            if micros(row.time) // 1000 == millisecond and place_of(row.url) == place:
                return row
        return None

    def _nearest(self, wanted: Wanted) -> Match | None:
        if wanted.method == "GET":
            captures, inexact = self._answers_to_get(wanted)
        else:
            captures, inexact = self._answers_with_body(wanted)
        return self._choose(wanted, captures, inexact)

    def _choose(
        self, wanted: Wanted, captures: list[Capture], inexact: Inexact | None
    ) -> Match | None:
        likely = captures
        if wanted.crawl:
            # An embed has no banner that could offer a good capture in place of a passing failure.
            likely = [capture for capture in captures if not _is_failure(capture)] or captures
            likely = [c for c in likely if crawl_mark(c) == wanted.crawl] or likely
        capture = best(likely, wanted.at, self._reader.is_whole)
        if capture and capture.status in (206, 304) and likely is not captures:
            # That crawl may hold only a part, or a 304 whose page an earlier crawl has.
            capture = best(captures, capture.time, self._reader.is_whole)
        return Match(capture, captures, inexact) if capture else None

    # Which captures could answer

    def _answers_to_get(self, wanted: Wanted) -> tuple[list[Capture], Inexact | None]:
        url = wanted.url
        history = self._reader.history(url)
        if own := versions([*filter(_is_get, history)], url, SelfRedirects.NONE):
            return own, None
        others = versions(history, url, SelfRedirects.NONE)
        if wanted.exact or METHOD_PARAMETER in url:
            return others, None
        variants = [*filter(_is_get, self._variants(url))]
        asked = query_of(url)
        similar = [
            capture
            for capture in variants
            if differ_only_by_noise(asked, query_of(capture.url), url, capture.time)
            and _target_of(capture) != url
        ]
        if similar:
            return _by_time(similar), Inexact.NOISE
        if not wanted.is_page:
            return [], None
        if others:
            return others, Inexact.OTHER_METHOD
        return _bare_pages(url, asked, variants), Inexact.BARE_PAGE

    def _variants(self, url: str) -> list[Capture]:
        """The captures at a URL's path, with any query or none."""
        path, place = surt_of(url).partition("?")[0], place_of(url)
        found = [*self._reader.between(path, f"{path}\0")]
        found += islice(self._reader.between(f"{path}?", f"{path}@"), MAX_VARIANTS)
        here = {other for other in {row.url for row in found} if place_of(other) == place}
        return [row for row in found if row.url in here]

    def _answers_with_body(self, wanted: Wanted) -> tuple[list[Capture], Inexact | None]:
        url = wanted.url
        if self._reader.hides(url):
            raise HiddenError(url)
        head = f"{wanted.method} / HTTP/1.1\r\nContent-Type: {wanted.content_type}\r\n\r\n"
        keyed = keyed_request(head.encode("latin-1", "replace") + wanted.body)
        if keyed is None:
            return [], None
        key, asked = keyed.key(url), body_fields(wanted.body, wanted.content_type)
        # The key leaves much of a body out, so the stored requests have the last word.
        rows = [r for r in self._reader.between(key, f"{key}\0") if same_resource(r.url, url)]
        same = [row for row, held in self._with_bodies(rows, wanted) if held in (asked, None)]
        if same:
            return _by_time(same), None

        query, place = query_of(url), place_of(url)
        rows = [
            row
            for row in islice(self._reader.between(*keys_with_method(url)), MAX_VARIANTS)
            if row.method == wanted.method
            and place_of(row.url) == place
            and differ_only_by_noise(query, query_of(row.url), url, row.time)
        ]
        parts = set(key.split("&"))
        rows.sort(key=lambda row: len(parts ^ set(row.surt.split("&"))))  # the likeliest first
        similar = []
        for row, held in self._with_bodies(rows[:MAX_BODIES], wanted):
            if held == asked and same_resource(row.url, url):
                same.append(row)
            elif held is not None and differ_only_by_noise(asked, held, "", row.time):
                similar.append(row)
        if same or wanted.exact:
            return _by_time(same), None
        return _by_time(similar), Inexact.NOISE

    def _with_bodies(
        self, rows: list[Capture], wanted: Wanted
    ) -> Iterator[tuple[Capture, Fields | None]]:
        """The rows nearest in time, each with its request's body. None if that is not at hand."""
        at = wanted.at
        rows = sorted(rows, key=lambda row: abs(row.time - at)) if at else _by_time(rows)[::-1]
        for row in rows[:MAX_BODIES]:
            try:
                request = self._reader.request(row)
            except ColdError:
                request = None  # opening the capture will say so
            yield row, None if request is None else body_fields(*body_of(request))

    # Redirect loops

    def _past_loops(self, wanted: Wanted, first: Match) -> Match:
        """A site that sends a new visitor round by a cookie gate has answered one URL twice."""
        loop = self._loop_from(wanted, first)
        if not loop:
            return first
        if way_out := self._way_out(wanted, first):
            return way_out
        if any(self._way_out(asked, found) for asked, found in loop[1:]):
            return first
        raise RedirectLoopError(f"{wanted.url} was captured only as a redirect that leads back")

    def _loop_from(self, wanted: Wanted, first: Match) -> list[tuple[Wanted, Match]]:
        """The steps by which a redirect comes back to its own URL. Empty if it does not."""
        steps = [(wanted, first)]
        with suppress(HiddenError):
            while len(steps) <= _MAX_HOPS and (target := _target_of(steps[-1][1].capture)):
                asked = replace(wanted, url=target)
                found = self._nearest(asked)
                if found is None:
                    break
                if found.capture.url == first.capture.url:
                    return steps
                steps.append((asked, found))
        return []

    def _way_out(self, wanted: Wanted, looping: Match) -> Match | None:
        """The best of a URL's other captures that leads nowhere back."""
        found: Match | None = looping
        for _ in range(_MAX_HOPS):
            if found is None or not self._loop_from(wanted, found):
                return found
            target = _target_of(found.capture)
            rest = [capture for capture in found.versions if _target_of(capture) != target]
            # What the site answered next is in the same crawl, and soon after.
            then = replace(wanted, at=looping.capture.time, crawl=crawl_mark(looping.capture))
            found = self._choose(then, rest, found.inexact)
        return None


def _is_get(capture: Capture) -> bool:
    return capture.method in (None, "GET")


def _is_failure(capture: Capture) -> bool:
    """Whether the server failed to say what is there. A 404 does say that."""
    return capture.status in (408, 429) or (capture.status or 0) >= 500


def _target_of(capture: Capture) -> str | None:
    return redirect_target(capture.url, capture.location) if capture.location else None


def _by_time(captures: Sequence[Capture]) -> list[Capture]:
    return sorted(captures, key=lambda capture: capture.time)


def _bare_pages(url: str, asked: Fields, variants: list[Capture]) -> list[Capture]:
    """The captures of a page without its query, if only the page's scripts can have read that."""
    bare = [capture for capture in variants if not query_of(capture.url)]
    bare = versions(bare, normalize(url.partition("?")[0]) or url, SelfRedirects.NONE)
    if not any(is_page(capture) and capture.mime in HTML for capture in bare):
        return []
    names, digests = {name for name, _ in asked}, {capture.digest for capture in bare}
    for capture in variants:
        shares_a_name = any(name in names for name, _ in query_of(capture.url))
        if shares_a_name and capture.digest not in digests:
            return []  # `?id=1` gave another page than the bare one, so `?id=2` would too
    return _by_time([capture for capture in bare if not capture.location])
