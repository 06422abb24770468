"""A made-up web: its pages, the ways in which it fails, and a log of the requests that it got."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from archiver.frontier.health import Failure
from archiver.web.links import Kind
from archiver.web.urls import origin_of


@dataclass(frozen=True)
class Answer:
    status: int | None = None
    failure: Failure | None = None
    seconds: float = 0.01
    retry_after: float | None = None


def error(status, retry_after=None):
    return Answer(status, Failure(f"http-{status}", "", True), retry_after=retry_after)


FINE = Answer(200)
FORMS = {
    "503": error(503),
    "429": error(429),
    "retry-after": error(503, retry_after=7),
    "pages only": error(502),  # robots.txt and images still come
    "hang-up": Answer(failure=Failure("disconnect", "", True)),
    "silence": Answer(failure=Failure("timeout", "", True), seconds=4),
    "not-http": Answer(failure=Failure("bad-response", "", False)),
    "refused": Answer(failure=Failure("connect", "", True, of_site=True, answered=False)),
    "no such name": Answer(failure=Failure("dns", "", False, of_site=True, answered=False)),
}


@dataclass
class Downtime:
    origin: str
    form: str
    seconds: float
    after: int = 0  # it begins once the site has had this many requests
    start: float = math.inf
    hits: list = field(default_factory=list)


@dataclass(frozen=True)
class Hit:
    time: float
    url: str
    answer: Answer
    worker: object


class Web:
    def __init__(self):
        self.links = defaultdict(list)  # of each page, with their kinds
        self.broken = {}  # the URLs that always fail, and how
        self.flaky = Counter()  # how many more times each URL fails
        self.deadly = {}  # for how long each of these URLs brings its server down
        self.downtimes = []
        self.hits = []
        self._requests = Counter()

    def add_site(self, origin, pages, branches=3):
        """Page /0 leads to the others: as a chain with one branch, and else as a tree."""
        urls = [f"{origin}/{number}" for number in range(pages)]
        for number in range(1, pages):
            self.links[urls[(number - 1) // branches]].append((urls[number], Kind.PAGE))
        return urls

    def fail(self, origin, form, seconds, after=0):
        self.downtimes.append(Downtime(origin, form, seconds, after))
        return self.downtimes[-1]

    def reachable(self, seeds, can_be_read):
        """The seeds, and all that the pages which can be read lead to."""
        found, unread = set(seeds), [*seeds]
        while unread:
            if can_be_read(url := unread.pop()):
                new = {link for link, _ in self.links[url]} - found
                found |= new
                unread += new
        return found

    def ask(self, url, now, worker):
        origin = origin_of(url)
        for downtime in self.downtimes:
            if downtime.origin == origin and downtime.after == self._requests[origin]:
                downtime.start = min(downtime.start, now)
        self._requests[origin] += 1
        downtime = self._downtime(url, now)
        answer = FORMS[downtime.form] if downtime else self._own_answer(url, now)
        self.hits.append(Hit(now, url, answer, worker))
        if downtime:
            downtime.hits.append(self.hits[-1])
        return answer

    def _downtime(self, url, now):
        for downtime in self.downtimes:
            is_spared = downtime.form == "pages only" and url.endswith((".txt", ".png"))
            is_now = downtime.start <= now < downtime.start + downtime.seconds
            if is_now and downtime.origin == origin_of(url) and not is_spared:
                return downtime
        return None

    def _own_answer(self, url, now):
        if url in self.deadly:
            self.fail(origin_of(url), "refused", self.deadly[url]).start = now
            return FORMS["hang-up"]
        if self.flaky[url]:
            self.flaky[url] -= 1
            return error(500)
        return self.broken.get(url, FINE)
