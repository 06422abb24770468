"""Finds the robots.txt and tdmrep.json that held when a capture was made."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Generic, TypeVar

from archiver.archive.payloads import ColdCaptureError
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.opt_outs import joined
from archiver.catalog.text import payload_key
from archiver.errors import ColdError, DamageError, MissingError
from archiver.policy.site_opt_outs import RobotsOptOuts, TdmRules
from archiver.web.coding import decode
from archiver.web.limits import MAX_ROBOTS_SIZE
from archiver.web.opt_outs import TDMREP_PATH
from archiver.web.urls import normalize, origin_of, surt_of

T = TypeVar("T")
Moment = tuple[str, datetime]  # a URL, and a time

ROBOTS_PATH = "/robots.txt"
FRESH = timedelta(hours=24)  # for how long RFC 9309 lets a copy serve
_MOST_REDIRECTS = 5
_CACHED_BYTES = 4 << 20
_TIME = attrgetter("time")


def _in_force(copies: list[Capture], time: datetime) -> Capture | None:
    """The last copy before the time. If that is stale or missing, one from soon after will do."""
    count = bisect_right(copies, time, key=_TIME)
    before = copies[count - 1] if count else None
    is_stale = before is None or time - before.time > FRESH
    if is_stale and count < len(copies) and copies[count].time - time <= FRESH:
        return copies[count]
    return before


def _is_answer(row: Capture) -> bool:
    """A failure says nothing, so the copy before it still holds."""
    is_failure = row.status is not None and (row.status == 429 or row.status >= 500)
    return not is_failure and row.method in (None, "GET") and row.truncated in (None, "length")


def _copies(reader: ArchiveReader, wanted: Iterable[Moment]) -> dict[str, list[Capture]]:
    """For each URL, in order of time, those of its captures that `_in_force` could choose."""
    periods: dict[str, tuple[datetime, datetime]] = {}
    for url, time in wanted:
        first, last = periods.get(url, (time, time))
        periods[url] = min(first, time), max(last, time)
    copies: dict[str, list[Capture]] = defaultdict(list)
    earlier: dict[str, Capture] = {}
    for row in reader.archive.catalog.with_surts({*map(surt_of, periods)}):
        url = normalize(row.url) or row.url
        if url in periods and _is_answer(row):
            first, last = periods[url]
            if row.time < first:
                earlier[url] = max(earlier.get(url, row), row, key=_TIME)
            elif row.time <= last + FRESH:
                copies[url].append(row)
    for url, row in earlier.items():
        copies[url].append(row)
    return {url: sorted(rows, key=_TIME) for url, rows in copies.items()}


def _files_at(reader: ArchiveReader, moments: Sequence[Moment]) -> list[Capture | None]:
    """For each URL and time, the capture with the file that it then gave, past any redirects."""
    files: list[Capture | None] = [None] * len(moments)
    asked = dict(enumerate(moments))
    for _ in range(_MOST_REDIRECTS + 1):
        copies, redirected = _copies(reader, asked.values()), {}
        for number, (url, time) in asked.items():
            row = _in_force(copies.get(url, []), time)
            if row is None:
                continue
            if row.status is None or row.status < 300 or row.status == 304:
                files[number] = row
            elif row.status < 400 and (target := normalize(row.location or "", url)):
                redirected[number] = target, time
        if not (asked := redirected):
            break
    return files


class _Parsed(Generic[T]):
    """Reads each distinct file once, however many sites and days have it."""

    def __init__(
        self, reader: ArchiveReader, parse: Callable[[bytes], T], cold: list[Capture]
    ) -> None:
        self._reader, self._parse, self._cold = reader, parse, cold
        self._known: dict[str, T] = {}
        self._bytes = 0
        self._unread: set[str] = set()

    def of(self, row: Capture) -> T | None:
        """None if it is cold or lost."""
        key = payload_key(row)
        if key not in self._known and row.record_id not in self._unread:
            try:
                payload = self._reader.open(row)
            except (ColdError, DamageError, MissingError) as error:
                self._unread.add(row.record_id)
                if isinstance(error, ColdCaptureError):
                    self._cold.append(error.holder)
                return None
            body = decode(payload.raw(), payload.content_encoding, MAX_ROBOTS_SIZE + 1).data
            if self._bytes > _CACHED_BYTES:
                self._known, self._bytes = {}, 0
            self._known[key] = self._parse(body)
            self._bytes += len(body) + 200
        return self._known.get(key)


class SiteOptOuts:
    def __init__(self, reader: ArchiveReader) -> None:
        self._reader = reader
        self.cold: list[Capture] = []  # files that were needed, for the caller to take away
        self._robots = _Parsed(reader, RobotsOptOuts, self.cold)
        self._tdm = _Parsed(reader, TdmRules, self.cold)

    def at(self, moments: Sequence[Moment]) -> list[tuple[str | None, str | None]]:
        """The columns `in_site` and `ai_crawlers` for each URL at its time."""
        if not moments:
            return []
        sites = [(origin_of(url), time) for url, time in moments]
        paths = (ROBOTS_PATH, TDMREP_PATH)
        files = _files_at(self._reader, [(site + p, time) for p in paths for site, time in sites])
        found: list[tuple[str | None, str | None]] = [(None, None)] * len(moments)
        # A site's URLs together, so that its files are parsed once.
        for number in sorted(range(len(moments)), key=sites.__getitem__):
            robots, tdm = files[number], files[number + len(moments)]
            found[number] = self._columns(moments[number][0], robots, tdm)
        return found

    def _columns(
        self, url: str, robots_file: Capture | None, tdm_file: Capture | None
    ) -> tuple[str | None, str | None]:
        robots = self._robots.of(robots_file) if robots_file else None
        tdm = self._tdm.of(tdm_file) if tdm_file else None
        if (robots_file and not robots) or (tdm_file and not tdm):
            return None, None
        names = (name for rules in (robots, tdm) if rules for name in rules.of(url))
        return joined(names), joined(robots.crawlers_kept_from(url) if robots else ())
