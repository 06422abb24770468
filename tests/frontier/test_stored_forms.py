"""What the frontier leaves in the state: queue entries, and the note at a domain's gate."""

import random

from archiver.frontier.domain_lease import DomainLease
from archiver.frontier.domain_queue import LeasedUrl
from archiver.frontier.health import Failure, Outage
from archiver.frontier.lane import Lane
from archiver.frontier.pace import Pace
from archiver.frontier.target import Target
from archiver.state.base import Batch
from archiver.web.links import Kind

SITE = "https://www.a.test"
DOWN = Failure("http-503", "The server answered 503.", True)


def test_a_target_comes_back_with_its_flags_and_its_request():
    chance = random.Random(1)
    urls = (f"{SITE}/a/b?c=a.test", f"{SITE}/{'long/' * 40}", "http://a.test/", "ftp://a.test/l/p")
    for _ in range(2000):
        url, referrer = chance.choice(urls), chance.choice((None, *urls))
        target = Target(url, chance.choice([*Kind]), chance.choice((0, 7, 120)), referrer)
        target.embeds, target.redirects, target.attempts = chance.choices((0, 0, 3), k=3)
        if target.redirects:
            target.first = chance.getrandbits(32)
        target.last_try, target.paid, target.excused = chance.choices((False, True), k=3)
        target.request = chance.choice(("", 'key {"body":"a\tb/lpe"}'))
        assert Target.unpack(target.pack("a.test"), "a.test") == target


def test_flags_and_a_request_only_add_to_the_plain_entry():
    target = Target(f"{SITE}/b", Kind.PAGE, 2, f"{SITE}/a")
    plain = f"S{Kind.PAGE:d}2\t\1/b\t3a"
    assert target.pack("a.test") == plain
    target.last_try, target.excused, target.request = True, True, "key rest"
    assert target.pack("a.test") == plain.replace("\t", "/le\t", 1) + "\nkey rest"


def new_lane(note="", crawl="one/1", offset=0):
    lane = Lane(Pace(1, 1, 2), DomainLease(Batch("a.test", [], 0, ""), 1, 0), None)
    lane.read_note(note, crawl, offset)
    return lane


def release_of_failing_lane(wanted=False):
    """At 100 by its own clock, which is 1000 behind the state's."""
    lane = new_lane()
    lane.pace.restore(quickest=0.25, latency=1.5, crawl_delay=2)
    lane.pace.note_request(99)
    lane.pace.set_aside_until(5000)
    site = lane.sites[SITE]
    site.note_answer()
    site.offer_witness(f"{SITE}/home", 2)
    site.outage = Outage(DOWN, since=70, next_probe=130, probes=5)
    lane.queue.hold(LeasedUrl(Target(f"{SITE}/x", Kind.PAGE), SITE, 5, 17))
    if wanted:
        lane.lease.note_wanted()
    return lane.release("worker", "one/1", 100, 1000)


def test_the_next_holder_takes_over_the_pace_and_the_outage_by_its_own_clock():
    lane = new_lane(release_of_failing_lane().note, offset=1050)
    site, pace = lane.sites[SITE], lane.pace
    assert (pace.quickest, pace.gap, pace.crawl_delay, pace.aside_until) == (0.25, 3, 2, 4950)
    assert (site.exists, site.witness, site.witness_rank) == (True, f"{SITE}/home", 2)
    assert site.outage == Outage(DOWN, since=20, next_probe=80, probes=5)


def test_the_gate_stays_shut_until_the_probe_unless_another_crawl_waits():
    release = release_of_failing_lane()
    assert (release.wait, release.why) == (30_002, "a failing site (http-503)")
    assert ([lease.ticket for lease in release.unused], release.keep) == ([17], 4_900_000)
    assert release_of_failing_lane(wanted=True).wait == 2_002


def test_another_crawl_keeps_the_pause_and_hands_the_outage_on_without_sharing_it():
    other = new_lane(release_of_failing_lane().note, "two/1", offset=1000)
    assert (other.sites[SITE].outage, other.pace.aside_until) == (None, 5000)
    note = other.release("worker", "two/1", 110, 1000).note
    assert new_lane(note, offset=1000).sites[SITE].outage.next_probe == 130
