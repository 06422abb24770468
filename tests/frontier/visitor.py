"""Takes a visit to its outcome as `crawl/visitor.py` and the middlewares do, on the made-up web."""

from dataclasses import replace
from types import SimpleNamespace

from archiver.frontier.lane import LONGEST_HOLD
from archiver.frontier.pace import back_off
from archiver.frontier.target import Target
from archiver.frontier.visit import CAPTURED, POSTPONED, Ending, Outcome
from archiver.state.base import SessionLostError, UnreachableError
from archiver.state.ring import hash64
from archiver.web.links import Kind

SIZE = 1000  # of every answer


class PostponedError(Exception):
    pass


class Visitor:
    def __init__(self, worker):
        self._worker, self._frontier, self._web = worker, worker.frontier, worker.simulation.web
        self._robots, self._loading = worker.crawl.robots, set()

    def run(self, visit):
        try:
            outcome = yield from self._visit(visit)
        except PostponedError:
            outcome = POSTPONED
        except (SessionLostError, UnreachableError):
            visit.lane.pace.pause_until(self._frontier.clock() + 0.2, "the crawl state")
            outcome = POSTPONED
        self._frontier.end(visit, outcome)

    def _visit(self, visit):
        frontier, target = self._frontier, visit.target
        failure = frontier.outages.presumed_failure(visit)
        if failure := failure or (yield from self._load_robots(visit)):
            return (yield from self._judge(visit, failure))
        frontier.outages.note_known(visit)
        if limit := self._pay(visit):
            return Outcome(Ending.SKIPPED, *limit)
        answer = yield from self._fetch(visit, visit.url)
        if answer.status:
            exchange = SimpleNamespace(head=answer, body=SimpleNamespace(size=SIZE))
            visit.exchanges.append(SimpleNamespace(exchange=exchange, is_robots=False))
        if answer.failure:
            return (yield from self._judge(visit, answer.failure))
        frontier.outages.note_answer(visit, target, 200, "text/html" if target.is_page else None)
        visit.reached = True
        for url, kind in self._web.links[visit.url]:
            frontier.outlinks.offer(visit, url, kind)
        frontier.free_connection(visit)
        yield 0.003
        self._worker.segment.append(visit.url)
        return CAPTURED

    def _load_robots(self, visit):
        if visit.origin in self._loading:
            while visit.origin in self._loading:
                yield 0.05
            raise PostponedError
        if visit.origin in self._robots:
            return None
        target = Target(f"{visit.origin}/robots.txt", Kind.ROBOTS)
        self._loading.add(visit.origin)
        try:
            answer = yield from self._fetch(visit, target.url)
        finally:
            self._loading.remove(visit.origin)
        if answer.failure:
            return replace(answer.failure, of_site=True)
        self._robots.add(visit.origin)
        self._frontier.outages.note_answer(visit, target, 200, None)
        return None

    def _pay(self, visit):
        budget = self._frontier.budget
        counters = budget.page_counters(visit.lane.domain, visit.seed)
        if counters and visit.target.needs_page:
            (full,) = self._worker.session.spend([(hash64(f"page {visit.url}"), counters)])
            if full:
                return budget.note_full(full)
            visit.target.paid = True
        return None

    def _fetch(self, visit, url):
        frontier, pace = self._frontier, visit.lane.pace
        while (wait := pace.opens - frontier.clock()) > 0:
            if (wait > LONGEST_HOLD and url == visit.url) or not visit.lane.lease.held:
                raise PostponedError
            yield min(wait + 1e-4, 1)
        if not (frontier.may_send and visit.lane.lease.held):
            raise PostponedError
        answer = self._web.ask(url, self._worker.simulation.now, self._worker)
        if answer.failure is None or answer.failure.answered:  # else nothing was written
            frontier.note_request(visit)
        yield answer.seconds
        if answer.status:
            pace.note_latency(answer.seconds)
        if answer.retry_after:
            pace.pause_until(frontier.clock() + answer.retry_after, "Retry-After")
        elif answer.status == 429:
            attempts = visit.target.attempts if url == visit.url else 0
            wait = back_off(frontier.rules.settings.retry_delay, attempts + 1)
            pace.pause_until(frontier.clock() + wait, "back-off")
        return answer

    def _judge(self, visit, failure):
        outages, answered = self._frontier.outages, None
        if witness := outages.witness_for(visit, failure):
            answered = (yield from self._fetch(visit, witness)).failure is None
        return outages.judge(visit, failure, answered, self._frontier.clock())
