"""Which of a page's requests and timers are worth waiting for. No I/O.

A page makes progress when it asks for something new, grows, or is scrolled. What it starts soon
after progress is waited for. So a chain of timers and requests is followed to its end, while a
clock, a carousel or a poll holds the page for only a few seconds.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from archiver.render.network import BrowserRequest

PATIENCE = 3.0  # seconds after progress in which anything that starts is waited for
LONGEST_TIMER = 5.0  # a timer that has hardly run before is waited for up to this delay,
LONGEST_CHAIN = 10.0  # and up to this many seconds after progress
LONG_POLL = 15.0  # seconds without an answer after which a script's request is taken for one
_EVENT_STREAM = 2.0  # the same for server-sent events, which seldom end
_DELIVERY = 1.0  # the browser never reports the end of a body that no script reads
_NEW_QUERIES = 8  # one path asked with more queries than this, one at a time, is being polled
_AT_ONCE = 0.25  # unless each follows this soon after a prompt answer, as the pages of a list do
_FEW = 4

# A Math.random(), a time in seconds or milliseconds, or Socket.IO's stamp
_CACHE_BUSTER = re.compile(
    r"(?<![0-9])(?:0\.[0-9]{9,}|([0-9]{10})(?:[0-9]{3})?(?![0-9]))|(?<=polling&t=)[\w-]+"
)
_PARTS_OF_PAGE = {"Document", "Font", "Image", "Media", "Script", "Stylesheet"}


class PageClock:
    """Seconds since the page began, less those in which a request waited for politeness."""

    def __init__(self, is_waiting: Callable[[], bool], time: Callable[[], float]) -> None:
        self._is_waiting = is_waiting
        self._time = time
        self._last = time()
        self._seconds = 0.0
        self.is_stopped = False

    def now(self) -> float:
        """It only samples `is_waiting`, so it has to be called often."""
        time, was_stopped = self._time(), self.is_stopped
        self.is_stopped = self._is_waiting()
        if not (was_stopped or self.is_stopped):
            self._seconds += time - self._last
        self._last = time
        return self._seconds


class Timer(NamedTuple):
    left: float
    delay: float
    runs: int  # how often its callback has run before
    number: int  # counts the timers that its frame has set


@dataclass(eq=False, slots=True)
class OpenRequest:
    request: BrowserRequest
    path: str
    began: float
    patience: float  # how long it is waited for, unless it is a part of the page


class Activity:
    """Requests are heard of twice: the browser announces them, and they reach the proxy."""

    def __init__(self, now: Callable[[], float], seconds: float, date: float) -> None:
        """`seconds` is the page's limit, and `date` the Unix time at which it began."""
        self._now = now
        self._date = date
        self._long_poll = min(LONG_POLL, seconds / 2)
        self.events = 0  # rises whenever a request that matters begins or ends
        self.fetches = False  # whether a script has asked for data
        self.open: set[OpenRequest] = set()
        self._progress = 0.0
        self._repeats: Counter[int] = Counter()
        self._queries: Counter[str] = Counter()
        self._announced: dict[str, tuple[str, float]] = {}  # each id's URL, and when to forget it
        self._parts: set[str] = set()
        self._code: set[str] = set()  # scripts and style sheets, whose end the browser does report
        self._polled: set[str] = set()
        self._answered: dict[str, float] = {}  # when each path last had a prompt answer

    def note_progress(self) -> None:
        self._progress = self._now()

    @property
    def since_progress(self) -> float:
        return self._now() - self._progress

    def announce(self, name: str, url: str, kind: str, is_for_worker: bool = False) -> None:
        """The browser is about to ask for a URL. Until the proxy has it, the page is not quiet."""
        self._announced.pop(name, None)
        if not url.startswith(("http:", "https:")) or len(self._announced) > 10_000:
            return
        if kind not in _PARTS_OF_PAGE:
            self.fetches = True
        elif len(self._parts) < 10_000:
            self._parts.add(url)
            if kind in ("Script", "Stylesheet") and not is_for_worker:
                self._code.add(url)
        if url.partition("?")[0] not in self._polled or self.since_progress < PATIENCE:
            self._announced[name] = (url, self._now() + self._long_poll)

    def retire(self, name: str) -> None:
        """The browser has all of an announced request's answer, or has given it up."""
        if self._announced.pop(name, None):
            self.events += 1

    def times_asked(self, request: BrowserRequest) -> int:
        """How often the page has made this request, whatever its cache-busting parameters."""
        return self._repeats[self._loose_key(request)]

    def begin(self, request: BrowserRequest) -> OpenRequest:
        path, key = request.url.partition("?")[0], self._loose_key(request)
        self._repeats[key] += 1
        is_new = self._repeats[key] == 1
        if is_new and request.url not in self._parts:
            self._queries[path] += 1
            is_alone = all(other.path != path for other in self.open)
            goes_on = self._now() < self._answered.get(path, -_AT_ONCE) + _AT_ONCE
            is_new = self._queries[path] <= _NEW_QUERIES or goes_on or not is_alone
        patience = self._long_poll
        if is_new:
            self.note_progress()
        else:
            self._polled.add(path)
            if self._repeats[key] > _FEW or self.since_progress > PATIENCE:
                patience = 0.0
            elif self._repeats[key] > 1:
                patience = min(patience, PATIENCE)
        if request.header("accept") == "text/event-stream":
            patience = min(patience, _EVENT_STREAM)
        opened = OpenRequest(request, path, self._now(), patience)
        self.open.add(opened)
        if patience:
            self.events += 1
        return opened

    def end(self, opened: OpenRequest) -> None:
        if self._is_awaited(opened):
            self.events += 1
            if opened.path not in self._polled:
                self.note_progress()
        self.open.discard(opened)
        if self._now() < opened.began + PATIENCE:
            self._answered[opened.path] = self._now()
        for name, (url, _) in self._announced.items():
            if url == opened.request.url:
                # A busy machine may be slow to take a script in, and it may ask for more.
                patience = self._long_poll if url in self._code else _DELIVERY
                self._announced[name] = (url, self._now() + patience)

    @property
    def awaits_answer(self) -> bool:
        """Whether the network has a request that is worth waiting for."""
        return any(map(self._is_awaited, self.open))

    @property
    def is_loading(self) -> bool:
        if self.awaits_answer:
            return True
        now, ignored = self._now(), {opened.request.url for opened in self.open}
        return any(now < until and url not in ignored for url, until in self._announced.values())

    def awaits(self, timer: Timer) -> bool:
        fires = self.since_progress + timer.left
        if fires <= PATIENCE:
            return True
        return timer.runs < _FEW and timer.delay <= LONGEST_TIMER and fires <= LONGEST_CHAIN

    def _is_awaited(self, opened: OpenRequest) -> bool:
        if opened.patience and opened.request.url in self._parts:
            return True
        return self._now() < opened.began + opened.patience

    def _loose_key(self, request: BrowserRequest) -> int:
        def blank(match: re.Match[str]) -> str:
            is_past = match[1] and not -2 < int(match[1]) - self._date < 3600
            return match[0] if is_past else ""  # a time in the past is a feed's cursor

        path, _, query = request.url.partition("?")
        rest = f"{query} {request.body.decode('latin-1')}"
        return hash((request.method, path, _CACHE_BUSTER.sub(blank, rest)))
