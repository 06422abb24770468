"""What every back end of the crawl state must do."""

import random
import time
from collections import Counter, defaultdict

import pytest

from archiver.errors import UsageError
from archiver.state.base import Lease, Link, Refill, Release, SessionLostError, Turn
from archiver.state.ring import Ring, hash64
from tests.support.cli import wait_for
from tests.support.state import pending

CRAWL = "news/1"
LONG = 600_000


def link(name, domain="a.test", priority=5, owner=""):
    return Link(hash64(name), domain, priority, name, owner)


def start(state, *links, crawl=CRAWL, worker="w1", ttl=LONG):
    state.begin(crawl.partition("/")[0], crawl, "plan")
    state.seed(crawl, links, [], True)
    return state.join(crawl, worker, ttl)


def release(domain, unused=(), wait=0, owner="", note="", keep=LONG):
    return Release(domain, [*unused], wait, "pause" if wait else "", owner, note, keep)


def data(batches):
    return [lease.data for batch in batches for lease in batch.leases]


def test_state_belongs_to_one_archive(state):
    state.bind("one")
    state.bind("one")
    with pytest.raises(UsageError, match="another archive"):
        state.bind("two")


def test_a_collection_has_one_unfinished_crawl(state):
    session = start(state, link("a"))
    state.begin("news", "news/2", "other")
    assert state.crawls()["news"][:4] == (CRAWL, "plan", True, False)
    assert not state.finish(CRAWL)
    (batch,) = state.claim(session, 9, 9, 0)
    assert not state.finish(CRAWL)
    state.done(session, [batch.leases[0].ticket])
    state.beat(session, LONG, counts={"bytes": 10**15 + 1})
    assert not state.finish(CRAWL, alone=True)
    assert state.finish(CRAWL)
    assert state.crawls()["news"][3:5] == (True, {"bytes": 10**15 + 1})
    assert state.join(CRAWL, "late", LONG) is None
    with pytest.raises(SessionLostError):
        state.beat(session, LONG)
    assert data(state.claim(start(state, link("a"), crawl="news/2"), 9, 9, 0)) == ["a"]


def test_a_crawl_waits_for_its_last_seeds(state):
    state.begin("news", CRAWL, "plan")
    state.seed(CRAWL, [], [(1, "+a"), (1, "+a"), (2, "+b")], False)
    assert not state.finish(CRAWL)
    session = state.join(CRAWL, "w1", LONG)
    assert state.beat(session, LONG).roots == ["+a", "+b"]
    assert state.beat(session, LONG, roots=1).roots == ["+b"]
    assert state.finish(CRAWL, force=True)


def test_a_pause_survives_a_change_of_owner(state):
    first = start(state, link("a"), link("b"))
    second = state.join(CRAWL, "w2", LONG)
    state.claim(first, 9, 1, 0)
    state.release(first, [release("a.test", wait=LONG, owner="w2")])
    assert state.claim(second, 9, 9, 0) == []
    state.leave("w2")
    assert state.claim(first, 9, 9, 0) == []
    view = state.overview(CRAWL, 5)
    assert [(w.domain, w.queued, w.why) for w in view.latest] == [("a.test", 1, "pause")]
    assert view.latest == view.largest


def test_a_dead_worker_loses_its_leases_and_its_domain_keeps_the_gap(state):
    dead = start(state, link("a"), link("b", "b.test"))
    state.claim(dead, 9, 9, 0)
    state.refill(dead, [Refill("b.test", 0, 0, LONG)])
    state.beat(dead, 50)
    living = state.join(CRAWL, "w2", LONG)
    # In a cluster, the lease ends at a slightly different time in each partition.
    wait_for(lambda: (beat := state.beat(living, LONG)).workers == ["w2"] and not beat.leased)
    assert data(state.claim(living, 9, 9, 0)) == ["a"]
    assert state.beat(living, LONG).queued == 1
    with pytest.raises(SessionLostError):
        state.add(dead, [link("c")])


def test_two_crawls_take_turns_at_one_gate(state, monkeypatch):
    for module in "base", "sqlite_queues":
        monkeypatch.setattr(f"archiver.state.{module}.RIGHT_OF_WAY", LONG)
    one = start(state, link("a"), link("b"))
    other = start(state, link("a"), crawl="blogs/1", worker="w2")
    state.claim(one, 9, 1, 0)
    assert state.claim(other, 9, 9, 0) == []
    assert state.beat(one, LONG).wanted == ["a.test"]
    time.sleep(0.3)
    state.release(one, [release("a.test", owner="w1", note="slow")])
    assert state.claim(one, 9, 9, 0) == []
    assert [batch.note for batch in state.claim(other, 9, 9, 0)] == ["slow"]


def test_a_store_that_forgot_a_call_refuses_the_next(state):
    session = start(state, link("a"), link("b"))
    (batch,) = state.claim(session, 9, 9, 0)
    a, b = (lease.ticket for lease in batch.leases)
    state.beat(session, LONG)
    session.calls += 1
    with pytest.raises(SessionLostError):
        state.done(session, [a])
    state.leave("w1", [(session.calls - 1, [a]), (session.calls, [b])])
    assert [*pending(state, CRAWL, "a.test")] == [("b", False)]


def test_budgets_are_charged_once_for_each_url(state):
    session = start(state)
    limits = [("all", 3), ("a", 2)]
    assert state.spend(session, [(n, limits) for n in (1, 2, 3, 1)]) == [None, None, "a", None]
    assert state.spend(session, [(4, limits[:1]), (5, limits), (2, limits)]) == [None, "all", None]
    since = state.tally(session, {"bytes": 5})["bytes"][1]
    assert state.tally(session, {"bytes": 7}) == {"bytes": (12, since)}


def test_an_address_gives_one_turn_after_another_unless_that_is_too_far_off(state):
    minute = 60_000
    near, far = Turn("192.0.2.1", minute, minute), Turn("192.0.2.1", minute, LONG)
    waits = state.book_turns([near, Turn("2001:db8::", minute, 0), near, near, near, far, far])
    assert waits == [n * minute for n in (0, 0, 1, 2, 2, 2, 3)]
    assert 3 * minute < state.book_turns([near])[0] <= 4 * minute
    quick = Turn("192.0.2.2", 0.25, LONG)
    assert state.book_turns([quick] * 41)[-1] == 10
    wait_for(lambda: state.book_turns([quick]) == [0])


def test_notes_hold_any_text(state):
    state.put_notes(start(state), {"robots": 'a\0"é\n\ud800😀'})
    assert state.notes(CRAWL, ["none", "robots"]) == [None, 'a\0"é\n\ud800😀']


def test_a_large_seen_set_forgets_nothing(state):
    links = [link(f"u{n}") for n in range(6000)] + [Link(k, "a.test", 1, "") for k in (0, -1, 7)]
    session = start(state, *links[:100])
    for _ in range(2):
        state.add(session, links)
    assert state.beat(session, LONG).queued == len(links)
    assert len([*pending(state, CRAWL, "a.test")]) == len(links)


def test_a_url_that_is_marked_as_seen_is_not_queued(state):
    links = [link(f"u{n}", f"site{n}.test") for n in range(30)]
    session = start(state)
    state.see(CRAWL, [(each.key, each.domain) for each in links[1:]])
    state.add(session, links)
    assert [*state.waiting(CRAWL)] == [("site0.test", "u0")]


def test_the_overview_has_the_largest_of_all_domains(state):
    start(state, *(link(f"{d} {n}", f"site{d}.test") for d in range(1, 31) for n in range(d)))
    view = state.overview(CRAWL, 3)
    assert (view.domains, view.queued, [*view.workers]) == (30, 465, ["w1"])
    assert [waiting.queued for waiting in view.largest] == [30, 29, 28]


def test_a_gates_note_can_be_edited(state):
    session = start(state, link("a"), link("b"))
    state.claim(session, 9, 1, 0)
    state.release(session, [release("a.test", note="old")])
    for domain in "a.test", "none.test":
        state.edit_gate_note(domain, str.upper)
    assert [batch.note for batch in state.claim(session, 9, 1, 0)] == ["OLD"]


def test_tables_match_a_dict(state):
    rng, model = random.Random(3), {}
    keys = [rng.getrandbits(64) - 2**63 for _ in range(3000)] + [-(2**63), 2**63 - 1]
    for _ in range(20):
        change = {
            key: rng.choice([None, b"", *[rng.randbytes(90)] * 4]) for key in rng.sample(keys, 500)
        }
        state.put("t", change)
        model |= change
    assert state.get("t", keys) == [model.get(key) for key in keys]
    assert sorted(state.scan("t")) == sorted(v for v in model.values() if v is not None)
    assert state.get("other", keys[:2]) == [None, None]


class Model:
    """Queues as lists, checked against the back end after every call."""

    def __init__(self, state, rng):
        self.state, self.rng = state, rng
        self.seen, self.queues = set(), defaultdict(list)
        self.sessions, self.leases, self.holders, self.owners = {}, {}, {}, {}
        self.grown = defaultdict(dict)
        self.names = iter(range(10**6))

    def join(self, _):
        name = f"w{next(self.names)}"
        self.sessions[name], self.leases[name] = self.state.join(CRAWL, name, LONG), {}

    def _enqueue(self, domain, items, front=False, owner=""):
        queue = self.queues[domain]
        self.queues[domain] = sorted(items + queue if front else queue + items, key=lambda x: x[0])
        if items:
            self.owners.setdefault(domain, owner)

    def add(self, worker):
        links = []
        for n in self.rng.choices(range(900), k=6):
            key = None if n % 40 == 0 else hash64(str(n))
            links.append(Link(key, f"d{n % 7}", n % 3, f'u{n} "\t\1é', worker))
        self.state.add(self.sessions[worker], links)
        for key, domain, priority, text, _ in links:
            if key is None or key not in self.seen:
                self.seen.add(key)
                self._enqueue(domain, [(priority, text)], owner=worker)
                if domain in self.holders:
                    news = self.grown[self.holders[domain]]
                    news[domain] = min(priority, news.get(domain, priority))

    def adopt(self, worker):
        adopted = link(str(self.rng.randrange(0, 900, 7)), "d0", 0)
        (ticket,) = self.state.adopt(self.sessions[worker], [adopted])
        self.seen.add(adopted.key)
        self.leases[worker][ticket] = ("d0", 0, adopted.data)

    def _take(self, worker, batch, most, below):
        queue = self.queues[batch.domain]
        expected = [item for item in queue if item[0] < below][:most]
        del queue[: len(expected)]
        assert [lease[1:] for lease in batch.leases] == expected
        assert batch.left == len(queue)
        for ticket, *item in batch.leases:
            assert ticket not in self.leases[worker]
            self.leases[worker][ticket] = (batch.domain, *item)

    def claim(self, worker):
        due = {d for d, o in self.owners.items() if o in ("", worker) and d not in self.holders}
        batches = self.state.claim(self.sessions[worker], 3, 2, 0)
        assert len(batches) == min(3, len(due))
        for batch in batches:
            due.remove(batch.domain)
            self.holders[batch.domain] = self.owners[batch.domain] = worker
            self._take(worker, batch, 2, 99)

    def refill(self, worker):
        refill = Refill(
            f"d{self.rng.randrange(7)}", self.rng.randrange(4), self.rng.randrange(4), 0
        )
        batches = self.state.refill(self.sessions[worker], [refill])
        assert len(batches) == (self.holders.get(refill.domain) == worker)
        for batch in batches:
            self._take(worker, batch, refill.most, refill.below)

    def _let_go(self, domain, owner):
        del self.holders[domain], self.owners[domain]
        if self.queues[domain]:
            self.owners[domain] = owner if owner in self.sessions else ""

    def release(self, worker):
        for domain in [d for d, holder in self.holders.items() if holder == worker][:1]:
            mine = self.leases[worker]
            unused = [Lease(t, *mine.pop(t)[1:]) for t in [*mine] if mine[t][0] == domain and t % 2]
            owner = self.rng.choice([*self.sessions, "gone"])
            self.state.release(self.sessions[worker], [release(domain, unused, owner=owner)])
            self._enqueue(domain, [lease[1:] for lease in unused], front=True)
            self._let_go(domain, owner)

    def done(self, worker):
        tickets = [t for t in [*self.leases[worker]] if self.rng.random() < 0.6]
        self.state.done(self.sessions[worker], [*tickets, 10**9])
        for ticket in tickets:
            del self.leases[worker][ticket]

    def leave(self, worker):
        self.state.leave(worker)
        del self.sessions[worker]
        for _, (domain, *item) in sorted(self.leases.pop(worker).items(), reverse=True):
            self._enqueue(domain, [tuple(item)], front=True)
        for domain in [d for d, holder in self.holders.items() if holder == worker]:
            self._let_go(domain, "")
        self.owners = {d: "" if owner == worker else owner for d, owner in self.owners.items()}

    def beat(self, worker):
        heartbeat = self.state.beat(self.sessions[worker], LONG)
        assert heartbeat.workers == sorted(self.sessions)
        assert heartbeat.queued == sum(map(len, self.queues.values()))
        assert heartbeat.leased == sum(map(len, self.leases.values()))
        assert heartbeat.grown == self.grown.pop(worker, {})
        free = (d for d, o in self.owners.items() if o in ("", worker) and d not in self.holders)
        assert heartbeat.due == any(free)
        expected = [(text, False) for _, text in self.queues["d0"]]
        expected += [
            (x[2], True) for ls in self.leases.values() for x in ls.values() if x[0] == "d0"
        ]
        assert sorted(pending(self.state, CRAWL, "d0")) == sorted(expected)


@pytest.mark.parametrize("seed", range(3))
def test_random_calls_match_a_simple_model(state, seed):
    rng = random.Random(seed)
    state.begin("news", CRAWL, "plan")
    model = Model(state, rng)
    weights = {"add": 5, "claim": 4, "refill": 6, "release": 5, "done": 2, "beat": 5}
    weights |= {"adopt": 0.5, "join": 0.4, "leave": 0.5}
    for name in rng.choices([*weights], [*weights.values()], k=1200):
        if not model.sessions:
            model.join(None)
        getattr(model, name)(rng.choice([*model.sessions]))


@pytest.mark.parametrize("fleet", range(5))
def test_an_eleventh_worker_moves_at_most_12_percent_and_only_to_itself(fleet):
    workers = [f"node{n}-{fleet}" for n in range(11)]
    ten, eleven = Ring(workers[:10]), Ring(workers)
    domains = [f"site{n}.example" for n in range(10_000)]
    moved = Counter(eleven.owner(d) for d in domains if ten.owner(d) != eleven.owner(d))
    assert [*moved] == [workers[10]]
    assert 600 < moved.total() <= 1200


def test_deferred_urls_keep_the_crawl_open_until_they_are_recalled_and_done(state):
    session = start(state)
    state.defer(session, [link("a\n{}"), link("b", "b.test")], LONG)
    state.defer(session, [link("c")], 0)
    beat = state.beat(session, LONG)
    assert (beat.queued, beat.deferred, state.overview(CRAWL, 1).deferred) == (0, 3, 3)
    assert beat.deferred_due > beat.now + LONG / 2
    assert sorted(pending(state, CRAWL, "a.test")) == [("a\n{}", False), ("c", False)]
    assert state.claim(session, 9, 9, 0) == []
    assert not state.finish(CRAWL)
    state.recall(session, 2)
    assert state.beat(session, LONG).deferred == 1
    state.recall(session, 2)
    state.recall(session, 2)
    batches = state.claim(session, 9, 9, 0)
    assert data(sorted(batches)) == ["a\n{}", "c", "b"]
    state.done(session, [lease.ticket for batch in batches for lease in batch.leases])
    assert state.finish(CRAWL)


def test_each_version_of_a_plan_is_written_once(state):
    session = start(state)
    assert state.beat(session, LONG).version == 0
    assert [state.revise(CRAWL, n, f"{n}") for n in (2, 1, 1, 2)] == [False, True, False, True]
    assert state.beat(session, LONG).version == 2
    assert state.crawls()["news"][5:] == (2, "2")
    assert state.finish(CRAWL)
    assert not state.revise(CRAWL, 1, "late")
    assert state.beat(start(state, crawl="news/2"), LONG).version == 0


def test_the_first_release_is_refused_only_while_a_newer_one_has_a_crawl_open(state, monkeypatch):
    def first_release_opens_it():
        with monkeypatch.context() as patch:
            patch.setattr("archiver.state.base.FORMAT", 1)
            try:
                state.bind("one")
            except UsageError as error:
                assert "upgrade" in str(error)
                return False
        return True

    state.bind("one")
    assert first_release_opens_it()
    start(state)
    start(state, crawl="other/1", worker="w2")
    state.finish(CRAWL)
    assert not first_release_opens_it()
    state.finish("other/1")
    assert first_release_opens_it()
