"""What only a cluster has: partitions that move, lose calls or lag, each by itself."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
import redis

from archiver.errors import UsageError
from archiver.state.base import EvictedError, MovingError, SessionLostError, UnreachableError
from archiver.state.locate import connect_redis
from archiver.state.redis_partitions import Partitions
from archiver.state.replication import TO_SYNC
from archiver.state.ring import hash64
from tests.state.test_contract import CRAWL, LONG, data, link, start
from tests.support.cli import wait_for
from tests.support.redis_cluster import Node, RedisCluster

LINKS = [link(f"url{n}", f"site{n}.test") for n in range(60)]
FEED = "archive_feed:start_urls"


@pytest.fixture
def state(redis_cluster):
    with closing(connect_redis({"url": redis_cluster.url})) as opened:
        yield opened


def tickets(batches):
    return [lease.ticket for batch in batches for lease in batch.leases]


def beat_until_safe(state, session):
    """Gives the beats' times."""
    times, calls = [state.beat(session, LONG).now], session.calls
    wait_for(
        lambda: times.append(state.beat(session, LONG).now) or state.safe_calls(session) >= calls
    )
    return times


@contextmanager
def forgotten(node):
    """The node loses all that it is told meanwhile."""
    kept = {key: node.client.dump(key) for key in node.client.scan_iter()}
    yield
    node.client.flushall()
    for key, value in kept.items():
        node.client.restore(key, 0, value)


@contextmanager
def cut_off(monkeypatch, call):
    """The process is killed once the first partition has had that call."""
    real = Partitions.run

    def run(self, name, crawl, parts, *more):
        if name == call and parts:
            real(self, name, crawl, dict([*parts.items()][:1]), *more)
            raise UnreachableError("Killed")
        return real(self, name, crawl, parts, *more)

    with monkeypatch.context() as patch, pytest.raises(UnreachableError, match="Killed"):
        patch.setattr(Partitions, "run", run)
        yield


def test_queues_notes_and_tables_are_spread_over_the_nodes_and_freed(state, redis_cluster):
    session = start(state, *(link(f"url{n}", f"site{n}.test") for n in range(900)))
    state.put_notes(session, {f"robots {n}": "" for n in range(900)})
    state.put("t", {hash64(str(n)): b"" for n in range(900)})
    for client in (node.client for node in redis_cluster.primaries):
        assert 240 < len(client.keys("*:q:*")) < 360
        assert 240 < sum(map(client.hlen, client.keys("*:notes"))) < 360
        assert 240 < sum(map(client.llen, client.keys("*:table:t:*"))) < 360
    assert state.finish(CRAWL, force=True)
    assert redis_cluster.keys(f"*crawl:{CRAWL}:*") == redis_cluster.keys("*to-free") == []


def test_the_number_of_partitions_is_chosen_once(redis_cluster):
    where = {"url": redis_cluster.url}
    connect_redis(where, read_only=True).close()
    assert redis_cluster.keys() == []
    with closing(connect_redis(where, 5)) as first:
        start(first, *LINKS)
    other_node = {"host": "127.0.0.1", "port": redis_cluster.primaries[2].port}
    with closing(connect_redis(other_node)) as second:
        assert second.overview(CRAWL, 1).queued == len(LINKS)
    with pytest.raises(UsageError, match="in 5 partitions"):
        connect_redis(where, 6)


def test_what_a_cluster_cannot_do_is_refused(redis_cluster):
    with pytest.raises(UsageError, match="only the database 0"):
        connect_redis({"url": redis_cluster.url.removesuffix("/0") + "/1"})
    with pytest.raises(UsageError, match="Leave redis_cls out"):
        connect_redis({"url": redis_cluster.url, "redis_cls": redis.RedisCluster})


def test_a_call_waits_for_a_slot_that_moves_and_runs_once(state, redis_cluster):
    session, claims = start(state, *LINKS), []
    with ThreadPoolExecutor(1) as thread:

        def halfway():
            claims.append(thread.submit(state.claim, session, 99, 9, 0))
            wait_for(lambda: "errorstat_ASK" in source.client.info("errorstats"))
            assert not claims[0].done()

        key = redis_cluster.keys("*:q:site7.test:*")[0]
        source = redis_cluster.node_of(key)
        source.client.config_resetstat()
        assert redis_cluster.move_slot_of(key, halfway) > 4
    assert sorted(data(claims[0].result())) == sorted(each.data for each in LINKS)
    assert state.beat(session, LONG).leased == len(LINKS)
    for _ in range(2):  # and so back, for the next test
        redis_cluster.move_slot_of(key)


def test_a_long_move_is_named_and_changes_nothing(state, redis_cluster, monkeypatch):
    monkeypatch.setattr("archiver.state.cluster_nodes.LONGEST_MOVE", 0.1)
    session = start(state, link("a"))
    (key,) = redis_cluster.keys("*:q:a.test:*")

    def halfway():
        with pytest.raises(MovingError, match=f"slot {redis_cluster.slot_of(key)} "):
            state.add(session, [link("b")])

    for _ in range(3):
        redis_cluster.move_slot_of(key, halfway)
    assert [*state.waiting(CRAWL)] == [("a.test", "a")]


def test_a_beginning_that_was_cut_off_is_completed(state, monkeypatch):
    with cut_off(monkeypatch, "follow"):
        state.begin("news", CRAWL, "plan")
    assert state.crawls()["news"][:4] == (CRAWL, "plan", False, False)
    state.seed(CRAWL, LINKS, [], True)
    assert state.crawls()["news"].seeded
    assert state.overview(CRAWL, 1).queued == len(LINKS)


@pytest.mark.parametrize("force", [False, True])
def test_an_end_that_was_cut_off_is_completed(state, redis_cluster, monkeypatch, force):
    session = start(state, *LINKS)
    state.done(session, tickets(state.claim(session, 99, 9, 0)))
    with cut_off(monkeypatch, "finish"):
        state.finish(CRAWL, force=force)
    assert state.crawls()["news"].over
    assert len(state.claim(start(state, *LINKS, crawl="news/2"), 99, 9, 0)) == len(LINKS)
    assert redis_cluster.keys(f"*crawl:{CRAWL}*") == []


def test_a_crawl_does_not_end_over_a_seed_that_comes_at_the_last_moment(state, monkeypatch):
    start(state)
    real = Partitions.run

    def run(self, name, *arguments):
        if name == "finish_unchanged":
            state.seed(CRAWL, LINKS[:1], [], False)
            assert state.revise(CRAWL, 1, "with a seed")
        return real(self, name, *arguments)

    monkeypatch.setattr(Partitions, "run", run)
    assert not state.finish(CRAWL)


def test_a_node_that_lost_its_seeds_makes_the_crawl_unseeded(state, redis_cluster):
    with forgotten(redis_cluster.primaries[1]):
        start(state, *LINKS)
    state.check(CRAWL)
    assert not state.crawls()["news"].seeded
    assert not state.finish(CRAWL)
    state.seed(CRAWL, LINKS, [], True)
    assert state.overview(CRAWL, 1).queued == len(LINKS)


@pytest.mark.parametrize("is_lost", [False, True])
def test_recovery_settles_a_page_only_if_every_node_has_its_links(state, redis_cluster, is_lost):
    session = start(state, link("page"))
    page = tickets(state.claim(session, 9, 9, 0))
    own = redis_cluster.node_of(redis_cluster.keys("*leases:w1")[0])
    other = next(node for node in redis_cluster.primaries if node is not own)

    def add_links():
        state.add(session, LINKS)
        state.beat(session, LONG)

    (forgotten(other)(add_links) if is_lost else add_links)()
    with closing(connect_redis({"url": redis_cluster.url})) as recovery:
        recovery.leave("w1", [(session.calls, page)])
    assert [*state.waiting(CRAWL, "a.test")] == [("a.test", "page")] * is_lost


@pytest.mark.parametrize("node", range(3))
def test_a_node_that_lost_everything_makes_the_crawl_lost(state, redis_cluster, node):
    session = start(state, *LINKS)
    beat_until_safe(state, session)
    redis_cluster.primaries[node].client.flushall()
    with pytest.raises(SessionLostError):
        state.beat(session, LONG)
    state.begin("news", CRAWL, "plan")  # the same command, run again
    with pytest.raises(EvictedError, match="lost its data"):
        state.join(CRAWL, "w2", LONG)
    assert state.finish(CRAWL, force=True)
    assert start(state, crawl="news/2")


def test_a_node_that_lost_calls_which_were_relied_on_makes_the_crawl_lost(state, redis_cluster):
    session = start(state, *LINKS)
    pages = tickets(state.claim(session, 99, 9, 0))
    with forgotten(redis_cluster.primaries[1]):
        beat_until_safe(state, session)
        state.done(session, pages)
    state.leave("w1")
    with pytest.raises(EvictedError):
        state.check(CRAWL)


def test_calls_are_safe_once_they_are_old_enough_and_every_replica_has_them():
    with (
        RedisCluster(replicas=True) as cluster,
        closing(connect_redis({"url": cluster.url})) as state,
    ):
        session = start(state)
        times = beat_until_safe(state, session)
        assert times[-1] - times[0] >= TO_SYNC * 1000
        cluster.replicas[1].process.send_signal(signal.SIGSTOP)
        state.add(session, LINKS)
        calls, since = session.calls, state.beat(session, LONG).now
        wait_for(lambda: state.beat(session, LONG).now > since + 2 * TO_SYNC * 1000)
        assert state.safe_calls(session) < calls
        cluster.replicas[1].process.send_signal(signal.SIGCONT)
        beat_until_safe(state, session)


@pytest.mark.parametrize("kind", ["list", "set", "zset"])
@pytest.mark.parametrize("dies", [False, True])
def test_pushed_seeds_return_to_the_feed_if_their_worker_dies(state, redis_cluster, kind, dies):
    client, texts = redis_cluster.node_of(FEED).client, [b"a", b"\xff", b"c"]
    for score, text in enumerate(texts):
        push = {"list": ["LPUSH", FEED], "set": ["SADD", FEED], "zset": ["ZADD", FEED, -score]}
        client.execute_command(*push[kind], text)
    session, before = start(state, link("a")), state.peek(FEED, kind, 9)
    entries = [(b"a", [link("a")], [(1, "+a")]), (b"\xff", [], []), (b"b", [link("b")], [])]
    assert state.consume(session, FEED, kind, entries) == [True, True, False]
    assert state.peek(FEED, kind, 9) == [b"c"]
    beat = state.beat(session, 1 if dies else LONG)
    assert (beat.queued, beat.roots) == (2, ["+a"])
    if dies:
        living = state.join(CRAWL, "w2", LONG)
        wait_for(lambda: state.beat(living, LONG).workers == ["w2"])
    else:
        state.leave("w1")
    order = sorted if kind == "set" else list
    assert order(state.peek(FEED, kind, 9)) == (order(before) if dies else [b"c"])
    assert redis_cluster.keys("*inbox*") == []


def test_a_node_whose_cluster_was_never_formed_says_so():
    with Node() as node, pytest.raises(UnreachableError, match="never formed"):
        connect_redis({"url": node.url})
