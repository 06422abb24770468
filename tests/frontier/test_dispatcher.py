import math

from archiver.frontier.dispatcher import Dispatcher
from archiver.frontier.domain_lease import DomainLease
from archiver.frontier.domain_queue import LeasedUrl
from archiver.frontier.lane import Lane
from archiver.frontier.pace import Pace
from archiver.frontier.target import Target
from archiver.state.base import Batch
from archiver.web.links import Kind


def test_a_lane_that_comes_due_while_the_clock_runs_on_gets_a_timer():
    ticks = iter([10.0, 10.2, 10.2])  # a dispatcher that goes round for ever runs out of these
    dispatcher = Dispatcher(lambda: next(ticks), lambda: None)
    lane = Lane(Pace(0, 1, 0), DomainLease(Batch("a.test", [], 0, ""), 0, 0), None)
    lane.queue.add(LeasedUrl(Target("http://a.test/", Kind.SEED), "http://a.test", 1, 1))
    dispatcher.consider(lane)
    assert dispatcher.next_time == -math.inf
    lane.pace.pause_until(10.1, "a test")
    assert (dispatcher.next_lane(10.0), dispatcher.next_time) == (None, 10.1)
    assert dispatcher.next_lane(10.2) is lane
