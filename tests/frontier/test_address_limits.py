"""Which addresses are limited. Nothing here is dialled."""

from itertools import pairwise

import pytest

from archiver.config.settings import Settings
from archiver.frontier.address_limits import AddressLimits, server_address, turn_name
from archiver.policy.overrides import Overrides
from archiver.policy.rules import Rules
from archiver.web.head import Head

HOST = "192.0.2.1"


def limits(**settings):
    return AddressLimits(Rules(Settings(**settings), Overrides(())))


def answer(known, times=1, **headers):
    fields = [(name.replace("_", "-"), value) for name, value in headers.items()]
    for _ in range(times):
        known.note_answer(HOST, Head("1.1", 200, "OK", fields), 0)
    return known.limit(HOST)


def test_all_but_loopback_is_limited_and_the_narrowest_network_wins():
    addresses = HOST, "10.0.0.1", "2001:db8::1", "127.0.0.9", "::1"
    assert [*map(limits().limit, addresses)] == [20, 20, 20, 0, 0]
    named = {"192.0.2.0/24": 5, "192.0.2.1/32": 0, "192.0.0.0/8": 7, "127.0.0.0/8": 3}
    assert [*map(limits(per_network=named).limit, addresses)] == [0, 20, 20, 3, 0]
    assert limits(per_address=0, per_network=named).limit("192.0.2.2") == 5


def test_a_server_has_one_name_whatever_dns_says_first():
    addresses = ["2001:db8::1", "192.0.2.9", HOST]
    assert server_address(addresses) == server_address(addresses[::-1]) == HOST
    assert turn_name("2001:db8::1") == turn_name("2001:db8::2:7") != turn_name("2001:db8:0:1::1")
    assert turn_name("::ffff:192.0.2.1") == turn_name(HOST) != turn_name("::ffff:192.0.2.2")


@pytest.mark.parametrize("header", [{"CF_Ray": "8a1b-VIE"}, {"X_Served_By": "cache-vie6380"}])
def test_a_cdn_has_no_limit_while_all_its_answers_say_so(header):
    known = limits()
    assert answer(known, 7, **header) == 20
    assert answer(known, **header) == 0
    assert answer(known, X_Served_By="web3") == 20
    assert answer(known, 7, **header) == 20
    assert answer(limits(per_network={HOST: 4}), 8, **header) == 4


def test_domains_that_are_sent_away_return_one_by_one_unless_it_may_be_a_cdn():
    known = limits()
    answer(known, CF_Ray="8a1b-VIE")
    assert {known.return_time(HOST, 1, 3, 0.5) for _ in range(100)} == {3}
    answer(known)
    times = [known.return_time(HOST, 1, 3, 0.5) for _ in range(10_000)]
    assert {later - time for time, later in pairwise(times[:7000])} == {0.5}
    assert (times[0], times[-1]) == (3, 3601)
