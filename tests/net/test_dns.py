import asyncio
import socket
import threading

import pytest

from archiver.errors import UsageError
from archiver.net.dns import Resolver
from archiver.net.errors import FetchError
from archiver.net.guard import is_public
from archiver.net.options import NetOptions


class Lookup:
    def __init__(self, error=None):
        self.asked = []
        self.error = error

    def __call__(self, host):
        self.asked.append(host)
        if self.error:
            raise socket.gaierror(self.error, "No luck")
        return ["127.0.0.9"]


@pytest.fixture
def clock(monkeypatch):
    now = [0]
    monkeypatch.setattr("archiver.net.dns.monotonic", lambda: now[0])
    return now


def test_answers_are_kept_until_they_expire(runner, clock):
    lookup = Lookup()
    resolver = Resolver(NetOptions(dns_ttl=300), lookup)
    for clock[0], lookups in [(0, 1), (299, 1), (301, 2)]:
        assert runner.run(resolver.resolve("A.test")) == ["127.0.0.9"]
        assert lookup.asked == ["a.test"] * lookups


@pytest.mark.parametrize(("code", "retry"), [(socket.EAI_NONAME, False), (socket.EAI_AGAIN, True)])
def test_failures_are_kept_briefly(runner, clock, code, retry):
    lookup = Lookup(code)
    resolver = Resolver(NetOptions(), lookup)
    for clock[0], lookups in [(0, 1), (0.5, 1), (31, 2)]:
        with pytest.raises(FetchError, match=r"a\.test could not be resolved: No luck") as caught:
            runner.run(resolver.resolve("a.test"))
        error = caught.value
        assert (error.reason, error.retry, error.reached) == ("dns", retry, False)
        assert len(lookup.asked) == lookups


def test_the_cache_is_bounded(runner, monkeypatch):
    monkeypatch.setattr("archiver.net.dns.MAX_HOSTS", 2)
    lookup = Lookup()
    resolver = Resolver(NetOptions(), lookup)
    for host in "abcca":
        runner.run(resolver.resolve(host))
    assert lookup.asked == list("abca")


def test_a_slow_lookup_is_shared_and_holds_up_no_other(runner):
    release, lookup = threading.Event(), Lookup()

    def slow(host):
        if host == "slow.test":
            release.wait(10)
        return lookup(host)

    async def scene():
        resolver = Resolver(NetOptions(), slow)
        first, second = (asyncio.create_task(resolver.resolve("slow.test")) for _ in range(2))
        await asyncio.sleep(0)
        await resolver.resolve("fast.test")
        first.cancel()
        release.set()
        return await second

    assert runner.run(scene()) == ["127.0.0.9"]
    assert lookup.asked == ["fast.test", "slow.test"]


def test_overrides_and_literals_need_no_lookup(runner):
    lookup = Lookup()
    fixed = Resolver(NetOptions(resolve={"A.test": "[::1],127.0.0.2", "*": "127.0.0.3"}), lookup)
    assert runner.run(fixed.resolve("a.test.")) == ["::1", "127.0.0.2"]
    assert runner.run(fixed.resolve("b.test")) == ["127.0.0.3"]
    plain = Resolver(NetOptions(), lookup)
    assert runner.run(plain.resolve("2130706433")) == ["127.0.0.1"]
    assert runner.run(plain.resolve("localhost")) == ["127.0.0.1", "::1"]
    assert lookup.asked == []


def test_an_override_must_be_an_address():
    with pytest.raises(UsageError, match="give an IP address"):
        Resolver(NetOptions(resolve={"a.test": "b.test"}))


def test_which_addresses_are_public():
    private = """127.0.0.1 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 224.0.0.1 0.0.0.0
        0.1.2.3 255.255.255.255 192.0.0.192 :: ::1 fe80::1 fe80::1%lo fc00::1 fec0::1 ff0e::1
        ::ffff:127.0.0.1 ::ffff:100.64.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:c0a8:1::1
        2001::1 example.test"""
    public = "8.8.8.8 100.128.0.1 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808"
    assert [address for address in private.split() if is_public(address)] == []
    assert [address for address in public.split() if not is_public(address)] == []
