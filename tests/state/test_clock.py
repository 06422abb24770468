"""The state's time goes on when the machine's clock is set back."""

from archiver.state.base import Link, Release
from archiver.state.locate import connect_redis
from archiver.state.sqlite import SqliteState
from tests.support.cli import wait_for

HOUR = 3_600_000


def leave_a_domain_shut_for_a_moment(state):
    state.begin("c", "c/1", "plan")
    state.seed("c/1", [Link(1, "a.test", 5, "url")], [], True)
    session = state.join("c/1", "before", HOUR)
    (batch,) = state.claim(session, 1, 1, 0)
    state.release(session, [Release("a.test", batch.leases, 200, "slow server", "", "", 0)])
    last = state.beat(session, HOUR).now
    state.leave("before")
    return last


def test_in_sqlite(tmp_path):
    machine = [1_800_000_000.0]
    state = SqliteState(tmp_path / "state", lambda: machine[0])
    last = leave_a_domain_shut_for_a_moment(state)
    machine[0] -= 3600
    session = state.join("c/1", "after", HOUR)
    assert (state.beat(session, HOUR).now, state.claim(session, 1, 1, 0)) == (last, [])
    machine[0] += 0.25
    assert len(state.claim(session, 1, 1, 0)) == 1


def test_in_redis(redis_server):
    state = connect_redis({"url": redis_server.url})
    # Redis's own clock cannot be set, so the crawl begins an hour ahead, and that is taken away.
    redis_server.client.hset("archiver:table:clock", "behind", HOUR)
    last = leave_a_domain_shut_for_a_moment(state)
    assert last > redis_server.client.time()[0] * 1000 + HOUR / 2
    redis_server.client.hset("archiver:table:clock", "behind", 0)
    session = state.join("c/1", "after", HOUR)
    assert state.beat(session, HOUR).now >= last
    wait_for(lambda: state.claim(session, 1, 1, 0))
