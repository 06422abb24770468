"""Seeded writes, seals, store errors and kills, with the real writer, committer and recovery.

For a longer run: SCHEDULES=200 pytest tests/recording/test_schedules.py
"""

import math
import os
import random
import threading
from collections import Counter, deque
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from archiver.archive.crawls import CrawlRecord
from archiver.archive.payloads import open_payload
from archiver.config.settings import Settings
from archiver.errors import OutageError
from archiver.exchange import Body
from archiver.recording.item import Fetched
from archiver.recording.journal import Settlement, Skip
from archiver.recording.recording import Recording
from archiver.recording.recovery import recover
from archiver.state.base import Link
from archiver.state.history import History
from archiver.state.sqlite import SqliteState
from archiver.times import micros, now
from archiver.warc.reader import read_records
from tests.support.archives import Page, exchange_of
from tests.support.cli import wait_for
from tests.support.crawls import captures
from tests.support.state import pending

CRAWL, DOMAIN = "default/1", "a.test"
RECORD = CrawlRecord("default", "1", "2026-01-15T12:00:00Z", False, None, "", 0)


class KilledError(Exception):
    pass


class WatchedBody(Body):
    """Tells when the writer is done with it."""

    def __init__(self):
        super().__init__()
        self.written = threading.Event()

    def close(self):
        self.written.set()


class FatalBody(Body):
    """Stops the writer in the middle of an exchange, and leaves its segment open."""

    def __init__(self):
        super().__init__()
        self.size = 1 << 20  # a small body is read before the writer's thread gets it

    def chunks(self):
        raise KilledError

    read = chunks


class Faults:
    """Raises an error just before or just after one of the steps of a commit."""

    def __init__(self, archive, history):
        self.plan(math.inf, None)
        steps = [(archive.store, name) for name in ("put_file", "put_bytes", "delete")]
        steps += [(archive.catalog, "append"), (archive.log, "append"), (history, "remember")]
        for owner, name in steps:
            setattr(owner, name, partial(self._call, getattr(owner, name), owner is history))

    def plan(self, steps, error):
        self._steps, self._error = steps, error

    def _call(self, method, is_state, *arguments, **options):
        self._step(is_state)
        result = method(*arguments, **options)
        self._step(is_state)
        return result

    def _step(self, is_state):
        self._steps -= 1
        if self._steps < 0 and not (is_state and isinstance(self._error, OutageError)):
            self._steps = math.inf
            raise self._error


class Schedule:
    """One life of a worker after another. Every URL is leased once, and so written at most once."""

    def __init__(self, archive, seed):
        self.archive, self.random, self.time = archive, random.Random(seed), 0.0
        self.settings = Settings(work="work", segment_size=self.random.choice((4000, 12_000)))
        self.state = SqliteState(Path("state.sqlite"))
        self.state.begin("default", CRAWL, "")
        self.history = History(self.state)
        self.faults = Faults(archive, self.history)
        self.payloads = [self.random.randbytes(size) for size in (0, 50, 600, 700, 3000)]
        self.numbers = count()
        self.bodies = {}  # of each URL; None for one that is only logged
        self.safe = set()  # the settled URLs that nothing has been cut from since

    def start(self):
        self.committed, self.failures, self.finished, self.skips = deque(), [], {}, []
        self.settled = set()
        parts = self.archive, self.state, self.history, self.settings, RECORD
        self.recording = Recording(
            *parts, lambda *news: self.committed.append(news), self.failures.append, self.clock
        )
        self.session = self.state.join(CRAWL, f"worker{next(self.numbers)}", 10**7)
        self.recording.folder.note_worker(self.session.worker)

    def clock(self):
        return self.time

    def live(self):
        steps = self.write, self.skip, self.sync, self.recording.writer.seal, self.age, self.rest
        for step in self.random.choices(steps, (20, 3, 10, 1, 1, 3), k=self.random.randint(5, 30)):
            step()
        self.write()  # so that the open segment mostly has something to lose
        self.sync()

    def lease(self, body):
        url = f"http://{DOMAIN}/{next(self.numbers)}"
        (self.finished[url],) = self.state.adopt(self.session, [Link(None, DOMAIN, 1, url)])
        self.bodies[url] = body
        return url

    def write(self):
        payload, body = self.random.choice(self.payloads), WatchedBody()
        exchange = exchange_of(Page(self.lease(payload), payload, now(), "image/png"))
        exchange.body = body
        body.write(payload)
        self.recording.record(Fetched(exchange, DOMAIN, "embed 1"))
        assert body.written.wait(60)

    def skip(self):
        entry = Skip(self.lease(None), DOMAIN, micros(now()), "skipped", "robots", None, None)
        self.skips.append(entry)

    def sync(self):
        while self.committed:
            journal, settlements = self.committed.popleft()
            self.state.done(self.session, [t for each in settlements for t in each.tickets])
            journal.unlink()
        settlement = Settlement(self.session.worker, self.session.calls, [*self.finished.values()])
        self.recording.writer.settle(settlement, self.skips)
        self.settled |= self.finished.keys()
        self.finished, self.skips = {}, []

    def age(self):
        self.time += self.settings.segment_age

    def rest(self):
        wait_for(lambda: not self.recording.committer.backlog or self.failures)

    def kill(self):
        exchange = exchange_of(Page(f"http://{DOMAIN}/fatal"))
        exchange.body = FatalBody()
        exchange.body.write(b"x")
        self.recording.write(Fetched(exchange, DOMAIN, "page 1", digest="sha256:" + "0" * 64))
        self.recording.writer.close()
        self.recording.committer.close(None)
        self.recording.folder.unlock()
        assert self.failures and {type(error) for error in self.failures} == {KilledError}

    def cut_the_power(self):
        """Only a sealed segment is sure to be on the disk."""
        folder = self.recording.folder.path
        for path in (max(folder.glob("*.warc.gz")), *sorted(folder.glob("*.journal"))):
            if self.random.random() < (0.3 if path.suffix == ".journal" else 0.8):
                size = path.stat().st_size
                os.truncate(path, round(size * self.random.random()))
                if self.random.random() < 0.2:  # some file systems keep the length, with zeros
                    os.truncate(path, size)

    def recover(self):
        recover(self.settings.work_folder, self.archive, self.state, self.history)

    def check(self):
        rows = captures()
        logged = [entry.url for entry in self.archive.log.rows()]
        stored = Counter([row.url for row in rows] + logged)
        assert [url for url, times in stored.items() if times > 1] == []
        done = self.bodies.keys() - {url for url, _ in pending(self.state, CRAWL, DOMAIN)}
        assert done - stored.keys() == set()
        assert self.safe - done == set()
        whole = {row.record_id for row in rows if row.type == "response"}
        assert [row for row in rows if row.type == "revisit" and row.refers_to not in whole] == []
        return rows

    def check_objects(self, rows):
        for row in rows:
            assert b"".join(open_payload(self.archive, row).decoded()) == self.bodies[row.url]
        paths = Path("archive/raw").rglob("*.warc.gz")
        records = [record for path in paths for record in read_records([path.read_bytes()], "")]
        found = [r.fields["warc-record-id"] for r in records if r.type in ("response", "revisit")]
        assert sorted(found) == sorted(row.record_id for row in rows)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCHEDULES", "4"))))
def test_no_url_is_done_without_its_record_and_nothing_is_doubled_or_dangles(archive, seed):
    schedule = Schedule(archive, seed)
    chance, faults = schedule.random, schedule.faults
    for _ in range(3):
        schedule.start()
        error = OutageError("The store is down") if chance.random() < 0.2 else KilledError()
        faults.plan(chance.randrange(30), error)
        schedule.live()
        schedule.kill()
        schedule.check()
        if chance.random() < 0.7:
            schedule.cut_the_power()
        else:
            schedule.safe |= schedule.settled
        faults.plan(chance.randrange(20), KilledError())
        with suppress(KilledError):
            schedule.recover()
        faults.plan(math.inf, None)
        schedule.recover()
        rows = schedule.check()
        assert not schedule.recording.folder.path.exists()
    schedule.check_objects(rows)


def test_a_recovery_that_is_killed_after_its_commit_doubles_nothing(archive):
    schedule = Schedule(archive, 0)
    schedule.start()
    for step in (schedule.write, schedule.skip, schedule.sync, schedule.kill):
        step()
    schedule.safe = schedule.settled
    for steps in count():
        schedule.faults.plan(steps, KilledError())
        with suppress(KilledError):
            schedule.recover()
            break
    assert steps > 2
    schedule.check_objects(schedule.check())


def test_a_segment_is_sealed_at_its_size_and_at_its_age(archive):
    schedule = Schedule(archive, 0)
    schedule.settings = Settings(work="work", segment_size=10_000, segment_age=600)
    schedule.start()
    for time, sizes in ((0, [1]), (599, [1, 1]), (600, [1, 10_000, 1])):
        schedule.time = time
        schedule.sync()  # the writer looks at the clock after each task
        for size in sizes:
            schedule.payloads = [schedule.random.randbytes(size)]
            schedule.write()
    schedule.recording.writer.close()
    assert schedule.recording.committer.close(None)
    assert [*Counter(row.segment for row in captures()).values()] == [3, 2, 1]
